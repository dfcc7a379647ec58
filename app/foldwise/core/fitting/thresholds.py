"""Turns probabilities into labels at a threshold, and finds the best threshold."""

import numpy as np
from scipy.special import expit

from foldwise.core.data.arrays import Floats
from foldwise.core.data.row_data import RowData
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Task

# Even in log-odds, so that a rare class has as fine a choice as a common one.
THRESHOLDS = np.array([0, *expit(np.linspace(-10, 10, 400)), 1])
# Scores this close, as a share of the best one, count as equal.
TIE = 1e-12


def at_threshold(outputs: Outputs, threshold: float | None, positive: int) -> Outputs:
    """Predict the positive label from this probability up. With no threshold, keep the model's own labels."""
    if threshold is None:
        return outputs
    assert outputs.probability is not None
    labels = np.where(outputs.probability[:, positive] >= threshold, positive, 1 - positive)
    return outputs.with_prediction(labels.astype(np.int32))


def counts_by_threshold(predicted: PredictedRows) -> Floats:
    """Sum the weight of each class (columns) between one threshold and the next (rows). A choice needs no more."""
    probability = predicted.probability[:, predicted.positive]
    thresholds_passed = np.searchsorted(THRESHOLDS, probability, side="right")
    cells = thresholds_passed * 2 + predicted.truth
    counts = np.bincount(cells, predicted.weights, minlength=2 * (len(THRESHOLDS) + 1))
    return counts.reshape(-1, 2).astype(float)


def scores_by_threshold(counts: Floats, metric: Metric, task: Task) -> Floats:
    """Score every threshold. Each is scored as four weighted rows, the cells of its confusion matrix."""
    weight_below = counts.cumsum(axis=0)[:-1]
    weight_above = counts[::-1].cumsum(axis=0)[::-1][1:]
    weight = np.hstack([weight_below, weight_above]).ravel()

    negative = 1 - task.positive
    actual = np.tile([0, 1, 0, 1], len(THRESHOLDS))
    labels = np.tile([negative, negative, task.positive, task.positive], len(THRESHOLDS))
    cells = PredictedRows(
        task=task,
        row_data=RowData(y=actual, weight=weight),
        outputs=Outputs(labels),
        part=np.repeat(np.arange(len(THRESHOLDS)), 4),
        parts=len(THRESHOLDS),
    )
    return metric.score(cells)


def best_threshold(scores: Floats, metric: Metric) -> int:
    """Find the position in THRESHOLDS of the best score. Of several that are equally good, take the middle one."""
    merits = metric.sign * scores
    if np.isnan(merits).all():
        raise ValueError(f"{metric.name} is undefined on the inner folds, so no threshold can be chosen.")

    best_merit = np.nanmax(merits)
    equally_good = np.flatnonzero(merits >= best_merit - TIE * abs(best_merit))
    return int(equally_good[len(equally_good) // 2])
