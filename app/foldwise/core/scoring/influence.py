"""Measures each row's influence on a score: the score's derivative by the row's weight, times that weight.

Within a part the influences add up to zero, and their squares to the score's sampling variance. So any smooth metric
can be tested as a mean of row losses would be.

A mean over rows has a known derivative, and a metric of the confusion matrix gets a numerical one. Any other metric
gives its `derivative` in its entry, or has no influences.
"""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.data.row_data import RowData
from foldwise.core.scoring import derivatives
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Task

# The share by which the numerical derivative raises a weight.
STEP = 1e-6
# Beyond this, the derivative by each cell of the confusion matrix costs too much.
MOST_CLASSES = 20


def has_influence(metric: Metric, task: Task) -> bool:
    """Say whether `influence` can be computed."""
    if metric.per_row is not None or metric.derivative is not None:
        return True
    is_of_confusion_matrix = task.predicts_classes and metric.needs == "prediction"
    return is_of_confusion_matrix and metric.takes_weights and len(task.labels) <= MOST_CLASSES


def influence(metric: Metric, rows: PredictedRows) -> Floats:
    """Give each row's influence on the score of its part. It is NaN in a part where the metric is undefined."""
    with np.errstate(all="ignore"):
        if metric.per_row is not None:
            derivative = derivatives.of_mean(rows, metric.per_row(rows))
        elif metric.derivative is not None:
            derivative = metric.derivative(rows)
        else:
            derivative = _numerical_derivative(metric, rows)
        return np.where(rows.weights > 0, derivative * rows.weights, 0)


def _numerical_derivative(metric: Metric, rows: PredictedRows) -> Floats:
    """Score each part's confusion matrix again and again, each time with one cell a little heavier."""
    place_in_matrix = rows.truth * rows.classes + rows.prediction
    cells, cell_of_row = np.unique(place_in_matrix, return_inverse=True)

    # The matrices are scored as if they were rows: one weighted row for each cell of each part.
    entry_of_row = rows.part * len(cells) + cell_of_row
    entries = rows.parts * len(cells)
    entry_weights = rows.regrouped(entry_of_row, entries).total
    part_of_entry, cell_of_entry = np.divmod(np.arange(entries), len(cells))
    truth, prediction = np.divmod(cells[cell_of_entry], rows.classes)
    matrices = PredictedRows(
        task=rows.task,
        row_data=RowData(y=truth, weight=entry_weights),
        outputs=Outputs(prediction),
        part=part_of_entry,
        parts=rows.parts,
    )

    scores_by_cell = []
    for cell in range(len(cells)):
        factor = np.where(cell_of_entry == cell, 1 + STEP, 1)
        scores_by_cell.append(metric.score(matrices.reweighted(factor)))

    changes = np.array(scores_by_cell) - metric.score(matrices)
    added_weights = STEP * entry_weights[entry_of_row]
    return np.asarray(changes[cell_of_row, rows.part] / added_weights)
