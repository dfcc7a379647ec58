"""The arithmetic of conformal prediction intervals. The script holds a copy of these functions' source."""

import math

import numpy as np

from foldwise.core.data.arrays import Floats, Ints


def errors_needed(coverage: float) -> int:
    """Count the errors among which a new one is the largest no more often than the coverage allows."""
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def half_width(errors: Floats, weights: Floats, clusters: Ints, coverage: float) -> float:
    """Find the size of error that a new row stays within, with a probability of `coverage`.

    Of n independent errors, that is the one of rank coverage * (n + 1). Unequal weights make n smaller. So do clusters,
    such as groups, as far as their rows miss together. Where n is too small for that rank, the largest error is taken.
    """
    order = np.argsort(errors, kind="stable")
    errors = errors[order]
    shares = weights[order] / weights.sum()
    _, clusters = np.unique(clusters[order], return_inverse=True)

    def quantile(level: float) -> float:
        place = int(np.searchsorted(np.cumsum(shares), level - 1e-10))
        return float(errors[min(place, len(errors) - 1)])

    # The variance of the covered share, over clusters, says how many independent rows these are worth.
    is_covered = errors <= quantile(coverage)
    covered = shares[is_covered].sum()
    deviations = np.bincount(clusters, weights=shares * (is_covered - covered))
    cluster_count = len(deviations)
    bessel_factor = cluster_count / max(cluster_count - 1, 1)
    variance = bessel_factor * np.sum(deviations**2)

    cluster_shares = np.bincount(clusters, weights=shares)
    effective_clusters = 1 / np.sum(cluster_shares**2)
    effective_rows = 1 / np.sum(shares**2)
    count = effective_rows
    if variance > 1e-20:
        independent_rows = covered * (1 - covered) / variance
        count = np.clip(independent_rows, effective_clusters, effective_rows)
    return quantile(coverage * (1 + 1 / count))


def half_width_by_step(
    errors: Floats, weights: Floats, clusters: Ints, coverage: float, steps: Ints, wanted_steps: Ints
) -> Floats:
    """Give the half width at each wanted step ahead. A step with too few errors takes in those of the nearest steps."""
    needed = errors_needed(coverage)
    half_widths = []
    for step in wanted_steps:
        distances = np.abs(steps - step)
        is_near = distances <= np.partition(distances, needed - 1)[needed - 1]
        half_widths.append(half_width(errors[is_near], weights[is_near], clusters[is_near], coverage))
    return np.array(half_widths)


def forecast_origins(periods: Ints, last_step: int, coverage: float) -> Ints:
    """Choose the periods after which inner forecasts start, latest first. `periods` has that of each training row.

    There are at least five, and enough for each step to expect two misses, as far as the history allows. Each has at
    least a third of the periods to train on, and `last_step` periods after it.
    """
    distinct = np.unique(periods)
    rows_per_period = len(periods) / len(distinct)
    count = max(math.ceil(2 / (1 - coverage) / rows_per_period - 1e-9), 5)

    possible = distinct[max(len(distinct) // 3, 1) :]
    possible = possible[possible + last_step <= distinct[-1]]
    # The later ones are the most like the real forecast. They are spread out, so that they overlap less.
    spacing = np.clip(len(possible) // (2 * count), 1, last_step)
    return np.asarray(possible[::-spacing][:count])


def series_scales(y: Floats, series: Ints, periods: Ints, series_count: int) -> Floats:
    """Give each series the mean error of its best naive forecast: the row before, or the row a usual season before.

    A series that is new or constant gets the median of the others.
    """
    order = np.lexsort([periods, series])
    y = y[order]
    series = series[order]

    scales = np.full(series_count, np.inf)
    for season in (1, 4, 7, 12, 24):
        is_pair = series[season:] == series[:-season]
        series_of_pair = series[season:][is_pair]
        changes = np.abs(y[season:] - y[:-season])
        sums = np.bincount(series_of_pair, weights=changes[is_pair], minlength=series_count)
        counts = np.bincount(series_of_pair, minlength=series_count)

        # A season counts once it has come round twice.
        is_known = (counts >= season) & (sums > 0)
        scales[is_known] = np.minimum(scales[is_known], sums[is_known] / counts[is_known])

    has_scale = np.isfinite(scales)
    return np.where(has_scale, scales, np.median(scales[has_scale]) if has_scale.any() else 1)
