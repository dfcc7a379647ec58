"""Estimates a score, or the difference between two models' scores, from the rows of one test set.

The models are taken as they are, so this leaves out how training varies. The error comes from each row's influence
on the score, summed by group. For AUC that is DeLong's error, and for a mean it is the cluster-robust one. A metric
without influence values is bootstrapped. docs/methods.md gives the formulas.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.estimate import NO_STEPS, Estimate, Steps
from foldwise.core.inference.intervals import row_interval
from foldwise.core.inference.moments import error_and_skewness
from foldwise.core.inference.row_sample import RowSample, Units, on_shared_rows
from foldwise.core.inference.small_counts import rows_per_group, steps_of_difference
from foldwise.core.inference.standard_errors import ROUNDING
from foldwise_client.schemas.common import Reason

# Just under two, since the effective number of two equal units is two only up to rounding.
FEWEST_UNITS = 1.999
MOST_UNDEFINED_RESAMPLES = 0.05
# The level at which two divisions of the rows are compared. It is fixed, so that one estimate serves every alpha.
USUAL_ALPHA = 0.05
# How much `_skewness_of_rare_outcome` allows for groups. Both were chosen by simulation. They multiply the
# skewness by up to 2.7 at an accuracy of 99%, and by up to 1.3 at 90%.
EXTRA_SKEWNESS = 2
RARITY_POWER = 8
# That of a sum that one term decides.
LARGEST_SKEWNESS = 1

UNDEFINED = Reason(code="undefined", message="The metric is undefined on these rows.")
ONE_ROW_DECIDES = Reason(code="one_row_decides", message="This metric is one row's value, so it has no standard error.")
TOO_FEW_GROUPS = Reason(code="too_few_groups", message="An interval needs two or more test groups of similar weight.")
TOO_FEW_ROWS = Reason(
    code="too_few_rows",
    message="An interval needs two or more test rows of similar weight, and for a ranking two of each class.",
)
UNDEFINED_RESAMPLES = Reason(code="too_few_rows", message="The metric is undefined on many resamples of the rows.")
OVERFLOW = Reason(code="overflow", message="The rows' shares of the score cannot be computed.")
NO_VARIANCE = Reason(code="no_variance", message="The rows agree exactly, so there is no error to go by.")


def score_estimate(sample: RowSample) -> Estimate | Reason:
    """Estimate one model's score on new rows, or say why that cannot be done."""
    sample = sample.own
    reason = why_no_estimate(sample)
    if reason is not None:
        return reason
    estimate = _estimate(sample.score, [sample], sample.steps)
    expected_skewness = _skewness_of_rare_outcome(sample, estimate.error)
    stronger_skewness = max(estimate.skewness, expected_skewness, key=abs)
    return replace(estimate, skewness=stronger_skewness)


def difference_estimate(a: RowSample, b: RowSample) -> Estimate | Reason:
    """Estimate one model's score less another's, from the rows that both predicted."""
    a, b = on_shared_rows(a, b)
    reason = why_no_estimate(a) or why_no_estimate(b)
    if reason is not None:
        return reason
    return _estimate(a.score - b.score, [a, b], steps_of_difference(a.metric, a.steps, b.steps))


def sample_interval(sample: RowSample, *, alpha: float) -> list[float] | Reason:
    """Make the interval of one model's score, or say why there is none."""
    estimate = score_estimate(sample)
    if isinstance(estimate, Reason):
        return estimate
    interval = row_interval(estimate, sample.metric, sample.predicted.task, alpha=alpha)
    if interval is None:
        return NO_VARIANCE
    return interval if np.isfinite(interval).all() else OVERFLOW


def why_no_estimate(sample: RowSample) -> Reason | None:
    """Say why the rows that a model predicted can give no standard error. Return None if they can."""
    sample = sample.own
    if math.isnan(sample.score):
        return UNDEFINED
    if sample.metric.is_extreme:
        return ONE_ROW_DECIDES
    if sample.limiting_rows < FEWEST_UNITS:
        return TOO_FEW_ROWS
    if sample.divisions[0].effective_count < FEWEST_UNITS:
        return TOO_FEW_GROUPS

    if sample.influences is not None:
        return None if np.isfinite(sample.influences).all() else OVERFLOW
    for scores in sample.resampled_scores:
        if np.isnan(scores).mean() > MOST_UNDEFINED_RESAMPLES:
            return UNDEFINED_RESAMPLES
    return None


def _estimate(mean: float, samples: Sequence[RowSample], steps: Steps) -> Estimate:
    """Estimate from one sample, or from the first of two less the second. The most cautious division decides."""
    first = samples[0]
    rounding = ROUNDING * max(abs(sample.score) for sample in samples)

    estimates = []
    for position, units in enumerate(first.divisions):
        if units.effective_count < FEWEST_UNITS:
            continue
        error, skewness = error_and_skewness(_contributions(samples, position))
        freedom = min(units.effective_count, first.limiting_rows) - 1
        if error <= rounding:
            estimates.append(Estimate(mean, 0.0, freedom))
        else:
            estimates.append(Estimate(mean, error, freedom, skewness))

    widest = max(estimates, key=lambda estimate: estimate.half_width(USUAL_ALPHA))
    if steps == NO_STEPS:
        return widest
    # A step is what one row of an unseen kind would do to the score. With groups, such rows come several at a time.
    # One model that errs on single rows is enough to show that groups do not go wrong as a whole.
    rows_per_surprise = min(_rows_per_surprise(sample) for sample in samples)
    return replace(widest, steps=steps.times(rows_per_surprise))


def _contributions(samples: Sequence[RowSample], division: int) -> Floats:
    """Give independent terms whose sum varies as the estimate does."""
    units = samples[0].divisions[division]
    influences = _row_influences(samples)
    if influences is not None:
        return _by_unit(influences, units)

    scores = samples[0].resampled_scores[division]
    if len(samples) == 2:
        scores = scores - samples[1].resampled_scores[division]
    scores = scores[~np.isnan(scores)]
    # Resampling n units gives a variance that is too small by (n - 1) / n.
    correction = units.effective_count / (units.effective_count - 1)
    deviations: Floats = scores - scores.mean()
    return deviations * math.sqrt(correction / len(scores))


def _row_influences(samples: Sequence[RowSample]) -> Floats | None:
    first = samples[0].influences
    last = samples[-1].influences
    if first is None or last is None:
        return None
    return first if len(samples) == 1 else first - last


def _by_unit(influences: Floats, units: Units) -> Floats:
    """Sum the influences in each unit. A large unit pulls the score toward itself, which Bell and McCaffrey undo."""
    shrinkage: Floats = np.sqrt(1 - units.shares)
    return units.sum(influences) / shrinkage


def _rows_per_surprise(sample: RowSample) -> float:
    """Judge how many rows of an unseen kind would come together, from how far the rows of a group agree."""
    if sample.group is None or sample.influences is None:
        return 1.0

    groups = sample.divisions[0]
    whole_group = rows_per_group(sample.limiting_rows, groups.effective_count)
    design_effect = _design_effect(sample)
    if design_effect is None:
        # Where nothing varies, the rows of a group may all be one observation.
        return whole_group
    return min(design_effect, whole_group)


def _design_effect(sample: RowSample) -> float | None:
    """Give the factor by which groups raise the variance, which is at least one. Return None if no row varies."""
    assert sample.influences is not None
    error_if_independent, _ = error_and_skewness(sample.influences)
    if error_if_independent <= ROUNDING:
        return None

    error, _ = error_and_skewness(_by_unit(sample.influences, sample.divisions[0]))
    return max(error / error_if_independent, 1.0) ** 2


def _skewness_of_rare_outcome(sample: RowSample, error: float) -> float:
    """Give the skewness to expect of a share near 0 or 1, such as an accuracy of 98%, if groups differ in it.

    A few groups then hold most of the rare outcomes. A sample that lacks those groups shows no skew of its own.
    """
    share = sample.score
    if sample.group is None or sample.influences is None:
        return 0.0
    if not (sample.metric.is_proportion(sample.predicted.task) and 0 < share < 1):
        return 0.0

    # This is positive for a share near 0, whose long tail points up.
    lopsidedness = 1 - 2 * share
    skewness_of_binomial = error * lopsidedness / (share * (1 - share))

    design_effect = _design_effect(sample) or 1
    share_from_groups = 1 - 1 / design_effect
    rarity = abs(lopsidedness) ** RARITY_POWER
    skewness = skewness_of_binomial * (1 + EXTRA_SKEWNESS * share_from_groups * rarity)
    return float(np.clip(skewness, -LARGEST_SKEWNESS, LARGEST_SKEWNESS))
