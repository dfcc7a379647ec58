"""Measures the gap between the highest and the lowest score among segments.

The largest of many differences is above zero by luck alone, so the low end of its interval allows for every pair that
could have been the largest. The high end needs no such allowance, since picking the largest can only raise it.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr
from scipy.stats import studentized_range

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.inference.segment_intervals import SegmentEstimates

# A correlation that is estimated from few groups is too unsure to narrow an interval.
CLUSTERS_TO_TRUST_CORRELATION = 10


@dataclass(frozen=True)
class WidestGap:
    """The segments with the highest and the lowest score, and an interval for the largest true gap between two."""

    highest: int
    lowest: int
    difference: float
    interval: list[float]


def widest_gap(estimates: SegmentEstimates, among: Ints, *, alpha: float) -> WidestGap:
    """Measure the gap among two or more segments that have intervals."""
    values = estimates.value[among]
    lowest_first = among[np.argsort(values, kind="stable")].tolist()
    differences = values[:, None] - values[None, :]
    is_pair = ~np.eye(len(among), dtype=bool)

    pair_alpha = _alpha_of_one_pair(alpha, len(among))
    lows = differences - _reach_below(estimates, among, pair_alpha)
    # The reach of a - b above its estimate is that of b - a below its own.
    highs = differences + _reach_below(estimates, among, alpha).T

    largest_low = float(lows[is_pair].max())
    largest_high = float(highs[is_pair].max())
    low = max(largest_low, 0.0)
    high = min(largest_high, estimates.possible.width)
    difference = float(differences.max())
    return WidestGap(highest=lowest_first[-1], lowest=lowest_first[0], difference=difference, interval=[low, high])


@cache
def _alpha_of_one_pair(alpha: float, segments: int) -> float:
    """Give the level at which each pair is tested so that all of them together hold `alpha`, by Tukey's method."""
    if segments == 2:
        return alpha
    critical_value = studentized_range.isf(alpha, segments, math.inf) / math.sqrt(2)
    return float(2 * ndtr(-critical_value))


def _reach_below(estimates: SegmentEstimates, among: Ints, alpha: float) -> Floats:
    """Give how far the interval of each difference, row less column, reaches below its estimate.

    It joins the two segments' own intervals, as Newcombe's interval for two proportions does, and so keeps their skew.
    """
    values = estimates.value[among]
    low, high = estimates.bounds(alpha)
    first_could_fall = (values - low[among])[:, None]
    second_could_rise = (high[among] - values)[None, :]

    correlation = _cautious_correlation(estimates, among)
    shared = 2 * correlation * first_could_fall * second_could_rise
    squared_reach = first_could_fall**2 + second_could_rise**2 - shared
    return np.asarray(np.sqrt(squared_reach.clip(0)))


def _cautious_correlation(estimates: SegmentEstimates, among: Ints) -> Floats:
    """Lower each positive correlation by its standard error, since among many pairs some are high by luck."""
    correlation = estimates.correlation[np.ix_(among, among)]
    clusters = estimates.effective_clusters[among]
    fewer_clusters = np.minimum.outer(clusters, clusters)

    standard_error = 1 / np.sqrt(fewer_clusters)
    lowered = np.maximum(correlation - standard_error, 0)
    trusted = np.where(fewer_clusters >= CLUSTERS_TO_TRUST_CORRELATION, lowered, 0)
    return np.where(correlation > 0, trusted, correlation)
