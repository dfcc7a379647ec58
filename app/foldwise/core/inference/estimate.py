"""An estimate with its uncertainty. Its intervals and its p-values come from one distribution, so they always agree."""

import math
from dataclasses import dataclass

from scipy.special import ndtr, ndtri, stdtr, stdtrit


@dataclass(frozen=True)
class Steps:
    """How far one more row could move a score that rests on counts, up and down. See `small_counts.py`."""

    up: float = 0.0
    down: float = 0.0

    def minus(self, other: "Steps") -> "Steps":
        """Give the steps of one score less another. A row can help one model and harm the other."""
        return Steps(up=self.up + other.down, down=self.down + other.up)

    def times(self, factor: float) -> "Steps":
        return Steps(up=self.up * factor, down=self.down * factor)


NO_STEPS = Steps()


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error. Its distribution is Student's, or normal with infinite degrees of freedom.

    As in Wilson's interval, a value is judged by the variance that the mean would have if that value were the truth.
    At a distance d above the mean, that variance is the largest of:

    - the squared error;
    - the squared error times (1 + skewness * d / error), since a higher truth means more of the rare, large rows;
    - d times the step up, since getting there may take rows of a kind that the sample lacks.

    Below the mean it is the mirror image. Without skewness or steps, this is the plain t.
    """

    mean: float
    error: float
    freedom: float
    skewness: float = 0.0
    """The skewness of the mean's own distribution, which is that of its rows over the root of their number."""
    steps: Steps = NO_STEPS

    @property
    def is_uncertain(self) -> bool:
        """Whether there is anything to make an interval from."""
        return self.error > 0 or self.steps != NO_STEPS

    def mirrored(self) -> "Estimate":
        """Give the estimate of the negative."""
        steps = Steps(up=self.steps.down, down=self.steps.up)
        return Estimate(-self.mean, self.error, self.freedom, -self.skewness, steps)

    def signed(self, sign: int) -> "Estimate":
        """Give the estimate times a metric's sign, which is 1 or -1."""
        return self if sign > 0 else self.mirrored()

    def quantile(self, level: float) -> float:
        """Give a quantile of Student's distribution."""
        if math.isinf(self.freedom):
            return float(ndtri(level))
        return float(stdtrit(self.freedom, level))

    def critical_value(self, alpha: float) -> float:
        """Give the size that the statistic must reach in a two-sided test."""
        return self.quantile(1 - alpha / 2)

    def statistic(self, value: float) -> float:
        """Give the t statistic against `value`. It is positive if the mean is the higher."""
        distance = value - self.mean
        if distance == 0:
            return 0.0
        if distance < 0:
            return -self.mirrored().statistic(-value)

        growth = max(self.skewness, 0) * distance
        # Two roots, since the square of a huge error would overflow.
        error_if_skewed = math.sqrt(self.error) * math.sqrt(self.error + growth)
        error_of_counts = math.sqrt(self.steps.up * distance)
        error = max(self.error, error_if_skewed, error_of_counts)
        return -distance / error if error > 0 else -math.inf

    def above(self, value: float) -> float:
        """Give the posterior chance that the truth is above `value`, which is also the p-value against that."""
        statistic = self.statistic(value)
        if math.isinf(self.freedom):
            return float(ndtr(statistic))
        return float(stdtr(self.freedom, statistic))

    def below(self, value: float) -> float:
        """Give the posterior chance that the truth is below `value`."""
        # Not 1 - above(value), which would round a tiny chance to zero.
        return self.mirrored().above(-value)

    def p_value(self) -> float:
        """Test the mean against zero, on both sides."""
        return 2 * min(self.below(0), self.above(0))

    def interval(self, alpha: float) -> list[float]:
        """Give the values that a test at `alpha` does not reject. `intervals.py` fits this to a metric's range."""
        critical_value = self.critical_value(alpha)
        reach_down = self.mirrored().reach_up(critical_value)
        reach_up = self.reach_up(critical_value)
        return [self.mean - reach_down, self.mean + reach_up]

    def reach_up(self, critical_value: float) -> float:
        """Find the distance above the mean at which the size of `statistic` reaches the critical value."""
        tilt = max(self.skewness, 0) * critical_value / 2
        stretch = tilt + math.hypot(1, tilt)
        reach_if_skewed = critical_value * self.error * stretch
        reach_of_counts = critical_value**2 * self.steps.up
        return max(reach_if_skewed, reach_of_counts)

    def half_width(self, alpha: float) -> float:
        """Give half the width of the plain t interval."""
        return self.critical_value(alpha) * self.error
