"""Each row's influence, against the derivative of scikit-learn's metric by the row's weight."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.influence import influence
from foldwise.core.tasks.outputs import Outputs
from tests.support.predicted import predicted_rows

# The metric's classes, and scikit-learn's function with what it takes.
REFEREES = {
    "mae": (0, metrics.mean_absolute_error, "prediction"),
    "rmse": (0, metrics.root_mean_squared_error, "prediction"),
    "r2": (0, metrics.r2_score, "prediction"),
    "explained_variance": (0, metrics.explained_variance_score, "prediction"),
    "f1": (2, metrics.f1_score, "prediction"),
    "mcc": (3, metrics.matthews_corrcoef, "prediction"),
    "balanced_accuracy": (3, metrics.balanced_accuracy_score, "prediction"),
    "roc_auc": (2, metrics.roc_auc_score, "score"),
    "average_precision": (2, metrics.average_precision_score, "score"),
    "roc_auc_ovr": (3, partial(metrics.roc_auc_score, multi_class="ovr"), "probability"),
}


@pytest.mark.parametrize("name", REFEREES)
def test_it_is_the_derivative_by_the_weight(name):
    (classes, referee, takes), rng = REFEREES[name], np.random.default_rng(3)
    truth, prediction = rng.integers(classes, size=(2, 60)) if classes else rng.normal(size=(2, 60))
    outputs = Outputs(
        prediction, probability=rng.dirichlet(np.ones(max(classes, 2)), 60), score=rng.normal(size=60).round(1)
    )
    weight, part = rng.uniform(0.5, 2, 60), np.arange(60) // 30

    found = influence(METRICS[name], predicted_rows(truth, outputs, part, 2, weight, classes))

    def scored(row, step):
        own, heavier = part == part[row], weight * (1 + step * (np.arange(60) == row))
        return referee(truth[own], getattr(outputs, takes)[own], sample_weight=heavier[own])

    rows = range(0, 60, 4)
    assert found[rows] == pytest.approx([(scored(row, 1e-5) - scored(row, -1e-5)) / 2e-5 for row in rows], abs=1e-6)
