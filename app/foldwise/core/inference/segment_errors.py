"""Estimates each segment's score and its standard error, from the segment's own rows.

The fitted models are held fixed, so the errors leave out how training varies.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.inference.segment_intervals import SegmentEstimates
from foldwise.core.inference.segmented_rows import SegmentedRows
from foldwise.core.scoring.influence import has_influence, influence
from foldwise.core.scoring.metric import Metric, Scorer
from foldwise.core.scoring.predicted_rows import PredictedRows

RESAMPLES = 200
# The bootstrap uses as many repeats as hold this many predictions, and at least one.
RESAMPLED_PREDICTIONS = 10_000
MOST_UNDEFINED_RESAMPLES = 0.1
# Keeps the bootstrap's random numbers apart from others that are drawn from the same seed.
BOOTSTRAP_STREAM = 24
# A further row is tried from this many classes, the rarest first.
MOST_CLASSES_TRIED = 4


def pooled_scores(metric: Metric, predicted: PredictedRows, layout: SegmentedRows) -> Floats:
    """Score each segment's rows at once in each repeat, and average over the repeats."""
    return _mean_over_repeats(metric, _in_parts(predicted, layout), layout)


def estimate_segments(
    metric: Metric, predicted: PredictedRows, layout: SegmentedRows, *, seed: int = 0
) -> SegmentEstimates:
    """Estimate one model's score in every segment. A row of no weight counts as absent."""
    in_parts = _in_parts(predicted, layout)
    cells = layout.cells
    row_cells = layout.row_cells
    weight_of_cell = cells.add_up(predicted.weights)
    weight_of_row = row_cells.add_up(predicted.weights)

    with np.errstate(all="ignore"):
        value = _mean_over_repeats(metric, in_parts, layout)
        if has_influence(metric, predicted.task):
            covariance = _covariance_from_influences(metric, in_parts, layout, weight_of_cell)
        elif metric.is_extreme:
            covariance = np.full((layout.segments, layout.segments), np.nan)
        else:
            covariance = _covariance_from_bootstrap(metric, predicted, layout, seed)

        effective_rows = row_cells.effective_count(weight_of_row)
        possible = metric.range(predicted.task)
        if predicted.task.predicts_classes or _ranks_amounts(metric, predicted):
            step = _effect_of_one_row(metric, predicted, layout)
        elif np.isfinite(possible.width):
            step = possible.width / (effective_rows + 1)
        else:
            step = np.zeros(layout.segments)

        return SegmentEstimates(
            value=value,
            covariance=covariance,
            step=step,
            luck=None if metric.luck is None else _luck(metric.luck, in_parts, layout),
            mixes_gains_and_losses=metric.per_row is not None and possible.low < 0 < possible.high,
            rows=row_cells.by_segment(weight_of_row > 0),
            effective_rows=effective_rows,
            units=cells.by_segment(weight_of_cell > 0),
            effective_units=cells.effective_count(weight_of_cell),
            possible=possible,
        )


def _in_parts(predicted: PredictedRows, layout: SegmentedRows) -> PredictedRows:
    return predicted.regrouped(layout.part, layout.segments * layout.repeats)


def _mean_over_repeats(metric: Metric, in_parts: PredictedRows, layout: SegmentedRows) -> Floats:
    scores = metric.score(in_parts).reshape(layout.segments, layout.repeats)
    # Dividing first keeps the sum of huge scores finite.
    return np.asarray((scores / layout.repeats).sum(axis=1))


def _luck(luck: Scorer, in_parts: PredictedRows, layout: SegmentedRows) -> Floats:
    return np.asarray(luck(in_parts).reshape(layout.segments, layout.repeats).mean(axis=1))


def _ranks_amounts(metric: Metric, predicted: PredictedRows) -> bool:
    return predicted.task.predicts_numbers and metric.needs == "ranking"


def _covariance_from_influences(
    metric: Metric, in_parts: PredictedRows, layout: SegmentedRows, weight_of_cell: Floats
) -> Floats:
    """Add up the influences of each unit's rows over the repeats, so that a row counts once however often tested."""
    cells = layout.cells
    deviation = cells.add_up(influence(metric, in_parts)) / layout.repeats

    # A unit pulls the score toward itself, and so seems nearer to it than it is. For equal units this is n/(n - 1).
    share = weight_of_cell / cells.by_segment(weight_of_cell)[cells.segment]
    return cells.covariance(deviation / np.sqrt(1 - share))


def _covariance_from_bootstrap(metric: Metric, predicted: PredictedRows, layout: SegmentedRows, seed: int) -> Floats:
    """Score again and again, each time counting every unit a Poisson number of times."""
    predictions_per_repeat = len(layout.row) / layout.repeats
    repeats = int(np.clip(RESAMPLED_PREDICTIONS // predictions_per_repeat, 1, layout.repeats))
    shorter, kept = layout.of_first_repeats(repeats)
    in_parts = _in_parts(predicted.take(kept), shorter)
    distinct_units, unit = np.unique(layout.unit[kept], return_inverse=True)

    rng = np.random.default_rng([seed, BOOTSTRAP_STREAM])
    resampled = np.full((layout.segments, RESAMPLES), np.nan)
    for number in range(RESAMPLES):
        times_drawn = rng.poisson(size=len(distinct_units))
        if not times_drawn.any():
            continue
        # Rows are repeated and not reweighted, since a metric such as precision at k counts them.
        resample = in_parts.take(np.repeat(np.arange(len(kept)), times_drawn[unit]))
        resampled[:, number] = _mean_over_repeats(metric, resample, shorter)

    # Deviations from the score itself, and not from the resamples' mean, let a bias widen the interval.
    deviations = resampled - _mean_over_repeats(metric, in_parts, shorter)[:, None]
    is_defined = np.isfinite(deviations)
    defined_resamples = is_defined.sum(axis=1, keepdims=True)
    deviations = np.where(is_defined, deviations, 0) / np.sqrt(defined_resamples)
    deviations[is_defined.mean(axis=1) < 1 - MOST_UNDEFINED_RESAMPLES] = np.nan
    return np.asarray(deviations @ deviations.T)


def _effect_of_one_row(metric: Metric, predicted: PredictedRows, layout: SegmentedRows) -> Floats:
    """Measure how far apart one further row could put each segment's score, by going as well or as badly as it can.

    Rows that all went well show no error, however few they are. This shows what they could have missed. For a recall
    over k positive rows it is 1/(k + 1).
    """
    first_repeat, kept = layout.of_first_repeats(1)
    rows = _in_parts(predicted.take(kept), first_repeat)

    scores = [metric.score(rows)]
    for actual_row, predicted_row in set(_extreme_rows(metric, rows)):
        scores.append(metric.score(_with_further_row(rows, actual_row, predicted_row)))
    return np.asarray(np.fmax.reduce(scores) - np.fmin.reduce(scores))


def _extreme_rows(metric: Metric, rows: PredictedRows) -> Iterator[tuple[int, int]]:
    """List the further rows to try. Each has the actual values of one row, and the predictions for one."""
    is_present = rows.weights > 0
    if _ranks_amounts(metric, rows):
        # Half of the total amount lies in rows that are larger than this one.
        amounts = np.abs(rows.truth * rows.weights)
        order = np.argsort(amounts)
        middle = np.searchsorted(np.cumsum(amounts[order]), amounts.sum() / 2)
        for row in _lowest_and_highest(rows.prediction, is_present):
            yield int(order[middle]), row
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
            for row in _lowest_and_highest(leaning, is_present):
                yield int(is_of_class.argmax()), row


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
    return [int(eligible[values[eligible].argmin()]), int(eligible[values[eligible].argmax()])]


def _with_further_row(rows: PredictedRows, actual_row: int, predicted_row: int) -> PredictedRows:
    """Add the same row to every part. A row of a class gets a weight that is typical there."""
    existing = np.arange(len(rows.part))
    longer = rows.take(np.append(existing, np.full(rows.parts, actual_row)))
    outputs = rows.outputs.take(np.append(existing, np.full(rows.parts, predicted_row)))
    longer = replace(longer, outputs=outputs, part=np.append(rows.part, np.arange(rows.parts)))
    if rows.weight is None or not rows.task.predicts_classes:
        return longer

    typical_weight = np.nan_to_num(rows.mean(rows.weight))
    row_data = replace(longer.row_data, weight=np.append(rows.weight, typical_weight))
    return replace(longer, row_data=row_data)
