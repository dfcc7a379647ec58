"""Turns probabilities into labels at a threshold, and finds the best one."""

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


def at_threshold(outputs: Outputs, threshold: float | None, positive: int) -> Outputs:
    if threshold is None:
        return outputs
    assert outputs.probability is not None
    labels = np.where(outputs.probability[:, positive] >= threshold, positive, 1 - positive)
    return outputs.with_prediction(labels.astype(np.int32))


def counts_by_threshold(batch: PredictedRows) -> Floats:
    """The weight of each class (columns) between one threshold and the next (rows). It is all that a choice needs."""
    passed = np.searchsorted(THRESHOLDS, batch.probability[:, batch.positive], side="right")
    return np.bincount(passed * 2 + batch.truth, batch.weights, 2 * len(THRESHOLDS) + 2).reshape(-1, 2).astype(float)


def scores_by_threshold(counts: Floats, metric: Metric, task: Task) -> Floats:
    """Each threshold is scored as four weighted rows: its confusion matrix."""
    below, above = counts.cumsum(axis=0)[:-1], counts[::-1].cumsum(axis=0)[::-1][1:]
    truth = np.tile([0, 1, 0, 1], len(THRESHOLDS))
    labels = np.tile(np.repeat([1 - task.positive, task.positive], 2), len(THRESHOLDS))
    weight, part = np.hstack([below, above]).ravel(), np.arange(len(truth)) // 4
    row_data = RowData(y=truth, weight=weight)
    return metric.score(
        PredictedRows(task=task, row_data=row_data, outputs=Outputs(labels), part=part, parts=len(THRESHOLDS))
    )


def best_threshold(scores: Floats, metric: Metric) -> int:
    """Its place in THRESHOLDS. Of several that are equally good, the middle one."""
    if np.isnan(merits := metric.sign * scores).all():
        raise ValueError(f"{metric.name} is undefined on the inner folds, so no threshold can be chosen.")
    best = np.flatnonzero(merits >= np.nanmax(merits) - 1e-12 * abs(np.nanmax(merits)))
    return int(best[len(best) // 2])
