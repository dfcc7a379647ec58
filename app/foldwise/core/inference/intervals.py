"""Turns an estimate into the interval that is reported, which never leaves the range of its metric."""

import math
from dataclasses import replace

from scipy.special import betaincinv

from foldwise.core.inference.estimate import Estimate
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.ranges import ONE_OR_LESS
from foldwise.core.tasks.task import Task

# The exponential of anything much larger overflows.
LARGEST_EXPONENT = 700
LARGEST_SMALL_COUNT = 10


def score_interval(
    estimate: Estimate, metric: Metric, task: Task, *, alpha: float, trials: float | None = None
) -> list[float] | None:
    """Make the interval of one model's score. Return None if there is no error to go by.

    A score between 0 and 1 gets Wilson's interval, a loss gets one on the log scale, and any other a symmetric one.
    For a plain share of rows, `trials` is the number of independent rows.
    """
    if estimate.error == 0 and trials is None:
        return None

    possible = metric.range(task)
    if metric.is_proportion(task):
        interval = _wilson(estimate, alpha, trials)
    elif metric.is_loss and possible.low >= 0 and estimate.mean > 0:
        interval = _on_log_scale(estimate, alpha)
    else:
        interval = estimate.interval(alpha)
    return possible.clip(interval)


def row_interval(estimate: Estimate, metric: Metric, task: Task, *, alpha: float) -> list[float] | None:
    """Make the interval of a score whose estimate comes from rows, and so knows its skewness and its steps.

    It starts from the usual shape of the metric's interval, and goes further where the rows call for it.
    """
    if not estimate.is_uncertain:
        return None

    low, high = _usual_shape(estimate, metric, task, alpha)

    # The long tail lies on the side of the skew.
    skewed_low, skewed_high = estimate.interval(alpha)
    if estimate.skewness < 0:
        low = min(low, skewed_low)
    if estimate.skewness > 0:
        high = max(high, skewed_high)

    by_steps_low, by_steps_high = replace(estimate, error=0.0).interval(alpha)
    return metric.range(task).clip([min(low, by_steps_low), max(high, by_steps_high)])


def difference_interval(estimate: Estimate, metric: Metric, task: Task, *, alpha: float) -> list[float]:
    """Make the interval of one score less another, such as two models' or a feature's importance."""
    possible = metric.range(task).differences
    return possible.clip(estimate.interval(alpha))


def _usual_shape(estimate: Estimate, metric: Metric, task: Task, alpha: float) -> list[float]:
    """Shape the interval as `score_interval` does, with two refinements for estimates from rows."""
    if estimate.error == 0:
        return [estimate.mean, estimate.mean]

    # A score such as R² is one less a loss.
    if metric.range(task) == ONE_OR_LESS and estimate.mean < 1:
        low, high = _on_log_scale(replace(estimate, mean=1 - estimate.mean), alpha)
        return [1 - high, 1 - low]

    interval = score_interval(estimate, metric, task, alpha=alpha)
    assert interval is not None
    if metric.is_proportion(task) and 0 < estimate.mean < 1:
        return _with_exact_near_end(interval, estimate, alpha)
    return interval


def _with_exact_near_end(wilson: list[float], estimate: Estimate, alpha: float) -> list[float]:
    """Mend the end of Wilson's interval that is nearer to 0 or 1. It falls short on a small count.

    As Brown, Cai and DasGupta (2001) advise, that end goes at least to the exact one-sided bound.
    """
    sample_size = estimate.mean * (1 - estimate.mean) / estimate.error**2
    count = min(estimate.mean, 1 - estimate.mean) * sample_size
    if count > LARGEST_SMALL_COUNT:
        return wilson

    low, high = wilson
    exact_bound = float(betaincinv(count, sample_size - count + 1, alpha))
    if estimate.mean < 0.5:
        return [min(low, exact_bound), high]
    return [low, max(high, 1 - exact_bound)]


def _on_log_scale(estimate: Estimate, alpha: float) -> list[float]:
    relative_half_width = estimate.half_width(alpha) / estimate.mean
    factor = math.exp(min(relative_half_width, LARGEST_EXPONENT))
    return [estimate.mean / factor, estimate.mean * factor]


def _wilson(estimate: Estimate, alpha: float, trials: float | None) -> list[float]:
    """Make Wilson's interval, for the sample size at which a proportion would have the estimate's error."""
    mean = estimate.mean
    binomial_variance = max(mean * (1 - mean), 0)

    if estimate.error == 0:
        sample_size = math.inf
    elif binomial_variance > 0:
        sample_size = binomial_variance / estimate.error**2
    else:
        # A mean of exactly 0 or 1 has no binomial variance, yet a strict test can give it an error.
        # Take the variance at the far end of the plain t interval instead.
        reach = estimate.half_width(alpha)
        variance_there = reach * max(1 - reach, 1e-9)
        sample_size = variance_there / estimate.error**2
    if trials is not None:
        sample_size = min(sample_size, trials)

    shrinkage = estimate.critical_value(alpha) ** 2 / sample_size
    divisor = 1 + shrinkage
    centre = mean + shrinkage / 2
    variance = binomial_variance + shrinkage / 4
    half_width = math.sqrt(shrinkage * variance)
    low = (centre - half_width) / divisor
    high = (centre + half_width) / divisor
    return [low, high]
