"""Metrics of predicted labels. A ratio of 0 to 0 is undefined, never zero."""

from collections.abc import Callable

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.predicted_rows import PredictedRows

Ratio = Callable[[Floats, Floats, Floats], Floats]

# Each takes the correct, actual and predicted weight of a class.
RATIOS: dict[str, Ratio] = {
    "precision": lambda correct, actual, predicted: correct / predicted,
    "recall": lambda correct, actual, predicted: correct / actual,
    "f1": lambda correct, actual, predicted: 2 * correct / (actual + predicted),
    "jaccard": lambda correct, actual, predicted: correct / (actual + predicted - correct),
}


def hits(batch: PredictedRows) -> Floats:
    return np.asarray(batch.truth == batch.outputs.prediction, dtype=float)


def of_positive(ratio: Ratio, batch: PredictedRows) -> Floats:
    return ratio(batch.correct, batch.actual, batch.predicted)[:, batch.positive]


def micro(ratio: Ratio, batch: PredictedRows) -> Floats:
    return ratio(batch.correct.sum(axis=1), batch.total, batch.total)


def macro(ratio: Ratio, batch: PredictedRows) -> Floats:
    """Averages over the classes that occur or are predicted in the part, as scikit-learn does."""
    return average(ratio(batch.correct, batch.actual, batch.predicted), np.sign(batch.actual + batch.predicted))


def weighted(ratio: Ratio, batch: PredictedRows) -> Floats:
    return average(ratio(batch.correct, batch.actual, batch.predicted), batch.actual)


def balanced_accuracy(batch: PredictedRows) -> Floats:
    present = np.sign(batch.actual)
    return np.where(present.sum(axis=1) > 1, average(batch.correct / batch.actual, present), np.nan)


def mcc(batch: PredictedRows) -> Floats:
    actual, predicted = batch.actual / batch.total[:, None], batch.predicted / batch.total[:, None]
    covariance = batch.correct.sum(axis=1) / batch.total - (actual * predicted).sum(axis=1)
    spread = (1 - (actual**2).sum(axis=1)) * (1 - (predicted**2).sum(axis=1))
    varied = ((actual > 0).sum(axis=1) > 1) & ((predicted > 0).sum(axis=1) > 1)
    return np.where(varied, covariance / np.sqrt(spread), np.nan)


def fbeta(batch: PredictedRows, beta: float = 1) -> Floats:
    return of_positive(
        lambda correct, actual, predicted: (1 + beta**2) * correct / (beta**2 * actual + predicted), batch
    )


def specificity(batch: PredictedRows) -> Floats:
    return np.asarray((batch.correct / batch.actual)[:, 1 - batch.positive])


def kappa(batch: PredictedRows) -> Floats:
    chance = (batch.actual * batch.predicted).sum(axis=1) / batch.total**2
    varied = (batch.actual + batch.predicted > 0).sum(axis=1) > 1
    return np.where(varied, (batch.correct.sum(axis=1) / batch.total - chance) / (1 - chance), np.nan)


def cost(batch: PredictedRows) -> Floats:
    assert batch.task.costs is not None
    return np.asarray(batch.task.costs[batch.truth, batch.outputs.prediction])


def average(values: Floats, weights: Floats) -> Floats:
    """Averages across columns. A value without weight does not count, even if it is undefined."""
    return np.asarray(np.where(weights > 0, values * weights, 0).sum(axis=1) / weights.sum(axis=1))
