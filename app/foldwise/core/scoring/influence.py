"""Each row's influence on a score: the score's derivative by the row's weight, times that weight.

Within a part the influences add up to zero, and their squares to the score's sampling variance. So any smooth metric
can be tested as a mean of row losses would be.
"""

from collections.abc import Callable

import numpy as np

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.data.row_data import RowData
from foldwise.core.scoring import losses
from foldwise.core.scoring.catalog import parsed
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.ranks import sort_within_parts, tied_runs, weight_before
from foldwise.core.tasks.outputs import Outputs

STEP = 1e-6
# Beyond this, the derivative by each cell of the confusion matrix costs too much.
MOST_CLASSES = 20


def has_influence(metric: Metric, classes: int) -> bool:
    return bool(metric.per_row or parsed(metric.name)[0] in _DERIVATIVES or _counts_labels(metric, classes))


def influence(metric: Metric, batch: PredictedRows) -> Floats:
    """NaN in a part where the metric is undefined."""
    with np.errstate(all="ignore"):
        if metric.per_row:
            derivative = _of_mean(batch, metric.per_row(batch))
        elif _counts_labels(metric, batch.classes):
            derivative = _of_counts(metric, batch)
        else:
            derivative = _DERIVATIVES[parsed(metric.name)[0]](batch)
        return np.where(batch.weights > 0, derivative * batch.weights, 0)


def _counts_labels(metric: Metric, classes: int) -> bool:
    return metric.needs == "prediction" and 0 < classes <= MOST_CLASSES


def _of_mean(batch: PredictedRows, values: Floats) -> Floats:
    return np.asarray((values - batch.mean(values)[batch.part]) / batch.total[batch.part])


def _of_root(batch: PredictedRows, values: Floats) -> Floats:
    root = np.sqrt(batch.mean(values))[batch.part]
    return np.where(root == 0, 0, _of_mean(batch, values) / (2 * root))


def _of_ratio(batch: PredictedRows, above: Floats, below: Floats) -> Floats:
    total = batch.sum(below)
    return np.asarray((above - (batch.sum(above) / total)[batch.part] * below) / total[batch.part])


def _spread(batch: PredictedRows, values: Floats) -> Floats:
    return np.asarray((values - batch.mean(values)[batch.part]) ** 2)


def _of_counts(metric: Metric, batch: PredictedRows) -> Floats:
    """Scores each part's confusion matrix again and again, with one cell a little heavier."""
    cells, cell = np.unique(batch.truth * batch.classes + batch.outputs.prediction, return_inverse=True)
    counts = np.bincount(batch.part * len(cells) + cell, batch.weights, batch.parts * len(cells)).astype(float)
    truth, predicted = np.divmod(np.tile(cells, batch.parts), batch.classes)
    part, place = np.divmod(np.arange(len(counts)), len(cells))
    matrices = PredictedRows(
        task=batch.task,
        row_data=RowData(y=truth, weight=counts),
        outputs=Outputs(predicted),
        part=part,
        parts=batch.parts,
    )
    scores = np.array([metric.score(matrices.reweighted(1 + STEP * (place == one))) for one in range(len(cells))])
    changes = (scores - metric.score(matrices))[cell, batch.part]
    return np.asarray(changes / (STEP * counts[batch.part * len(cells) + cell]))


def _for_rows(batch: PredictedRows, values: Floats, key: object, by_run: Floats) -> Floats:
    """From a value for each run of tied rows to one for each row."""
    order, starts = sort_within_parts(batch, values, key)
    found = np.empty(len(order))
    found[order] = np.repeat(by_run, np.diff(starts, append=len(order)))
    return found


def _of_auc(batch: PredictedRows, values: Floats, key: object, positive: Array) -> Floats:
    """From DeLong's placement values: the share of the other class that a row is on the right side of."""
    positives, negatives, part = tied_runs(batch, values, key, positive, ~positive)
    all_positives, all_negatives = (np.bincount(part, one, batch.parts)[part] for one in (positives, negatives))
    beaten = (weight_before(negatives, part, batch.parts) + negatives / 2) / all_negatives
    beating = 1 - (weight_before(positives, part, batch.parts) + positives / 2) / all_positives
    area = np.bincount(part, positives * beaten / all_positives, batch.parts)[part]
    sides = ((beaten - area) / all_positives, (beating - area) / all_negatives)
    of_positive, of_negative = (_for_rows(batch, values, key, side) for side in sides)
    return np.where(positive, of_positive, of_negative)


def _of_average_precision(batch: PredictedRows) -> Floats:
    positive, values = batch.truth == batch.positive, -batch.positive_score
    positives, negatives, part = tied_runs(batch, values, "falling", positive, ~positive)
    found = weight_before(positives, part, batch.parts) + positives
    flagged = found + weight_before(negatives, part, batch.parts) + negatives
    precision, pull = (np.where(positives > 0, one / flagged, 0) for one in (found, positives))
    total = np.bincount(part, positives, batch.parts)[part]

    def from_here(terms: Floats) -> Floats:
        return np.asarray(np.bincount(part, terms, batch.parts)[part] - weight_before(terms, part, batch.parts))

    as_negative = -from_here(pull * precision)
    average = np.bincount(part, positives * precision, batch.parts)[part] / total
    sides = (precision - average + from_here(pull) + as_negative, as_negative)
    of_positive, of_negative = (_for_rows(batch, values, "falling", side / total) for side in sides)
    return np.where(positive, of_positive, of_negative)


def _of_one_against_rest(batch: PredictedRows) -> Floats:
    each = [_of_auc(batch, batch.probability[:, one], one, batch.truth == one) for one in range(batch.classes)]
    return np.asarray(np.mean(each, axis=0))


_DERIVATIVES: dict[str, Callable[[PredictedRows], Floats]] = {
    "rmse": lambda batch: _of_root(batch, losses.squared_error(batch)),
    "root_mean_squared_log_error": lambda batch: _of_root(batch, losses.squared_log_error(batch)),
    "wape": lambda batch: _of_ratio(batch, losses.absolute_error(batch), np.abs(batch.truth)),
    "r2": lambda batch: -_of_ratio(batch, losses.squared_error(batch), _spread(batch, batch.truth)),
    "explained_variance": lambda batch: (
        -_of_ratio(batch, _spread(batch, losses.error(batch)), _spread(batch, batch.truth))
    ),
    "roc_auc": lambda batch: _of_auc(batch, batch.positive_score, "positive", batch.truth == batch.positive),
    "roc_auc_ovr": _of_one_against_rest,
    "average_precision": _of_average_precision,
}
