"""Measures how far rows of a kind that the sample lacks could move a score.

A model that made no mistake in 30 rows shows no variance, yet it may well err on one row in ten. A kind of row that
was never seen can be expected about four times in another sample, at 95%. So the score is worked out again with four
more rows of the most helpful kind and of the most harmful kind. A quarter of each change is a step.
"""

import math

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.data.row_data import RowData
from foldwise.core.inference.estimate import NO_STEPS, Steps
from foldwise.core.scoring.influence import MOST_CLASSES, has_influence
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.ranges import ZERO_TO_ONE, Range
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Task

UNSEEN_ROWS = 4


def steps_of(metric: Metric, predicted: PredictedRows, score: float, *, repeats: int = 1) -> Steps:
    """Measure the steps of a score. There are none unless it rests on counts. Each row is predicted `repeats` times."""
    task = predicted.task
    possible = metric.range(task)

    if is_of_counts(metric, task):
        if metric.per_row is None and predicted.classes <= MOST_CLASSES:
            return _of_confusion_matrix(metric, predicted, repeats)
        return _of_mean(score, possible, rows=effective_count(predicted.weights) / repeats)

    if is_of_pairs(metric, predicted):
        # Four rows of the rarest class that are ranked at random do half the harm of four that are ranked last.
        rarest_rows = rarest_class(metric, predicted) / repeats
        return _of_mean(score, possible, rows=rarest_rows).times(0.5)

    if metric.per_row is not None and not task.predicts_classes and _is_pass_or_fail(metric, predicted):
        return _of_mean(score, ZERO_TO_ONE, rows=effective_count(predicted.weights) / repeats)
    return NO_STEPS


def steps_of_difference(metric: Metric, a: Steps, b: Steps) -> Steps:
    """Give the steps of one model's score less another's."""
    # Two rankings can be as close as one likes on every row, so their difference does not move in steps.
    if metric.orders_rows or NO_STEPS in (a, b):
        return NO_STEPS
    return a.minus(b)


def rows_per_group(rows: float, groups: float) -> float:
    """Give the factor by which steps grow if the unseen rows come as whole groups."""
    return max((rows + UNSEEN_ROWS) / (groups + UNSEEN_ROWS), 1.0)


def is_of_counts(metric: Metric, task: Task) -> bool:
    """Say whether the metric depends only on which labels are predicted."""
    return task.predicts_classes and metric.needs == "prediction"


def is_of_pairs(metric: Metric, predicted: PredictedRows) -> bool:
    """Say whether the metric ranks all rows of one class against another's, so that the rarest class limits it."""
    if metric.pair_sides is not None:
        return True
    return predicted.task.predicts_classes and metric.orders_rows and has_influence(metric, predicted.task)


def rarest_class(metric: Metric, predicted: PredictedRows) -> float:
    """Count the rows of the rarest class that occurs, or of the rarer side of the pairs, as `effective_count` does."""
    if metric.pair_sides is not None:
        weights_by_side = [predicted.weights[is_on_side] for is_on_side in metric.pair_sides(predicted)]
        return min(effective_count(weights) if weights.any() else 0 for weights in weights_by_side)

    weights = predicted.weights / predicted.weights.max()
    sums = np.bincount(predicted.truth, weights=weights)
    sums_of_squares = np.bincount(predicted.truth, weights=weights**2)
    occurs = sums_of_squares > 0
    counts = sums[occurs] ** 2 / sums_of_squares[occurs]
    return float(counts.min())


def effective_count(weights: Floats) -> float:
    """Count weighted rows or groups as the number of equal ones that would be as precise (Kish)."""
    shares = weights / weights.sum()
    return 1 / float(shares @ shares)


def _is_pass_or_fail(metric: Metric, predicted: PredictedRows) -> bool:
    assert metric.per_row is not None
    if metric.range(predicted.task) != ZERO_TO_ONE:
        return False
    values = metric.per_row(predicted)
    return bool(np.isin(values, (0, 1)).all())


def _of_mean(score: float, possible: Range, *, rows: float) -> Steps:
    """Measure the steps of a mean, whose unseen rows could lie at either end of its range."""
    if math.isinf(possible.width):
        return NO_STEPS
    score = possible.nearest(score)
    all_rows = rows + UNSEEN_ROWS
    room = Steps(up=possible.high - score, down=score - possible.low)
    return room.times(1 / all_rows)


def _of_confusion_matrix(metric: Metric, predicted: PredictedRows, repeats: int) -> Steps:
    """Add the unseen rows to each cell of the confusion matrix in turn, and see how far the score moves."""
    classes = predicted.classes
    cells = classes**2
    cell_of_row = predicted.truth * classes + predicted.prediction
    weight_by_cell = np.bincount(cell_of_row, weights=predicted.weights, minlength=cells)
    shares = weight_by_cell / predicted.weights.sum()
    unseen_share = UNSEEN_ROWS * repeats / effective_count(predicted.weights)

    # Each matrix is scored as a part that has one weighted row for each cell. The first matrix is unchanged.
    matrices = np.vstack([shares, shares + unseen_share * np.eye(cells)])
    part, cell = np.divmod(np.arange(matrices.size), cells)
    truth, prediction = np.divmod(cell, classes)
    as_rows = PredictedRows(
        task=predicted.task,
        row_data=RowData(y=truth, weight=matrices.ravel()),
        outputs=Outputs(prediction),
        part=part,
        parts=len(matrices),
    )

    scores = metric.score(as_rows)
    changes = np.nan_to_num(scores - scores[0])
    largest_rise = float(changes.max())
    largest_fall = -float(changes.min())
    return Steps(up=largest_rise / UNSEEN_ROWS, down=largest_fall / UNSEEN_ROWS)
