"""Turns an estimate into the interval that is reported, which never leaves the range of its metric."""

import math

from foldwise.core.inference.estimate import Estimate
from foldwise.core.scoring.metric import Metric
from foldwise.core.tasks.task import Task

# The exponential of anything much larger overflows.
LARGEST_EXPONENT = 700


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

    low, high = score_interval(estimate, metric, task, alpha=alpha) or (estimate.mean, estimate.mean)
    skewed_low, skewed_high = estimate.interval(alpha)
    if estimate.skewness <= 0:
        low = min(low, skewed_low)
    if estimate.skewness >= 0:
        high = max(high, skewed_high)
    return metric.range(task).clip([low, high])


def difference_interval(estimate: Estimate, metric: Metric, task: Task, *, alpha: float) -> list[float]:
    """Make the interval of one score less another, such as two models' or a feature's importance."""
    possible = metric.range(task).differences
    return possible.clip(estimate.interval(alpha))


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
        # A perfect mean can have an error, from the halves. The size is then the one that reaches as far.
        reach = estimate.half_width(alpha)
        sample_size = reach * max(1 - reach, 1e-9) / estimate.error**2
    if trials is not None:
        sample_size = min(sample_size, trials)

    shrinkage = estimate.quantile(1 - alpha / 2) ** 2 / sample_size
    centre = mean + shrinkage / 2
    half_width = math.sqrt(shrinkage * binomial_variance + shrinkage**2 / 4)
    return [(centre - half_width) / (1 + shrinkage), (centre + half_width) / (1 + shrinkage)]
