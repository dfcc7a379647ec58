"""Measures the error and the skewness of a score from its independent parts."""

import math

import numpy as np

from foldwise.core.data.arrays import Floats

# From this skewness on, an interval is not trusted. It is reached when only four rows carry the whole error.
UNTRUSTED_SKEWNESS = 0.5
# Among fewer terms than this, a few always hold most of it.
FEWEST_TERMS = 10


def error_and_skewness(contributions: Floats) -> tuple[float, float]:
    """Give the standard deviation and the skewness of a sum of independent contributions whose mean is zero."""
    # Bringing them to one size first keeps their cubes from overflowing.
    largest = float(max(contributions.max(), -contributions.min()))
    if largest == 0 or not math.isfinite(largest):
        return largest, 0.0

    scaled = contributions / largest
    squares = np.square(scaled)
    sum_of_squares = float(squares.sum())
    skewness = float(squares @ scaled) / sum_of_squares**1.5
    return largest * math.sqrt(sum_of_squares), skewness


def is_carried_by_few(contributions: Floats) -> bool:
    """Say whether a few terms so dominate the sum that the sample cannot show how it varies."""
    if len(contributions) < FEWEST_TERMS:
        return False
    _, skewness = error_and_skewness(contributions)
    return abs(skewness) >= UNTRUSTED_SKEWNESS
