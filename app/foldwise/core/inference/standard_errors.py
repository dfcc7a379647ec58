"""How far a cross-validated mean is from the expected score on new data."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from foldwise.core.data.arrays import Floats


@dataclass(frozen=True)
class Estimate:
    """A mean with a Student error; infinite degrees of freedom make it normal."""

    mean: float
    error: float
    freedom: float

    def quantile(self, level: float) -> float:
        return float(ndtri(level) if math.isinf(self.freedom) else stdtrit(self.freedom, level))

    def below(self, value: float) -> float:
        """The posterior chance that the truth is below `value`, which is also the p-value against that."""
        standard = (value - self.mean) / self.error
        return float(ndtr(standard) if math.isinf(self.freedom) else stdtr(self.freedom, standard))

    def above(self, value: float) -> float:
        return self.signed(-1).below(-value)

    def signed(self, sign: int) -> "Estimate":
        return Estimate(sign * self.mean, self.error, self.freedom)

    def interval(self, alpha: float) -> list[float]:
        reach = self.quantile(1 - alpha / 2) * self.error
        return [self.mean - reach, self.mean + reach]


def corrected(scores: Floats, *, test_to_train: float, groups: int | None = None) -> Estimate:
    """Nadeau and Bengio's (2003) correction for overlapping training sets; the variance divides by J - 1.

    They derived it for random subsampling. On k-fold it is a heuristic, too narrow for unstable learners.
    """
    error = math.sqrt(scores.var(ddof=1) * (1 / scores.size + test_to_train))
    return Estimate(float(scores.mean()), error, min(scores.size, groups or scores.size) - 1)


def half_sample(mean: float, halves: Floats) -> Estimate:
    """Our adaptation of the conservative Z, taking variance to fall as 1/n. `halves` has two means for each cut."""
    return Estimate(mean, math.sqrt(np.mean(np.diff(halves) ** 2) / 4), len(halves))


def conservative(mean: float, halves: Floats) -> Estimate:
    """Nadeau and Bengio's conservative Z, which uses the variance of a half-size table as it is."""
    return Estimate(mean, math.sqrt(np.mean(np.diff(halves) ** 2) / 2), math.inf)


def is_flat(values: Floats, scale: float) -> bool:
    """Whether the values are equal but for rounding, whose tiny variance would give an enormous t."""
    return bool(np.ptp(values) <= 1e-12 * scale)


def shaped_interval(
    estimate: Estimate, bounds: str, alpha: float, *, trials: float | None = None
) -> list[float] | None:
    """An interval within the metric's range: Wilson's for scores in [0, 1], and on the log scale for losses.

    `trials` caps that size, for a score that is a plain share of rows. None if there is no error to go by.
    """
    mean, error, quantile = estimate.mean, estimate.error, estimate.quantile(1 - alpha / 2)
    if bounds == "unit" and (error or trials):
        # A perfect mean can have an error, from the halves. The size is then the one that reaches as far.
        spread = max(mean * (1 - mean), 0) or error * quantile * max(1 - error * quantile, 1e-9)
        size = min(spread / error**2 if error else math.inf, trials or math.inf)
        pull = quantile**2 / size
        reach = math.sqrt(pull * max(mean * (1 - mean), 0) + pull**2 / 4)
        return [max((mean + pull / 2 - reach) / (1 + pull), 0), min((mean + pull / 2 + reach) / (1 + pull), 1)]
    if not error:
        return None
    low, high = estimate.interval(alpha)
    if bounds == "loss":
        factor = math.exp(min(quantile * error / mean, 700)) if mean > 0 else 0
        return [mean / factor, mean * factor] if factor else [0, high]
    # The metrics that are left, such as R² and MCC, are at best 1.
    return [low, min(high, 1)]
