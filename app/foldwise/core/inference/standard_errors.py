"""Estimates how far a cross-validated mean is from the expected score on new data."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from foldwise.core.data.arrays import Floats

# Scores that differ by less than this share of their size differ only by rounding.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error. Its distribution is Student's, or normal with infinite degrees of freedom."""

    mean: float
    error: float
    freedom: float

    def quantile(self, level: float) -> float:
        """Give a quantile of the distribution, in standard errors from the mean."""
        if math.isinf(self.freedom):
            return float(ndtri(level))
        return float(stdtrit(self.freedom, level))

    def below(self, value: float) -> float:
        """Give the posterior chance that the truth is below `value`, which is also the p-value against that."""
        distance = (value - self.mean) / self.error
        if math.isinf(self.freedom):
            return float(ndtr(distance))
        return float(stdtr(self.freedom, distance))

    def above(self, value: float) -> float:
        """Give the posterior chance that the truth is above `value`."""
        # Not 1 - below(value), which would round a tiny chance to zero.
        return self.signed(-1).below(-value)

    def signed(self, sign: int) -> "Estimate":
        return Estimate(sign * self.mean, self.error, self.freedom)

    def half_width(self, alpha: float) -> float:
        """Give half the width of the symmetric interval."""
        return self.quantile(1 - alpha / 2) * self.error

    def symmetric_interval(self, alpha: float) -> list[float]:
        """Give the plain interval, which knows no range. Those that are reported come from `intervals.py`."""
        half_width = self.half_width(alpha)
        return [self.mean - half_width, self.mean + half_width]


def corrected(scores: Floats, *, test_to_train: float, groups: int | None = None) -> Estimate:
    """Estimate the mean of fold scores, with Nadeau and Bengio's (2003) correction for overlapping training sets.

    The variance divides by one less than the number of scores. They derived the correction for random subsampling. On
    k-fold it is a heuristic, and too narrow for unstable learners.
    """
    inflation = 1 / scores.size + test_to_train
    error = math.sqrt(scores.var(ddof=1) * inflation)
    independent_scores = scores.size if groups is None else min(scores.size, groups)
    return Estimate(float(scores.mean()), error, freedom=independent_scores - 1)


def half_sample(mean: float, halves: Floats) -> Estimate:
    """Estimate the error from disjoint halves of the table. `halves` has the two means of each cut.

    It is our adaptation of the conservative Z, and takes the variance to fall as 1/n.
    """
    error = math.sqrt(_mean_squared_gap(halves) / 4)
    return Estimate(mean, error, freedom=len(halves))


def conservative(mean: float, halves: Floats) -> Estimate:
    """Estimate the error by Nadeau and Bengio's conservative Z, which uses a half-size table's variance as it is."""
    error = math.sqrt(_mean_squared_gap(halves) / 2)
    return Estimate(mean, error, freedom=math.inf)


def is_flat(values: Floats, scale: float) -> bool:
    """Say whether the values are equal but for rounding, whose tiny variance would give an enormous t."""
    return bool(np.ptp(values) <= ROUNDING * scale)


def _mean_squared_gap(halves: Floats) -> float:
    gaps = np.diff(halves)
    return float(np.mean(gaps**2))
