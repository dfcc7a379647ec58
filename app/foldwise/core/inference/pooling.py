"""Pools the scores of several sites by a random-effects meta-analysis, in which each has a true score of its own."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.inference.estimate import Estimate
from foldwise.core.inference.segment_intervals import SegmentEstimates

FEWEST_TO_POOL = 2
FEWEST_TO_PREDICT = 3
# On a large table any difference is significant. As the logarithm of a ratio, a smaller one than this is not far.
SMALLEST_FAR_DISTANCE = 0.2


@dataclass(frozen=True, kw_only=True)
class Pooled:
    """The mean of the sites' true scores, and how they vary about it."""

    sites: int
    mean: float
    variance_of_mean: float
    between_sites: float
    """The variance of the true scores, which is known as tau squared."""
    cochran_q: float
    scatter: float
    """How far the sites lie from the mean, against what the variances imply. It is 1 where they agree."""

    @property
    def i_squared(self) -> float:
        """The share of the variation between the sites' scores that is more than sampling error."""
        expected = self.sites - 1
        if self.cochran_q <= expected:
            return 0.0
        return 1 - expected / self.cochran_q

    def interval(self, alpha: float) -> list[float]:
        """Give Hartung and Knapp's interval for the mean, in the modified form that never shrinks the variance."""
        error = math.sqrt(self.variance_of_mean * max(self.scatter, 1))
        return self._around_mean(error, freedom=self.sites - 1, alpha=alpha)

    def prediction_interval(self, alpha: float) -> list[float]:
        """Give the interval for the true score at a new site. It needs three sites, and holds the mean's interval."""
        error = math.sqrt(self.between_sites + self.variance_of_mean)
        low, high = self._around_mean(error, freedom=self.sites - 2, alpha=alpha)
        low_of_mean, high_of_mean = self.interval(alpha)
        return [min(low, low_of_mean), max(high, high_of_mean)]

    def _around_mean(self, error: float, *, freedom: int, alpha: float) -> list[float]:
        return Estimate(self.mean, error, freedom).interval(alpha)


def pool(scores: Floats, variances: Floats) -> Pooled:
    """Pool two or more scores. The variance between sites is DerSimonian and Laird's."""
    sites = len(scores)
    precisions = 1 / variances
    common_mean = np.average(scores, weights=precisions)
    cochran_q = float(precisions @ (scores - common_mean) ** 2)

    # Where all sites have one true score, Q is about sites - 1. It grows from there in step with their variance.
    shares = precisions / precisions.sum()
    growth_of_q = float(precisions @ (1 - shares))
    excess = cochran_q - (sites - 1)
    between_sites = excess / growth_of_q if excess > 0 else 0.0

    weights = 1 / (variances + between_sites)
    mean = float(np.average(scores, weights=weights))
    sum_of_squares = float(weights @ (scores - mean) ** 2)
    return Pooled(
        sites=sites,
        mean=mean,
        variance_of_mean=float(1 / weights.sum()),
        between_sites=between_sites,
        cochran_q=cochran_q,
        scatter=sum_of_squares / (sites - 1),
    )


def far_off_site(estimates: SegmentEstimates, among: Ints, alpha: float) -> int | None:
    """Find the site that lies furthest from the others, if neither sampling nor their own spread explains that."""
    if len(among) < FEWEST_TO_PREDICT:
        return None
    all_positions, all_variances = estimates.on_normal_scale
    positions = all_positions[among]
    variances = all_variances[among]
    smallest_distance = SMALLEST_FAR_DISTANCE if estimates.normal_scale_is_relative else 0

    # Each site gets its share of alpha. One whose error rests on few groups or blocks of time must lie further off.
    level = 1 - alpha / 2 / len(among)
    site_reaches = stdtrit(estimates.freedom[among], level) * np.sqrt(variances)

    # Each site's distance from the others, over the distance that chance explains.
    ratios = np.zeros(len(among))
    for site in range(len(among)):
        others = pool(np.delete(positions, site), np.delete(variances, site))
        distance = abs(positions[site] - others.mean)
        reach_of_others = ndtri(level) * math.sqrt(others.between_sites + others.variance_of_mean)
        if distance >= smallest_distance:
            ratios[site] = distance / math.hypot(site_reaches[site], reach_of_others)

    if ratios.max() > 1:
        return int(among[ratios.argmax()])
    return None
