"""The values that a metric can take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    """The lowest and the highest possible value. Either may be infinite."""

    low: float
    high: float

    @property
    def width(self) -> float:
        """How far apart two values can be."""
        return self.high - self.low

    @property
    def differences(self) -> "Range":
        """The range of one value less another."""
        return Range(-self.width, self.width)

    def nearest(self, value: float) -> float:
        """Give the value itself if it is possible, or else the end of the range that it lies beyond."""
        return float(min(max(value, self.low), self.high))

    def clip(self, interval: Sequence[float]) -> list[float]:
        """Cut off the part of an interval that is impossible. The truth is never there, so no coverage is lost."""
        return [self.nearest(end) for end in interval]


ZERO_TO_ONE = Range(0, 1)
MINUS_ONE_TO_ONE = Range(-1, 1)
ZERO_OR_MORE = Range(0, math.inf)
ONE_OR_LESS = Range(-math.inf, 1)
ANY_NUMBER = Range(-math.inf, math.inf)
