"""Measures how often the 95% intervals of the survival metrics hold the truth. Run `python -m benchmarks.survival`.

Events are exponential with a log hazard that is linear in three features, and censoring is uniform and independent.
"""

import sys

import numpy as np
import pandas as pd

from foldwise.core.tasks.outputs import Outputs
from tests.support import offline

TIMES = [2, 4, 6, 8]
METRICS = ["concordance", "concordance_ipcw", "auc_at(time=4)", "brier_at(time=4)", "integrated_brier"]
FEATURES = ["a", "b", "c"]
TRUE_EFFECTS = np.array([0.7, 0.4, 0])
REQUEST = {"event": "event", "survival_times": TIMES, "metrics": METRICS}
FIXED_MODEL = {"columns": {"prediction": "risk", "survival": {str(time): f"lasts_{time}" for time in TIMES}}}
ROWS_FOR_TRUTH = 200_000


def curves(log_hazard):
    return np.exp(-np.outer(np.exp(log_hazard), TIMES))


def draw(rows, rng):
    features = rng.normal(size=(rows, len(FEATURES)))
    log_hazard = features @ TRUE_EFFECTS - np.log(15)
    until_event = rng.exponential(np.exp(-log_hazard))
    until_censored = rng.uniform(0, 25, rows)

    table = pd.DataFrame(features, columns=FEATURES)
    table["y"] = np.minimum(until_event, until_censored)
    table["event"] = (until_event < until_censored).astype(float)
    table["risk"] = log_hazard
    table[[f"lasts_{time}" for time in TIMES]] = curves(log_hazard)
    return table


def exponential_regression(table):
    """Make the supplier of a model that is quick to fit, by Newton's method."""
    matrix = np.column_stack([np.ones(len(table)), table[FEATURES]])
    duration = table.y.to_numpy()
    event = table.event.to_numpy()

    def predict(train, test):
        coef = np.array([np.log(event[train].sum() / duration[train].sum()), 0, 0, 0])
        for _ in range(8):
            expected = duration[train] * np.exp(matrix[train] @ coef)
            curvature = matrix[train].T @ (matrix[train] * expected[:, None])
            coef += np.linalg.solve(curvature, matrix[train].T @ (event[train] - expected))
        log_hazard = matrix[test] @ coef
        return Outputs(log_hazard, survival=curves(log_hazard))

    def supplier(experiment):
        plan = experiment.plan
        return Outputs.join([predict(*plan.split(index)) for index in range(plan.size)])

    return supplier


def scores_of(table, *, fitted):
    """Give each metric's mean and the ends of its interval."""
    dataset = offline.Dataset(id="")
    dataset.table = offline.table_of(table)
    dataset.content = ""
    if fitted:
        request = {"models": [{"name": "m", "external": True}], "features": ["c"]}
        request["suppliers"] = {"m": exponential_regression(table)}
    else:
        request = {"models": [FIXED_MODEL]}
    scores = offline.evaluate(dataset, **REQUEST, **request).result.models[0].scores
    return [[scores[name].mean, *scores[name].interval] for name in METRICS]


def coverage(rows, tables, *, fitted, truth=None):
    """Without a truth, the mean score of all tables is taken: that of a model trained on four fifths of the rows."""
    rng = np.random.default_rng(rows)
    answers = np.array([scores_of(draw(rows, rng), fitted=fitted) for _ in range(tables)])
    means, lows, highs = answers.transpose(2, 0, 1)
    if truth is None:
        truth = means.mean(axis=0)
    return ((lows <= truth) & (truth <= highs)).mean(axis=0)


def main(tables=400):
    large = draw(ROWS_FOR_TRUTH, np.random.default_rng(0))
    truth = np.array(scores_of(large, fitted=False))[:, 0]
    print(f"{large.event.mean():.0%} of the rows have the event.")
    print("| Interval | Rows | " + " | ".join(METRICS) + " |")

    settings = [("paired_rows", 100, False), ("paired_rows", 1000, False), ("corrected_t", 300, True)]
    for test, rows, fitted in settings:
        shares = coverage(rows, tables, fitted=fitted, truth=None if fitted else truth)
        print(f"| `{test}` | {rows:,} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
