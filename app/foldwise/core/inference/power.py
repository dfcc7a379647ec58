"""Says what a comparison could have shown, and how large a test set would settle it."""

import math

from scipy.special import ndtri

from foldwise.core.inference.estimate import Estimate

# Both answers are for finding a true difference this often.
POWER = 0.8
# No test set is larger, so a greater number says only that the difference is nothing.
MOST_ROWS_NEEDED = 10**12


def detectable_difference(estimate: Estimate, alpha: float) -> float:
    """Find the smallest true difference that a test at `alpha` would reliably show."""
    errors_apart = estimate.critical_value(alpha) + estimate.quantile(POWER)
    by_error = errors_apart * estimate.error
    by_counts = errors_apart**2 * _mean_step(estimate)
    return max(by_error, by_counts)


def units_needed(estimate: Estimate, units: int, difference: float, alpha: float) -> int | None:
    """Find how many rows or groups would reliably show a true difference, given an estimate from `units` of them.

    Return None if the difference is too small for any test set.
    """
    critical_value = float(ndtri(1 - alpha / 2))
    errors_apart = critical_value + float(ndtri(POWER))

    # Counts that differ by so much have at least this variance, however alike the models were on these rows.
    error_of_counts = math.sqrt(_mean_step(estimate) * difference)
    error = max(estimate.error, error_of_counts)

    # The detectable difference falls as the root of the number of units.
    detectable_now = errors_apart * error
    largest_growth = MOST_ROWS_NEEDED / units
    if detectable_now >= difference * math.sqrt(largest_growth):
        return None
    growth = (detectable_now / difference) ** 2

    # Guenther's (1981) allowance for a t test in place of a normal one.
    allowance = critical_value**2 / 2
    return math.ceil(units * growth + allowance)


def _mean_step(estimate: Estimate) -> float:
    return (estimate.steps.up + estimate.steps.down) / 2
