"""Measures how far one further row could move each segment's score.

Rows that all went well show no error, however few they are. This effect shows what they could have missed. For a
recall over k positive rows it is 1/(k + 1).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.inference.segmented_rows import SegmentedRows
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows

# A further row is tried from this many classes, the rarest first.
MOST_CLASSES_TRIED = 4


def effect_of_one_row(
    metric: Metric, predicted: PredictedRows, layout: SegmentedRows, effective_rows: Floats
) -> Floats:
    """Measure how far apart one further row could put each score, by going as well or as badly as a row can."""
    if metric.pair_sides is not None:
        return _effect_on_pairs(metric.pair_sides(predicted), predicted, layout)

    if not (predicted.task.predicts_classes or _ranks_amounts(metric, predicted)):
        # An amount without bounds has no worst row.
        width = metric.range(predicted.task).width
        return width / (effective_rows + 1) if np.isfinite(width) else np.zeros(layout.segments)

    first_repeat, kept = layout.of_first_repeats(1)
    if layout.repeats > 1:
        predicted = predicted.take(kept)
    rows = first_repeat.divide(predicted)
    further_rows = sorted(set(_extreme_rows(metric, rows)))

    score = metric.score(rows)
    scores = [score]
    if metric.per_row is not None and further_rows:
        # A mean moves toward the further row's value, by that row's share of the weight.
        actual_rows, predicted_rows = np.transpose(further_rows)
        values = metric.per_row(_mixed(rows, actual_rows, predicted_rows))
        weight = _typical_weight(rows)
        share = weight / (rows.total + weight)
        scores += [score + share * (value - score) for value in values]
    else:
        scores += [metric.score(_with_further_row(rows, *further_row)) for further_row in further_rows]

    highest = np.fmax.reduce(scores)
    lowest = np.fmin.reduce(scores)
    return np.asarray(highest - lowest)


def _effect_on_pairs(sides: list[Bools], predicted: PredictedRows, layout: SegmentedRows) -> Floats:
    """Give the effect of one more row on the rarer side of the pairs. It could be in order with all others, or none."""
    counts_by_side = []
    for is_on_side in sides:
        weights = layout.single_rows.add_up(predicted.weights * is_on_side)
        counts = layout.single_rows.effective_count(weights)
        counts_by_side.append(np.nan_to_num(counts))
    rows_on_rarer_side = np.min(counts_by_side, axis=0)
    return np.asarray(1 / (rows_on_rarer_side + 1))


def _ranks_amounts(metric: Metric, predicted: PredictedRows) -> bool:
    return predicted.task.predicts_numbers and metric.needs == "ranking"


def _extreme_rows(metric: Metric, rows: PredictedRows) -> Iterator[tuple[int, int]]:
    """List the further rows to try. Each has the actual values of one row, and the predictions for one."""
    is_present = rows.weights > 0
    if _ranks_amounts(metric, rows):
        middle_row = _row_at_half_of_amount(rows)
        for row in _lowest_and_highest(rows.prediction, is_present):
            yield middle_row, row
        return

    if metric.per_row is not None:
        for row in _lowest_and_highest(metric.per_row(rows), is_present):
            yield row, row

    # The surest prediction in the table, were it wrong, would cost a probability's loss more than any real row does.
    uses_probabilities = metric.needs == "probability" and not metric.orders_rows
    rows_by_class = np.bincount(rows.truth[is_present], minlength=rows.classes)
    rarest_first = [label for label in np.argsort(rows_by_class).tolist() if rows_by_class[label]]
    for label in rarest_first[:MOST_CLASSES_TRIED]:
        is_of_class = is_present & (rows.truth == label)
        leaning = _leaning_toward(label, metric, rows)
        if uses_probabilities:
            for row in _lowest_and_highest(leaning, is_of_class):
                yield row, row
        else:
            first_of_class = int(is_of_class.argmax())
            for row in _lowest_and_highest(leaning, is_present):
                yield first_of_class, row


def _row_at_half_of_amount(rows: PredictedRows) -> int:
    """Find the row such that half of the total amount lies in larger ones."""
    amounts = np.abs(rows.truth * rows.weights)
    order = np.argsort(amounts)
    running_amount = np.cumsum(amounts[order])
    middle = np.searchsorted(running_amount, amounts.sum() / 2)
    return int(order[middle])


def _leaning_toward(label: int, metric: Metric, rows: PredictedRows) -> Array:
    """Give a value that is highest in the rows that the model most takes for this class."""
    if metric.needs == "prediction":
        return np.asarray(rows.prediction == label)
    if metric.needs == "ranking" and rows.task.is_binary:
        return rows.positive_score if label == rows.positive else -rows.positive_score
    return rows.probability[:, label]


def _lowest_and_highest(values: Array, is_eligible: Array) -> list[int]:
    eligible = np.flatnonzero(is_eligible)
    if not eligible.size:
        return []
    eligible_values = values[eligible]
    lowest = eligible[eligible_values.argmin()]
    highest = eligible[eligible_values.argmax()]
    return [int(lowest), int(highest)]


def _with_further_row(rows: PredictedRows, actual_row: int, predicted_row: int) -> PredictedRows:
    """Add the same row to every part. A row of a class gets a weight that is typical there."""
    existing = np.arange(len(rows.part))
    actual_rows = np.append(existing, np.full(rows.parts, actual_row))
    predicted_rows = np.append(existing, np.full(rows.parts, predicted_row))
    longer = _mixed(rows, actual_rows, predicted_rows)
    part = np.append(rows.part, np.arange(rows.parts))
    longer = longer.regrouped(part, rows.parts)
    if rows.weight is None or not rows.task.predicts_classes:
        return longer

    row_data = replace(longer.row_data, weight=np.append(rows.weight, _typical_weight(rows)))
    return replace(longer, row_data=row_data)


def _mixed(rows: PredictedRows, actual_rows: Ints, predicted_rows: Ints) -> PredictedRows:
    """Pair the actual values of some rows with the predictions for others."""
    return replace(rows.take(actual_rows), outputs=rows.outputs.take(predicted_rows))


def _typical_weight(rows: PredictedRows) -> Floats:
    """Give the weight of a typical row in each part, where heavy rows count for more."""
    return np.nan_to_num(rows.mean(rows.weights))
