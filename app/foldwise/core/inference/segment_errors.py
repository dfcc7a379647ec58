"""Estimates each segment's score and its standard error, from the segment's own rows.

The fitted models are held fixed, so the errors leave out how training varies. Errors are summed by cluster, which
`segmented_rows.py` defines.
"""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.one_row_effects import effect_of_one_row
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


def pooled_scores(metric: Metric, predicted: PredictedRows, layout: SegmentedRows) -> Floats:
    """Score each segment's rows at once in each repeat, and average over the repeats."""
    return _mean_over_repeats(metric, layout.divide(predicted), layout)


def estimate_segments(
    metric: Metric, predicted: PredictedRows, layout: SegmentedRows, *, seed: int = 0
) -> SegmentEstimates:
    """Estimate one model's score in every segment. A row of no weight counts as absent."""
    in_parts = layout.divide(predicted)
    clusters = layout.clusters
    single_rows = layout.single_rows
    weight_of_cluster = clusters.add_up(predicted.weights)
    weight_of_row = single_rows.add_up(predicted.weights)

    with np.errstate(all="ignore"):
        value = _mean_over_repeats(metric, in_parts, layout)
        if has_influence(metric, predicted.task):
            covariance = _covariance_from_influences(metric, in_parts, layout, weight_of_cluster)
        elif metric.is_extreme:
            covariance = np.full((layout.segments, layout.segments), np.nan)
        else:
            covariance = _covariance_from_bootstrap(metric, predicted, layout, seed)

        effective_rows = single_rows.effective_count(weight_of_row)
        possible = metric.range(predicted.task)
        one_row_effect = effect_of_one_row(metric, predicted, layout, effective_rows)

        return SegmentEstimates(
            value=value,
            covariance=covariance,
            one_row_effect=one_row_effect,
            noise_bias=None if metric.noise_bias is None else _noise_bias(metric.noise_bias, in_parts, layout),
            mixes_gains_and_losses=metric.per_row is not None and possible.low < 0 < possible.high,
            rows=single_rows.by_segment(weight_of_row > 0),
            effective_rows=effective_rows,
            clusters=clusters.by_segment(weight_of_cluster > 0),
            effective_clusters=clusters.effective_count(weight_of_cluster),
            possible=possible,
        )


def _mean_over_repeats(metric: Metric, in_parts: PredictedRows, layout: SegmentedRows) -> Floats:
    scores = metric.score(in_parts).reshape(layout.segments, layout.repeats)
    # Dividing first keeps the sum of huge scores finite.
    return np.asarray((scores / layout.repeats).sum(axis=1))


def _noise_bias(noise_bias: Scorer, in_parts: PredictedRows, layout: SegmentedRows) -> Floats:
    """Give how far noise alone raises each segment's score, as it does a calibration error."""
    biases = noise_bias(in_parts).reshape(layout.segments, layout.repeats)
    return np.asarray(biases.mean(axis=1))


def _covariance_from_influences(
    metric: Metric, in_parts: PredictedRows, layout: SegmentedRows, weight_of_cluster: Floats
) -> Floats:
    """Add up each cluster's influences over the repeats, so that a row counts once however often it is tested."""
    clusters = layout.clusters
    deviation = clusters.add_up(influence(metric, in_parts)) / layout.repeats

    # A deviation is measured from a score that the cluster itself is part of, which makes it too small. For equal
    # clusters, this correction divides the variance by n - 1 in place of n.
    weight_of_segment = clusters.by_segment(weight_of_cluster)
    share = weight_of_cluster / weight_of_segment[clusters.segment]
    return clusters.covariance(deviation / np.sqrt(1 - share))


def _covariance_from_bootstrap(metric: Metric, predicted: PredictedRows, layout: SegmentedRows, seed: int) -> Floats:
    """Score again and again, each time counting every cluster a Poisson number of times."""
    predictions_per_repeat = len(layout.row) / layout.repeats
    repeats = int(np.clip(RESAMPLED_PREDICTIONS // predictions_per_repeat, 1, layout.repeats))
    shorter, kept = layout.of_first_repeats(repeats)
    in_parts = shorter.divide(predicted.take(kept))
    distinct_clusters, cluster = np.unique(layout.cluster[kept], return_inverse=True)

    rng = np.random.default_rng([seed, BOOTSTRAP_STREAM])
    resampled = np.full((layout.segments, RESAMPLES), np.nan)
    for number in range(RESAMPLES):
        times_drawn = rng.poisson(size=len(distinct_clusters))
        if not times_drawn.any():
            continue
        # Rows are repeated and not reweighted, since a metric such as precision at k counts them.
        drawn_rows = np.repeat(np.arange(len(kept)), times_drawn[cluster])
        resample = in_parts.take(drawn_rows)
        resampled[:, number] = _mean_over_repeats(metric, resample, shorter)

    # Deviations from the score itself, and not from the resamples' mean, let a bias widen the interval.
    scores = _mean_over_repeats(metric, in_parts, shorter)
    deviations = resampled - scores[:, None]
    is_defined = np.isfinite(deviations)
    defined_resamples = is_defined.sum(axis=1, keepdims=True)
    deviations = np.where(is_defined, deviations, 0) / np.sqrt(defined_resamples)
    is_too_often_undefined = is_defined.mean(axis=1) < 1 - MOST_UNDEFINED_RESAMPLES
    deviations[is_too_often_undefined] = np.nan
    return np.asarray(deviations @ deviations.T)
