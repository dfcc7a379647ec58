"""Many small jobs from many clients while processes are killed at random: `python -m benchmarks.soak`.

Two APIs and two workers run on Postgres and Redis. One of each is never killed, so that its memory can be followed.
"""

import argparse
import random
import shutil
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from standardwebhooks import Webhook

from benchmarks.measuring import MEGABYTE, fit_processes, print_table
from benchmarks.soak_jobs import KINDS, figures_of, job_of, request_for
from tests.releases.recordings import assert_holds
from tests.support.api import Api, model, ok
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver
from tests.support.servers import Postgres, Process, Redis, free_port, wait_until
from tests.support.trials import TABLE, undisturbed_scores

MAX_FIT_SECONDS = 60
# The disk that is filled has this much room, and more for each job.
DISK_MEGABYTES = 100
MEGABYTES_PER_JOB = 0.1
FULL_SECONDS = 6
IDLE_SECONDS = 8
READ_GAP_SECONDS = 0.02
STATED_MOMENTS = (0.25, 0.5, 0.75, 1)
SETTINGS = {"lease_seconds": 5, "webhook_timeout_seconds": 5, "webhook_allow": "127.0.0.1"}


def run_job(apis, datasets, number, deadline):
    """As a careful caller would: one Idempotency-Key, retried on either API until the job has ended."""
    headers = {"Idempotency-Key": str(number), "Prefer": "wait=10"}
    name, seed = job_of(number)
    request = request_for(datasets[name], name, seed) | {"metadata": {"number": number, "soak": "yes"}}
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            reply = random.choice(apis).post("/v1/evaluations", json=request, headers=headers)
            if reply.status_code not in (503, 507) and ok(reply, 201, 202)["finished_at"]:
                return
        time.sleep(0.2)


def read_until_told(url, path, pipe):
    """In a process of its own, so that the clients' threads do not add to its times."""
    # The pipe closes when the soak is over.
    with Api(url) as api, suppress(EOFError):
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
        for _ in range(shutil.disk_usage(disk).total // 1024**2 + 1):
            ballast.write(bytes(1024**2))
    time.sleep(FULL_SECONDS)
    (disk / "ballast").unlink()


def mount_small_disk(stack, folder, jobs):
    folder.mkdir(parents=True)
    megabytes = round(DISK_MEGABYTES + MEGABYTES_PER_JOB * jobs)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]).returncode:
        raise SystemExit("Filling a disk needs the right to mount a tmpfs. Run it as root, or with --disk 0.")
    stack.callback(subprocess.run, ["umount", "--lazy", folder])
    return folder


def sizes(deployment):
    worker = deployment.workers[0]
    groups = deployment.server.family()[:1], worker.family(), fit_processes(worker)
    api, whole, fitting = (sum(member.memory_info().rss for member in group) / MEGABYTE for group in groups)
    return [f"{size:.0f}" for size in (api, whole - fitting, fitting)]


def load(options, deployment, apis, datasets, victims):
    """Returns the seconds taken, the kills, and memory at each stated moment."""
    names, rng = [*victims, "fit process"], random.Random(options.seed)
    chosen = rng.sample((names * options.kills)[: options.kills], options.kills)
    moments = sorted(
        [*zip((rng.uniform(0.02, 0.9) for _ in chosen), chosen, strict=True), *((one, "") for one in STATED_MOMENTS)]
    )
    started, memory = time.monotonic(), []
    with ThreadPoolExecutor(options.clients) as pool:
        jobs = [pool.submit(run_job, apis, datasets, one, started + options.seconds) for one in range(options.jobs)]
        for share, name in moments:
            while sum(job.done() for job in jobs) < share * options.jobs:
                time.sleep(0.1)
            kill(victims, name) if name else memory.append([f"{share:.0%}", *sizes(deployment)])
    for job in jobs:
        job.result()
    return time.monotonic() - started, Counter(chosen), memory


def verify_on_arrival(receiver, webhook):
    """Checks each delivery as a caller would, with the standard's own library. Returns the list of those refused."""
    verifier = Webhook(webhook["secret"])
    refused = []

    def verify(received):
        try:
            verifier.verify(received.body, received.headers)
        except Exception:
            refused.append(received)

    receiver.on_arrival = verify
    return refused


def undisturbed_figures(api, datasets, jobs):
    """Runs one job of each kind and seed before any fault. Plain jobs are also held to scikit-learn's own scores."""
    figures = {}
    for name, seed in {job_of(number) for number in range(jobs)}:
        submitted = api.post("/v1/evaluations", json=request_for(datasets[name], name, seed))
        evaluation = api.wait(ok(submitted, 202))
        assert evaluation["status"] == "succeeded", (name, evaluation["error"])
        if name == "plain":
            assert np.allclose(api.scores(evaluation), undisturbed_scores(1, seed), rtol=0)
        figures[name, seed] = figures_of(api, evaluation)
    return figures


def audit_jobs(api, stored, expected, jobs):
    """Counts of what must not happen to a job."""
    succeeded = [evaluation for evaluation in stored if evaluation["status"] == "succeeded"]

    changed = 0
    failed_models = 0
    for evaluation in succeeded:
        job = job_of(number_of(evaluation))
        figures = figures_of(api, evaluation)
        try:
            assert_holds(figures, expected[job])
        except AssertionError as difference:
            print(f"{evaluation['id']}, of {job}, differs at {difference}")
            changed += 1
        failed_models += sum(entry["status"] == "failed" for entry in evaluation["result"]["models"])

    return {
        "Jobs lost": jobs - len(set(map(number_of, succeeded))),
        "Jobs stored twice": len(stored) - len(set(map(number_of, stored))),
        "Results changed": changed,
        "Models failed": failed_models,
    }


def audit_events(api, stored, receiver, webhook):
    """Counts of what must not happen to an event. One may arrive twice, but only as the same id and the same bytes."""
    pending = f"/v1/webhooks/{webhook['id']}/deliveries"
    with suppress(TimeoutError):
        wait_until(lambda: not api.everything(pending, status="pending"))

    events_about = defaultdict(set)
    types_about = defaultdict(set)
    for received in receiver.received:
        evaluation_id = received.event["data"]["id"]
        events_about[evaluation_id].add((received.id, received.body))
        types_about[evaluation_id].add(received.event["type"])

    true_types = {evaluation["id"]: f"evaluation.{evaluation['status']}" for evaluation in stored}
    return {
        "Events lost": len(true_types.keys() - events_about.keys()),
        "Events doubled": sum(len(events) > 1 for events in events_about.values()),
        "Events untrue": sum(types != {true_types.get(about)} for about, types in types_about.items()),
    }


def number_of(evaluation):
    return evaluation["request"]["metadata"]["number"]


def fit_limit():
    """Below the machine's uptime, so that a fit whose age was counted from the clock's zero would be stopped."""
    return min(MAX_FIT_SECONDS, time.monotonic() / 2)


def soak(options, stack):
    postgres, redis = (stack.enter_context(closing(server())).start() for server in (Postgres, Redis))
    folder, receiver, port = stack.enter_context(TemporaryDirectory()), stack.enter_context(Receiver()), free_port()
    disk = {"full disk": mount_small_disk(stack, Path(folder) / "data" / "blobs", options.jobs)} if options.disk else {}
    settings = SETTINGS | {"max_fit_seconds": fit_limit()}
    deployment = stack.enter_context(Deployment(folder, postgres=postgres, redis=redis, workers=2, slots=1, **settings))
    second = Process([*deployment.server.command[:-1], str(port)], f"{folder}/api-2.log", **deployment.server.options)
    stack.callback(second.start().kill)
    api, other = deployment.api, stack.enter_context(Api(f"http://127.0.0.1:{port}"))
    first = api.evaluate(TABLE, "y", models=[model("GaussianNB")])
    wait_until(lambda: other.get("/readyz").is_success, ignoring=[httpx.TransportError])
    datasets = {name: api.upload(kind.table) for name, kind in KINDS.items()}
    expected = undisturbed_figures(api, datasets, options.jobs)
    webhook = receiver.subscribe(api)
    refused_deliveries = verify_on_arrival(receiver, webhook)

    context = get_context("spawn")
    pipe, theirs = context.Pipe()
    reader = context.Process(target=read_until_told, args=(deployment.url, f"/v1/evaluations/{first['id']}", theirs))
    reader.start()
    stack.callback(reader.kill)
    theirs.close()
    victims = {"API": second, "worker": deployment.workers[1], "Redis": redis, "Postgres": postgres, **disk}
    idle, _ = read_times(pipe, lambda: time.sleep(IDLE_SECONDS))
    loaded, (seconds, kills, memory) = read_times(
        pipe, lambda: load(options, deployment, [api, other], datasets, victims)
    )
    stored = api.everything("/v1/evaluations", metadata="soak:yes")
    faults = audit_jobs(api, stored, expected, options.jobs) | audit_events(api, stored, receiver, webhook)
    faults["Bad signatures"] = len(refused_deliveries)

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
    for name, default in {"jobs": 10_000, "clients": 20, "kills": 18, "disk": 1, "seed": 0, "seconds": 7200}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    with ExitStack() as stack:
        return int(soak(parser.parse_args(), stack))


if __name__ == "__main__":
    raise SystemExit(main())
