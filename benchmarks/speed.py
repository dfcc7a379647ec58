"""Submit-to-result over HTTP, against the fastest peer at its best n_jobs. Name workloads to run only those."""

import sys
from statistics import median

import numpy as np
from joblib import Parallel, delayed

from benchmarks import searches, workloads
from benchmarks.measuring import MEGABYTE, deployed, helper_processes, print_table, timed
from tests.support.api import model
from tests.support.tables import mixed_table

RUNS = 3
# Short jobs feel a slow spell of the machine most, so they run more often.
SHORT_SECONDS, SHORT_RUNS = 10, 7
# A peer that takes longer than this is not run again after its trial.
PATIENCE_SECONDS = 60
WORKLOADS = {one.__name__: one for one in (*workloads.WORKLOADS, *searches.WORKLOADS)}


def warm_up(api):
    """Both fit processes have started, and have run a job on other data."""
    for seed in range(3):
        api.evaluate(mixed_table(seed, 300), "y", models=[model("LogisticRegression"), model("GaussianNB")])
    api.evaluate(mixed_table(3, 300), "y", models=[model("LGBMClassifier"), model("XGBClassifier")])


def submit_to_result(api, workload, expected=None, **changes):
    """On a new upload and without reuse, so that nothing is cached."""
    dataset, request = api.upload(workload.table), workload.request | {"reuse": False} | changes
    seconds, evaluation = timed(lambda: api.evaluate(dataset, **request))
    if expected and workload.tolerance:
        metric, winner = request["metrics"][0], next(one for one in evaluation["result"]["models"] if one["rank"] == 1)
        best = (max if winner["scores"][metric]["higher_is_better"] else min)(
            np.mean(one[metric]) for one in expected.values()
        )
        np.testing.assert_allclose(winner["scores"][metric]["mean"], best, rtol=workload.tolerance)
    for name, metrics in expected.items() if expected and not workload.tolerance else ():
        for metric, scores in metrics.items():
            np.testing.assert_allclose(api.scores(evaluation, metric, name), scores, rtol=0, atol=1e-6)
    api.delete(f"/v1/evaluations/{evaluation['id']}")
    return seconds


def _warm_peer():
    import benchmarks.searches  # noqa: F401


def compare(workload, apis):
    """The peer tries each setting once and keeps the best. Runs alternate, so that a slow spell hits all sides."""
    Parallel(n_jobs=2)(delayed(_warm_peer)() for _ in range(4))
    tried = [(*timed(lambda setting=setting: workload.peer(**setting)), setting) for setting in workload.settings]
    first, expected, best = min(tried, key=lambda one: one[0])
    peer, ours = [first], [[] for _ in apis]
    for run in range(SHORT_RUNS if first < SHORT_SECONDS else RUNS):
        if run and first < PATIENCE_SECONDS:
            peer.append(timed(lambda: workload.peer(**best))[0])
        for api, times in zip(apis, ours, strict=True):
            times.append(submit_to_result(api, workload, expected))
    cells = [f"{median(times):.2f} s, {median(peer) / median(times):.2f}x" for times in ours]
    setting = " ".join(f"{name}={jobs}" for name, jobs in best.items())
    return [workload.title, workload.peer_name, f"{median(peer):.2f} s ({setting})", *cells]


def main(names):
    with deployed() as embedded, deployed(cluster=True) as cluster:
        for deployment in (embedded, cluster):
            warm_up(deployment.api)
        rows = (compare(WORKLOADS[name](), [embedded.api, cluster.api]) for name in names or WORKLOADS)
        idle = [one.server.family()[0].memory_info().rss / MEGABYTE for one in (embedded, cluster)]
        helper = max(one.memory_info().rss for one in helper_processes(embedded.server)) / MEGABYTE
        print_table(["Workload", "Peer", "Its time (n_jobs)", "Embedded", "Postgres and Celery"], rows)
    print("Idle API process after warming up: {:.0f} MB embedded, {:.0f} MB in the cluster.".format(*idle))
    print(f"One of its helper processes: {helper:.0f} MB.")


if __name__ == "__main__":
    main(sys.argv[1:])
