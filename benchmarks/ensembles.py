"""How an ensemble scores on pure noise, where nothing can beat the baseline. Give the number of tables, or take 40.

Beside its score stands the one that it would get if its weights were chosen on the predictions that score it.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from foldwise.core.fitting.greedy_weights import greedy_weights
from tests.support import offline
from tests.support.api import model

ROWS = 150
COLUMNS = 8
CV = {"folds": 5, "repeats": 2}


def line_up(kind, linear):
    models = [model(f"Dummy{kind}", "baseline"), model(linear)]
    models += [model(f"KNeighbors{kind}", n_neighbors=count) for count in (5, 25)]
    models += [
        model(f"DecisionTree{kind}", max_depth=depth, min_samples_leaf=10, max_features=3) for depth in (1, 2, 4)
    ]
    return [*models, {"ensemble": {}}]


TASKS = {
    "two classes": ("log_loss", line_up("Classifier", "LogisticRegression")),
    "regression": ("rmse", line_up("Regressor", "Ridge")),
}


def flattered_loss(evaluation):
    """The mean fold loss of the first repeat, with weights chosen on that repeat's own predictions."""
    plan = evaluation.experiment.plan
    rows, fold = plan.tested(0, plan.folds)
    y = evaluation.experiment.targets.y[rows]
    members = range(len(evaluation.result.models) - 1)
    outputs = [evaluation.predictions.fits(position).cut(0, plan.folds).outputs for position in members]

    has_classes = outputs[0].probability is not None
    predictions = np.array([member.probability[:, 1] if has_classes else member.prediction for member in outputs])

    def merits_of(means):
        if has_classes:
            return np.log(np.where(y == 1, means, 1 - means).clip(1e-15)).mean(axis=1)
        return -((means - y) ** 2).mean(axis=1)

    mean = greedy_weights(predictions, merits_of) @ predictions
    loss = log_loss if has_classes else root_mean_squared_error
    return np.mean([loss(y[fold == number], mean[fold == number]) for number in range(plan.folds)])


def trial(task, seed):
    """Whether the ensemble got the verdict over the baseline, and its two losses as shares of the baseline's."""
    metric, models = TASKS[task]
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(ROWS, COLUMNS))).add_prefix("x")
    table["y"] = rng.integers(0, 2, ROWS) if metric == "log_loss" else rng.normal(size=ROWS)

    # A gate tests this one pair, with no correction for the others.
    gate = {"champion": "baseline", "challenger": "ensemble", "rules": [{"metric": metric, "require": "better"}]}
    evaluation = offline.evaluate(table, models=models, metrics=[metric], cv=CV, gate=gate)

    baseline, *_, ensemble = [result.scores[metric] for result in evaluation.result.models]
    flattered = flattered_loss(evaluation) / baseline.repeat_means[0]
    return evaluation.result.gate.passed, ensemble.mean / baseline.mean, flattered


def main(tables):
    print("| Task | Tables | Said to beat the baseline | Loss over the baseline's | With weights from the test rows |")
    print("| --- | --- | --- | --- | --- |")
    for task in TASKS:
        wins, honest, flattered = np.array([trial(task, seed) for seed in range(tables)]).T
        print(f"| {task} | {tables} | {wins.sum():.0f} | {honest.mean():.3f} | {flattered.mean():.3f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
