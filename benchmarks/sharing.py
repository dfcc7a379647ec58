"""One service for many teams, on Postgres, Redis and Celery. Name parts to run only those."""

import gzip
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import psycopg

from benchmarks.measuring import MEGABYTE, peak_memory, print_table, real_table, timed
from benchmarks.speed import warm_up
from foldwise.infra.database import Database
from foldwise.infra.settings import Settings
from foldwise.work import queue
from tests.support.api import Api, model, ok
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, wait_until
from tests.support.tables import mixed_table

TINY = {"models": [model("GaussianNB"), model("LogisticRegression")], "cv": {"repeats": 2}, "reuse": False}


def caller(deployment, project):
    return Api(deployment.url, deployment.run("keys", "create", "--project", project).strip())


@contextmanager
def paused(deployment):
    """So that a queue can build up."""
    family = deployment.workers[0].family()
    for process in family:
        process.suspend()
    try:
        yield
    finally:
        for process in family:
            process.resume()


def flood(api, jobs):
    dataset = api.upload(mixed_table())
    for _ in range(jobs):
        ok(api.submit(dataset, "y", **TINY), 202)


def busy(api):
    return sum(len(api.everything("/v1/evaluations", status=one, view="brief")) for one in ("queued", "running"))


@contextmanager
def other_reads(api):
    """Gives a list that fills with the times of small reads."""
    seconds, done = [], threading.Event()

    def read():
        while not done.wait(0.05):
            seconds.append(timed(lambda: ok(api.get("/v1/datasets?limit=1&view=brief")))[0])

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            yield seconds
        finally:
            done.set()
            reading.result()


def turns(deployment, api, _):
    other, dataset = caller(deployment, "flood"), api.upload(real_table("pima_diabetes.csv"))
    job = {"models": [model("RandomForestClassifier", n_estimators=50)], "reuse": False}

    def run():
        return timed(lambda: api.evaluate(dataset, "Outcome", **job))[0]

    alone = median(run() for _ in range(3))
    with paused(deployment):
        flood(other, 200)
    beside, left = run(), busy(other)
    wait_until(lambda: time.sleep(1) or not busy(other), 300)
    shown = f"{beside:.2f} s against {alone:.2f} s, {beside / alone:.1f}x; {left} of theirs were still waiting"
    yield ["A job beside 200 of another project's, against its time alone", shown]


def rows(deployment, api, _):
    file, server = gzip.compress(b"x,y\n" + b"1,a\n2,b\n" * 10_000_000), deployment.server.family()[0]
    before = server.memory_info().rss
    with peak_memory([server]) as peak, other_reads(api) as reads:
        reading, dataset = timed(lambda: api.upload(file))
        yield [f"A {len(file) / 1000:.0f} KB gzip of 20 million rows", f"read in {reading:.1f} s"]
        for title, asked in {
            "defaults": {},
            "one model, one repeat": {"models": TINY["models"][:1], "cv": {"repeats": 1}},
        }.items():
            body = {"dataset_id": dataset["id"], "target": "y", **asked}
            seconds, reply = timed(lambda body=body: api.post("/v1/evaluations/preview", json=body))
            yield [f"Its preview: {title}", f"{reply.json().get('code', 'answered')} in {seconds:.1f} s"]
    yield [
        "Meanwhile: the API's growth, and the slowest small read",
        f"{(peak[0] - before) / MEGABYTE:.0f} MB, {max(reads):.2f} s",
    ]


def uploads(deployment, api, _):
    files = [mixed_table(seed, 50_000).to_csv(index=False).encode() for seed in range(40)]
    with other_reads(api) as reads, ThreadPoolExecutor(40) as pool:
        list(pool.map(api.upload, files))
    yield ["The slowest small read during 40 uploads at once", f"{max(reads):.2f} s"]


def columns(deployment, api, _):
    def reading(count):
        file = (
            pd.DataFrame(np.random.default_rng(0).normal(size=(200, count)).round(3))
            .add_prefix("c")
            .to_csv(index=False)
        )
        return median(timed(lambda: api.upload(file.encode()))[0] for _ in range(3))

    narrow, wide = reading(1000), reading(9999)
    yield ["200 rows of 9,999 columns against 1,000", f"{wide:.1f} s against {narrow:.2f} s, {wide / narrow:.1f}x"]
    sparse = (
        "@relation r\n" + "".join(f"@attribute a{one} numeric\n" for one in range(9999)) + "@data\n" + "{}\n" * 300_000
    )
    seconds, reply = timed(lambda: api.post("/v1/datasets", content=sparse))
    yield [
        f"A {len(sparse) / 1000:,.0f} KB sparse ARFF of 3 billion cells",
        f"{reply.json()['code']} in {seconds:.1f} s",
    ]


def disk(deployment, *_):
    api = caller(deployment, "telco")
    api.evaluate(real_table("telco_churn.csv"), "Churn")
    stored, table = (ok(api.get("/v1/usage"))[kind]["bytes"] for kind in ("evaluations", "datasets"))
    yield [
        "What a default Telco evaluation stores",
        f"{stored / MEGABYTE:.1f} MB, {stored / table:.0f} times its table",
    ]


def claims(deployment, _, postgres):
    callers, url = [caller(deployment, f"team-{number}") for number in range(5)], deployment.settings["database_url"]
    database = Database(Settings(database_url=url))

    def claim():
        with database.write() as db:
            queue.hand_back(db, queue.claim(db, worker="benchmark", seconds=60)[1])

    def spent():
        with psycopg.connect(url) as connection:
            units = connection.execute("SELECT count(*) FROM units WHERE state = 'done'").fetchone()[0]
        times = [one.cpu_times() for one in postgres.family() if psutil.pid_exists(one.pid)]
        return np.array([sum(sum(one[:4]) for one in times), units])

    with paused(deployment):
        for api in callers:
            flood(api, 100)
        rate = 500 / timed(lambda: [claim() for _ in range(500)])[0]
        before = spent()
    wait_until(
        lambda: (
            time.sleep(5) or not any(ok(one.get("/v1/evaluations?status=queued&limit=1"))["data"] for one in callers)
        ),
        600,
    )
    seconds, units = spent() - before
    yield ["Claims on one connection, with 500 jobs of five projects queued", f"{rate:.0f} a second"]
    yield ["Postgres's processor time for each unit, from its claim to its record", f"{1000 * seconds / units:.1f} ms"]


def main(names):
    parts = {part.__name__: part for part in (turns, rows, uploads, columns, disk, claims)}
    with closing(Postgres()) as postgres, closing(Redis()) as redis, TemporaryDirectory() as folder:  # noqa: SIM117
        with Deployment(folder, postgres=postgres.start(), redis=redis.start()) as deployment:
            warm_up(api := caller(deployment, "main"))
            print_table(
                ["Measure", "Result"],
                (row for name in names or parts for row in parts[name](deployment, api, postgres)),
            )


if __name__ == "__main__":
    main(sys.argv[1:])
