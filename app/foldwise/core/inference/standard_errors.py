"""Estimates how far a cross-validated mean is from the expected score on new data."""

import math

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.estimate import Estimate

# Scores that differ by less than this share of their size differ only by rounding.
ROUNDING = 1e-12
FEWEST_STEADY_SPLITS = 10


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


def is_steady_gap(differences: Floats, scale: float) -> bool:
    """Say whether one model leads by the same amount on many splits. No test can judge that, but it is no tie."""
    is_gap = abs(differences[0]) > ROUNDING * scale
    return len(differences) >= FEWEST_STEADY_SPLITS and is_gap and is_flat(differences, scale)


def _mean_squared_gap(halves: Floats) -> float:
    gaps = np.diff(halves)
    return float(np.mean(gaps**2))
