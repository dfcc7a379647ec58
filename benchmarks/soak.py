"""Many small jobs from many clients while processes are killed at random: `python -m benchmarks.soak`.

Two APIs and two workers run on Postgres and Redis. One of each is never killed, so that its memory can be followed.
"""

import argparse
import random
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from standardwebhooks import Webhook

from benchmarks.measuring import MEGABYTE, fit_processes, print_table
from tests.support.api import Api, model, ok
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver
from tests.support.servers import Postgres, Process, Redis, free_port, wait_until
from tests.support.trials import TABLE, undisturbed_scores

SEEDS = 10
DISK_MEGABYTES, FULL_SECONDS = 100, 6
IDLE_SECONDS = 8
READ_GAP_SECONDS = 0.02
STATED_MOMENTS = (0.25, 0.5, 0.75, 1)
SETTINGS = {"lease_seconds": 5, "webhook_timeout_seconds": 5, "webhook_allow": "127.0.0.1"}


def request_for(dataset, number):
    job = {"models": [model("GaussianNB", "bayes") | {"preprocessing": {"scale": "standard"}}], "reuse": False}
    job |= {"cv": {"repeats": 1, "seed": number % SEEDS}, "metadata": {"number": number}}
    return {"dataset_id": dataset["id"], "target": "y", **job}


def run_job(apis, dataset, number, deadline):
    """As a careful caller would: one Idempotency-Key, retried on either API until the job has ended."""
    headers = {"Idempotency-Key": str(number), "Prefer": "wait=10"}
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            reply = random.choice(apis).post("/v1/evaluations", json=request_for(dataset, number), headers=headers)
            if reply.status_code not in (503, 507) and ok(reply, 201, 202)["finished_at"]:
                return
        time.sleep(0.2)


def read_until_told(url, path, pipe):
    """In a process of its own, so that the clients' threads do not add to its times."""
    with Api(url) as api:
        while pipe.recv():
            pipe.send("started")
            seconds = []
            while not pipe.poll(READ_GAP_SECONDS):
                started = time.perf_counter()
                if api.get(path).is_success:
                    seconds.append(time.perf_counter() - started)
            pipe.recv()
            pipe.send(seconds)


def read_times(pipe, during):
    pipe.send(True)
    pipe.recv()
    result = during()
    pipe.send(None)
    return pipe.recv(), result


def kill(victims, name):
    if name == "fit process":
        wait_until(lambda: fit_processes(victims["worker"]), what="a fit process")[0].kill()
    elif name == "full disk":
        fill(victims[name])
    else:
        victims[name].kill()
        victims[name].start()


def fill(disk):
    """Leaves no room for a few seconds, while fits are running."""
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        for _ in range(2 * DISK_MEGABYTES):
            ballast.write(bytes(1024**2))
    time.sleep(FULL_SECONDS)
    (disk / "ballast").unlink()


def mount_small_disk(stack, folder):
    folder.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MEGABYTES}m", "tmpfs", folder]).returncode:
        raise SystemExit("Filling a disk needs the right to mount a tmpfs. Run it as root, or with --disk 0.")
    stack.callback(subprocess.run, ["umount", "--lazy", folder])
    return folder


def sizes(deployment):
    worker = deployment.workers[0]
    groups = deployment.server.family()[:1], worker.family(), fit_processes(worker)
    api, whole, fitting = (sum(member.memory_info().rss for member in group) / MEGABYTE for group in groups)
    return [f"{size:.0f}" for size in (api, whole - fitting, fitting)]


def load(options, deployment, apis, dataset, victims):
    """Returns the seconds taken, the kills, and memory at each stated moment."""
    names, rng = [*victims, "fit process"], random.Random(options.seed)
    chosen = rng.sample((names * options.kills)[: options.kills], options.kills)
    moments = sorted(
        [*zip((rng.uniform(0.02, 0.9) for _ in chosen), chosen, strict=True), *((one, "") for one in STATED_MOMENTS)]
    )
    started, memory = time.monotonic(), []
    with ThreadPoolExecutor(options.clients) as pool:
        jobs = [pool.submit(run_job, apis, dataset, one, started + options.seconds) for one in range(options.jobs)]
        for share, name in moments:
            while sum(job.done() for job in jobs) < share * options.jobs:
                time.sleep(0.1)
            kill(victims, name) if name else memory.append([f"{share:.0%}", *sizes(deployment)])
    for job in jobs:
        job.result()
    return time.monotonic() - started, Counter(chosen), memory


def verify(secret, received):
    """As of its arrival: the library's `verify` would refuse an event that is five minutes old by now."""
    sent = int(received.headers["webhook-timestamp"])
    signature = Webhook(secret).sign(received.id, datetime.fromtimestamp(sent, UTC), received.body)
    assert signature == received.headers["webhook-signature"], f"{received.id} has a wrong signature"
    assert abs(received.at - sent) <= 5 * 60, f"{received.id} has a stale timestamp"


def audit(api, receiver, webhook, dataset, jobs):
    """Counts of what must not happen."""
    with suppress(TimeoutError):
        wait_until(lambda: not api.everything(f"/v1/webhooks/{webhook['id']}/deliveries", status="pending"))
    event_ids, expected = defaultdict(set), cache(undisturbed_scores)
    for received in receiver.received:
        verify(webhook["secret"], received)
        event_ids[received.event["data"]["id"]].add(received.id)
    stored = api.everything("/v1/evaluations", dataset_id=dataset["id"])
    succeeded = [one for one in stored if one["status"] == "succeeded"]

    def numbers(evaluations):
        return {one["request"]["metadata"]["number"] for one in evaluations}

    def is_right(evaluation):
        scores = api.scores(evaluation)
        return len(scores) == 5 and np.allclose(scores, expected(1, evaluation["request"]["cv"]["seed"]), rtol=0)

    return {
        "Jobs lost": jobs - len(numbers(succeeded)),
        "Jobs stored twice": len(stored) - len(numbers(stored)),
        "Wrong scores": sum(not is_right(one) for one in succeeded),
        "Events lost": sum(not event_ids[one["id"]] for one in stored),
        "Events with two ids": sum(len(ids) > 1 for ids in event_ids.values()),
    }


def soak(options, stack):
    postgres, redis = (stack.enter_context(closing(server())).start() for server in (Postgres, Redis))
    folder, receiver, port = stack.enter_context(TemporaryDirectory()), stack.enter_context(Receiver()), free_port()
    disk = {"full disk": mount_small_disk(stack, Path(folder) / "data" / "blobs")} if options.disk else {}
    deployment = stack.enter_context(Deployment(folder, postgres=postgres, redis=redis, workers=2, slots=1, **SETTINGS))
    second = Process([*deployment.server.command[:-1], str(port)], f"{folder}/api-2.log", **deployment.server.options)
    stack.callback(second.start().kill)
    api, other = deployment.api, stack.enter_context(Api(f"http://127.0.0.1:{port}"))
    first = api.evaluate(TABLE, "y", models=[model("GaussianNB")])
    wait_until(lambda: other.get("/readyz").is_success, ignoring=[httpx.TransportError])
    dataset, webhook = api.upload(TABLE), receiver.subscribe(api)

    context = get_context("spawn")
    pipe, theirs = context.Pipe()
    reader = context.Process(target=read_until_told, args=(deployment.url, f"/v1/evaluations/{first['id']}", theirs))
    reader.start()
    stack.callback(reader.kill)
    theirs.close()
    victims = {"API": second, "worker": deployment.workers[1], "Redis": redis, "Postgres": postgres, **disk}
    idle, _ = read_times(pipe, lambda: time.sleep(IDLE_SECONDS))
    loaded, (seconds, kills, memory) = read_times(
        pipe, lambda: load(options, deployment, [api, other], dataset, victims)
    )
    faults = audit(api, receiver, webhook, dataset, options.jobs)

    print(
        f"{options.jobs} jobs from {options.clients} clients in {seconds:.0f} s: {options.jobs / seconds:.1f} a second."
    )
    print(f"Faults: {', '.join(f'{name} x{count}' for name, count in sorted(kills.items())) or 'nothing'}.\n")
    print(
        *(line for line in api.get("/metrics").text.splitlines() if line.startswith("foldwise_units_broken")), sep="\n"
    )
    print_table(faults, [faults.values()])
    quantiles = zip(("p50", "p99"), *(np.percentile(one, [50, 99]) * 1000 for one in (idle, loaded)), strict=True)
    rows = [[name, f"{calm:.1f}", f"{busy:.1f}", f"{busy / calm:.1f}"] for name, calm, busy in quantiles]
    print_table(["Reading a result", "Idle, ms", "Under load, ms", "Ratio"], rows)
    print_table(["Jobs done", "API, MB", "Worker, MB", "Its fit process, MB"], memory)
    return any(faults.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"jobs": 2000, "clients": 20, "kills": 18, "disk": 1, "seed": 0, "seconds": 1500}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    with ExitStack() as stack:
        return int(soak(parser.parse_args(), stack))


if __name__ == "__main__":
    raise SystemExit(main())
