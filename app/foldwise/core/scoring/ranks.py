"""Metrics of how a model orders rows."""

from itertools import permutations

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.scoring.labels import average
from foldwise.core.scoring.predicted_rows import PredictedRows


def sort_within_parts(batch: PredictedRows, values: Floats, key: object) -> tuple[Ints, Ints]:
    """The order by part and then value, and where each run of equal values starts in it."""
    if key not in batch.sorts:
        order = np.argsort(values)
        order = order[np.argsort(batch.part[order].astype(np.min_scalar_type(batch.parts)), kind="stable")]
        ordered, part = values[order], batch.part[order]
        changes = (ordered[1:] != ordered[:-1]) | (part[1:] != part[:-1])
        batch.sorts[key] = order, np.flatnonzero(np.concatenate([[True], changes]))
    return batch.sorts[key]


def weight_before(weights: Floats, part: Ints, parts: int) -> Floats:
    """For entries sorted by part: the weight of the earlier entries in the same part."""
    # One sum runs through all parts, so each is first brought to the same size, exactly, by a power of two.
    size = np.ldexp(1.0, np.frexp(np.bincount(part, weights, parts))[1])[part]
    before = np.concatenate([[0], np.cumsum(weights / size)])
    return np.asarray((before[:-1] - before[np.searchsorted(part, np.arange(parts))][part]) * size)


def tied_runs(
    batch: PredictedRows, values: Floats, key: object, positive: Array, negative: Array
) -> tuple[Floats, Floats, Ints]:
    """The positive and negative weight in each run of equal values, in rising order, and the run's part."""
    order, starts = sort_within_parts(batch, values, key)
    positives, negatives = (np.add.reduceat((side * batch.weights)[order], starts) for side in (positive, negative))
    return positives, negatives, batch.part[order[starts]]


def _auc(batch: PredictedRows, values: Floats, key: object, positive: Array, negative: Array) -> Floats:
    positives, negatives, part = tied_runs(batch, values, key, positive, negative)
    beaten = weight_before(negatives, part, batch.parts) + negatives / 2
    pairs = np.bincount(part, positives, batch.parts) * np.bincount(part, negatives, batch.parts)
    return np.where(pairs > 0, np.bincount(part, positives * beaten, batch.parts) / pairs, np.nan)


def roc_auc(batch: PredictedRows) -> Floats:
    positive = batch.truth == batch.positive
    return _auc(batch, batch.positive_score, "positive", positive, ~positive)


def average_precision(batch: PredictedRows) -> Floats:
    positive = batch.truth == batch.positive
    positives, negatives, part = tied_runs(batch, -batch.positive_score, "falling", positive, ~positive)
    found = weight_before(positives, part, batch.parts) + positives
    flagged = found + weight_before(negatives, part, batch.parts) + negatives
    gains = np.bincount(part, np.where(positives > 0, positives * found / flagged, 0), batch.parts)
    return np.where((batch.actual > 0).all(axis=1), gains / batch.actual[:, batch.positive], np.nan)


def precision_at(batch: PredictedRows, k: int = 100) -> Floats:
    """Rows that tie for the last of the k places share them evenly."""
    positive = batch.truth == batch.positive
    positives, negatives, part = tied_runs(batch, -batch.positive_score, "falling", positive, ~positive)
    order, starts = batch.sorts["falling"]
    rows = np.add.reduceat((batch.weights > 0)[order].astype(float), starts)
    share = np.where(rows > 0, np.clip((k - weight_before(rows, part, batch.parts)) / rows, 0, 1), 0)
    found, flagged, enough = (
        np.bincount(part, one, batch.parts) for one in (share * positives, share * (positives + negatives), rows)
    )
    return np.where(enough >= k, found / flagged, np.nan)


def recall_at(batch: PredictedRows, precision: float = 0.9) -> Floats:
    positive = batch.truth == batch.positive
    positives, negatives, part = tied_runs(batch, -batch.positive_score, "falling", positive, ~positive)
    found = weight_before(positives, part, batch.parts) + positives
    flagged = found + weight_before(negatives, part, batch.parts) + negatives
    most = np.zeros(batch.parts)
    np.maximum.at(most, part, np.where(found >= (precision - 1e-12) * flagged, found, 0))
    return np.where((batch.actual > 0).all(axis=1), most / batch.actual[:, batch.positive], np.nan)


def one_against_rest(batch: PredictedRows, *, weighted: bool) -> Floats:
    areas = np.column_stack(
        [
            _auc(batch, batch.probability[:, label], label, batch.truth == label, batch.truth != label)
            for label in range(batch.classes)
        ]
    )
    return average(areas, batch.actual if weighted else np.ones_like(areas))


def one_against_one(batch: PredictedRows, *, weighted: bool) -> Floats:
    """Hand and Till (2001)."""
    pairs = list(permutations(range(batch.classes), 2))
    areas = np.column_stack(
        [_auc(batch, batch.probability[:, one], one, batch.truth == one, batch.truth == other) for one, other in pairs]
    )
    sizes = np.column_stack([batch.actual[:, one] + batch.actual[:, other] for one, other in pairs])
    return average(areas, sizes if weighted else np.ones_like(areas))
