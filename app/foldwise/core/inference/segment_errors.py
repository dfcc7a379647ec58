"""Estimates each segment's score and its standard error, from the segment's own rows.

The fitted models are held fixed, so the errors leave out how training varies.
"""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.segment_intervals import SegmentEstimates
from foldwise.core.inference.segment_steps import effect_of_one_row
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


def pooled_scores(metric: Metric, predicted: PredictedRows, layout: SegmentedRows) -> Floats:
    """Score each segment's rows at once in each repeat, and average over the repeats."""
    return _mean_over_repeats(metric, layout.divide(predicted), layout)


def estimate_segments(
    metric: Metric, predicted: PredictedRows, layout: SegmentedRows, *, seed: int = 0
) -> SegmentEstimates:
    """Estimate one model's score in every segment. A row of no weight counts as absent."""
    in_parts = layout.divide(predicted)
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
        step = effect_of_one_row(metric, predicted, layout, effective_rows)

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


def _mean_over_repeats(metric: Metric, in_parts: PredictedRows, layout: SegmentedRows) -> Floats:
    scores = metric.score(in_parts).reshape(layout.segments, layout.repeats)
    # Dividing first keeps the sum of huge scores finite.
    return np.asarray((scores / layout.repeats).sum(axis=1))


def _luck(luck: Scorer, in_parts: PredictedRows, layout: SegmentedRows) -> Floats:
    return np.asarray(luck(in_parts).reshape(layout.segments, layout.repeats).mean(axis=1))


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
    in_parts = shorter.divide(predicted.take(kept))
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
