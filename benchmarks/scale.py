"""Ratios that should hold as jobs grow. Name parts to run only those: summary, reuse, cores, workers, rows, texts."""

import subprocess
import sys
from statistics import median
from tempfile import NamedTemporaryFile

import numpy as np
import pandas as pd
from sqlalchemy import create_engine, text

from benchmarks.measuring import MEGABYTE, deployed, fit_processes, peak_memory, print_table, real_table, timed
from benchmarks.searches import telco_lightgbm
from benchmarks.speed import RUNS, submit_to_result, warm_up
from benchmarks.workloads import numbers, telco
from tests.support.api import model

# Not getrusage, whose peak a child inherits from this process.
PEAK = """print(1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))"""
PEER = """
import sys, pandas
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
frame = pandas.read_parquet(sys.argv[1])
target = frame.pop("y")
cross_validate(GaussianNB(), frame, target, cv=RepeatedStratifiedKFold(n_repeats=2), scoring="roc_auc")
"""
TEXT_PEER = """
import sys, pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
frame = pandas.read_parquet(sys.argv[1])
cross_validate(make_pipeline(TfidfVectorizer(), LogisticRegression()), frame.text, frame.y, scoring="roc_auc")
"""


def summary_seconds(deployment, evaluation):
    """From the end of the last fit to the commit of the result."""
    engine = create_engine(f"sqlite:///{deployment.data_dir}/foldwise.db")
    query = """SELECT (julianday(finished_at) - julianday(queued_at)) * 86400 FROM units
               JOIN evaluations ON evaluations.id = evaluation_id WHERE kind = 'summary' AND evaluation_id = :id"""
    with engine.connect() as db:
        return db.scalar(text(query), {"id": evaluation["id"]})


def summary(deployment):
    workload, shares = telco(), []
    for _ in range(RUNS):
        dataset = deployment.api.upload(workload.table)
        seconds, evaluation = timed(
            lambda dataset=dataset: deployment.api.evaluate(dataset, **workload.request, reuse=False)
        )
        shares.append((added := summary_seconds(deployment, evaluation)) / (seconds - added))
    yield [
        "Summaries, tests and findings, as a share of the rest of the Telco job",
        f"{median(shares):.1%}",
    ]


def reuse(deployment):
    api, shares = deployment.api, []
    dataset = api.upload(real_table("pima_diabetes.csv"))
    for seed in range(RUNS):
        request = {"models": [model("RandomForestClassifier", random_state=seed)]}
        first, second = (
            timed(
                lambda metrics=metrics, request=request: api.evaluate(dataset, "Outcome", metrics=metrics, **request)
            )[0]
            for metrics in (["roc_auc"], ["roc_auc", "brier"])
        )
        shares.append(second / first)
    yield [
        "A forest job on Pima sent again with a new metric, against its first run",
        f"{median(shares):.1%}",
    ]


def cores(deployment):
    dataset, fitters = deployment.api.upload(numbers(100_000).to_parquet()), fit_processes(deployment.server)
    request = {"models": [model("HistGradientBoostingClassifier")], "cv": {"scheme": "holdout", "repeats": 1}}
    before = sum(process.cpu_times().user for process in fitters)
    seconds, _ = timed(lambda: deployment.api.evaluate(dataset, "y", **request))
    used = (sum(process.cpu_times().user for process in fitters) - before) / seconds
    yield ["Cores that a lone boosting fit keeps busy, of two", f"{used:.1f}"]


def workers(_):
    """Runs alternate, so that a slow spell hits both sides."""
    search = telco_lightgbm()
    with deployed(cluster=True, workers=1, slots=1) as small, deployed(cluster=True, workers=2, slots=1) as large:
        for cluster in (small, large):
            warm_up(cluster.api)
        times = [[submit_to_result(cluster.api, search) for cluster in (small, large)] for _ in range(5)]
    one, two = np.median(times, axis=0)
    yield ["Two single-slot Celery workers against one, on the Telco search", f"{one / two:.2f}x"]


def rows(_):
    """On one slot, so that the fits' own times add up to a part of the wall time."""
    request, found = {"models": [model("GaussianNB")], "cv": {"repeats": 2}, "metrics": ["roc_auc"]}, []
    with deployed(slots=1) as deployment, NamedTemporaryFile() as file:
        api = deployment.api
        warm_up(api)
        [fitter] = fit_processes(deployment.server)
        idle = fitter.memory_info().rss
        for size in (100_000, 1_000_000):
            numbers(size).to_parquet(file.name)
            dataset = api.upload(file.read())
            file.seek(0)
            with peak_memory([fitter]) as peak:
                seconds, evaluation = timed(lambda dataset=dataset: api.evaluate(dataset, "y", **request))
            found.append((seconds - sum(fold["fit_seconds"] for fold in api.folds(evaluation)), peak[0]))
        peer = int(
            subprocess.run([sys.executable, "-c", PEER + PEAK, file.name], capture_output=True, check=True).stdout
        )
    (small, small_peak), (large, peak) = found
    yield ["Time outside fitting, from 100,000 to 1,000,000 rows", f"{large / small:.1f}x"]
    yield [
        "Growth of a fit process's memory above idle, the same step",
        f"{(peak - idle) / (small_peak - idle):.1f}x",
    ]
    shown = f"{peak / MEGABYTE:.0f} MB against {peer / MEGABYTE:.0f} MB"
    yield ["Its peak at 1,000,000 by 30, against scikit-learn's", shown]


def texts(_):
    """Fifteen words each, drawn from 50,000 by Zipf's law."""
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, (100_000, 15)) % 50_000
    frame = pd.DataFrame({"text": [" ".join(f"word{one}" for one in row) for row in words]})
    frame["y"] = (words % 7 == 0).sum(axis=1) + rng.normal(size=len(words)) > 1.5
    with deployed(slots=1) as deployment, NamedTemporaryFile() as file:
        frame.to_parquet(file.name)
        warm_up(deployment.api)
        request = {"text": "text", "models": [model("LogisticRegression")], "cv": {"repeats": 1}}
        with peak_memory(deployment.server.family()) as peak:
            deployment.api.evaluate(file.read(), "y", **request)
        peer = subprocess.run(
            [sys.executable, "-c", TEXT_PEER + PEAK, file.name], capture_output=True, check=True
        ).stdout
    shown = f"{peak[0] / MEGABYTE:.0f} MB against {int(peer) / MEGABYTE:.0f} MB"
    yield ["The largest process on 100,000 short texts, against scikit-learn's", shown]


def main(names):
    parts = {part.__name__: part for part in (summary, reuse, cores, workers, rows, texts)}
    with deployed() as deployment:
        warm_up(deployment.api)
        print_table(["Measure", "Result"], (row for name in names or parts for row in parts[name](deployment)))


if __name__ == "__main__":
    main(sys.argv[1:])
