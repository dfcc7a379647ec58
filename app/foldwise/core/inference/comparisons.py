"""Compares pairs of models on the same folds: from their scores to a p-value, a verdict and a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.intervals import difference_interval
from foldwise.core.inference.paired_tests import TestResult
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.resolution import RESOLUTION_FIELDS, resolution_of
from foldwise.core.inference.scores import LARGEST_SCORE, incomplete
from foldwise.core.inference.significance import TESTS, withheld
from foldwise.core.inference.standard_errors import ROUNDING, Estimate, is_flat
from foldwise.core.inference.wording import NOTHING_DETECTABLE, describe
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison, Probabilities

# `detectable_difference` is the one that would be found this often.
POWER = 0.8

# The fields of a comparison, by what they need. Each is null, with a reason, when that is missing.
NEED_MARGIN = ("equivalent", "p_equivalent", "p_a_not_worse", "p_b_not_worse")
NEED_ERROR = ("interval", "standard_error", "probabilities", "detectable_difference", *NEED_MARGIN)
NEED_TEST = ("statistic", "p_value", "p_adjusted", *NEED_ERROR)
NEED_SCORES = ("difference", *NEED_TEST, *RESOLUTION_FIELDS)

OVERFLOW = Reason(code="overflow", message="The scores are too large.")
IDENTICAL = Reason(code="identical_scores", message="The two models scored the same on every fold.")
DEGENERATE = Reason(code="degenerate", message="The differences leave no variance to test against.")
NO_MARGIN = Reason(code="no_margin", message="No margin was given, so equivalence has no meaning.")


@dataclass(frozen=True)
class TestOptions:
    """How pairs of models are to be compared."""

    metric: Metric
    resampling: Resampling
    test: str = "corrected_t"
    alpha: float = 0.05
    margin: float | None = None
    """Differences smaller than this do not matter."""
    target: float | None = None
    """The partition margin for which `repeats_needed` is given."""
    family: int = 0
    """How many pairs there were in all, if the ones to test were picked from them by their scores."""

    @property
    def widest_difference(self) -> float:
        return self.metric.range(self.resampling.task).width


def pairs_of(names: Sequence[str], baseline: str | None) -> list[tuple[str, str]]:
    """List all pairs of models, or only the pairs that hold the baseline."""
    return [pair for pair in combinations(names, 2) if baseline is None or baseline in pair]


def holm(p_values: Sequence[float], family: int = 0) -> list[float]:
    """Adjust p-values by Holm's method. If the `family` is larger, the rest of it count as tests that found nothing."""
    smallest_first = np.argsort(p_values, kind="stable")
    tests_left = max(family, len(p_values)) - np.arange(len(p_values))
    scaled = np.asarray(p_values)[smallest_first] * tests_left

    adjusted = np.empty(len(p_values))
    adjusted[smallest_first] = np.maximum.accumulate(scaled)
    return [min(p_value, 1.0) for p_value in adjusted.tolist()]


def compare_all(pairs: Sequence[tuple[FoldScores, FoldScores]], options: TestOptions) -> list[Comparison]:
    """Compare each pair. Holm's method holds the chance of any false win among them to alpha."""
    comparisons = []
    estimates = []
    for a, b in pairs:
        comparison = Comparison(
            a=a.name,
            b=b.name,
            metric=options.metric.name,
            test=options.test,
            alpha=options.alpha,
            margin=options.margin,
        )
        comparisons.append(comparison)
        estimates.append(_measure(comparison, a, b, options))

    tested = [comparison for comparison in comparisons if comparison.p_value is not None]
    p_values = [comparison.p_value for comparison in comparisons if comparison.p_value is not None]
    family = max(len(tested), options.family)
    for comparison, p_adjusted in zip(tested, holm(p_values, family), strict=True):
        comparison.p_adjusted = p_adjusted
        comparison.significant = p_adjusted < options.alpha

    for comparison, estimate in zip(comparisons, estimates, strict=True):
        if estimate is not None:
            _add_detectable_difference(comparison, estimate, options, family)
        _add_verdict(comparison, options.metric)
        comparison.summary = describe(comparison, adjusted=family > 1)
    return comparisons


def run_test(a: FoldScores, b: FoldScores, options: TestOptions, *, scale: float) -> TestResult | None:
    """Run the test. Return None if the differences have no variance, beyond the rounding of scores of this `scale`."""
    if options.resampling.splits > 1 and is_flat(a.scores - b.scores, scale):
        return None
    return TESTS[options.test].run(a, b, options.resampling)


def _measure(comparison: Comparison, a: FoldScores, b: FoldScores, options: TestOptions) -> Estimate | None:
    """Fill in all that does not depend on the other pairs. Return the estimate of the difference, if there is one."""
    reason = _why_not_comparable(a, b, options.metric)
    if reason is not None:
        _leave_null(comparison, NEED_SCORES, reason)
        return None
    _add_difference(comparison, a, b, options)

    reason = withheld(options.test, options.resampling, options.metric, a, b)
    if reason is not None:
        _leave_null(comparison, NEED_TEST, reason)
        return None
    return _add_test(comparison, a, b, options)


def _leave_null(comparison: Comparison, fields: Sequence[str], reason: Reason) -> None:
    comparison.reasons.update(dict.fromkeys(fields, reason))


def _why_not_comparable(a: FoldScores, b: FoldScores, metric: Metric) -> Reason | None:
    for model in (a, b):
        if not model.is_complete:
            return incomplete(model, metric)
    if max(a.scale, b.scale) > LARGEST_SCORE:
        return OVERFLOW
    return None


def _add_difference(comparison: Comparison, a: FoldScores, b: FoldScores, options: TestOptions) -> None:
    """Add the mean difference, and how far it moves between partitions."""
    differences = a.scores - b.scores
    comparison.difference = float(differences.mean())

    scale = max(a.scale, b.scale)
    resolution = resolution_of(
        differences, options.resampling, target=options.target, scale=scale, widest=options.widest_difference
    )
    for field in RESOLUTION_FIELDS:
        setattr(comparison, field, getattr(resolution, field))
    comparison.reasons.update(resolution.reasons)


def _add_test(comparison: Comparison, a: FoldScores, b: FoldScores, options: TestOptions) -> Estimate | None:
    scale = max(a.scale, b.scale)
    result = run_test(a, b, options, scale=scale)
    if result is None:
        largest_difference = np.abs(a.scores - b.scores).max()
        if largest_difference <= ROUNDING * scale:
            comparison.p_value = 1.0
            _leave_null(comparison, ("statistic", *NEED_ERROR), IDENTICAL)
        else:
            _leave_null(comparison, NEED_TEST, DEGENERATE)
        return None

    comparison.statistic = float(result.statistic)
    comparison.p_value = float(result.p_value)
    estimate = result.estimate
    if estimate is None:
        reason = Reason(code="no_standard_error", message=f"The {options.test} test has no interval.")
        _leave_null(comparison, NEED_ERROR, reason)
        return None

    comparison.standard_error = estimate.error
    comparison.interval = difference_interval(estimate, options.metric, options.resampling.task, alpha=options.alpha)
    _add_probabilities(comparison, estimate, options)
    return estimate


def _add_probabilities(comparison: Comparison, estimate: Estimate, options: TestOptions) -> None:
    """Add the chances that either model is better by more than the margin, and the tests against that margin."""
    margin = options.margin or 0.0
    lead_of_a = estimate.signed(options.metric.sign)
    a_better = lead_of_a.above(margin)
    b_better = lead_of_a.below(-margin)

    if margin == 0:
        comparison.probabilities = Probabilities(a_better=a_better, equivalent=None, b_better=b_better)
        _leave_null(comparison, (*NEED_MARGIN, "probabilities.equivalent"), NO_MARGIN)
        return

    within_margin = max(1 - a_better - b_better, 0.0)
    comparison.probabilities = Probabilities(a_better=a_better, equivalent=within_margin, b_better=b_better)
    comparison.p_a_not_worse = b_better
    comparison.p_b_not_worse = a_better
    comparison.p_equivalent = max(a_better, b_better)
    comparison.equivalent = comparison.p_equivalent < options.alpha


def _add_detectable_difference(comparison: Comparison, estimate: Estimate, options: TestOptions, family: int) -> None:
    """Add the smallest true difference that the first step of Holm's method would reliably find."""
    critical_value = estimate.quantile(1 - options.alpha / family / 2)
    detectable = (critical_value + estimate.quantile(POWER)) * estimate.error
    if detectable < options.widest_difference:
        comparison.detectable_difference = detectable
    else:
        comparison.reasons["detectable_difference"] = NOTHING_DETECTABLE


def _add_verdict(comparison: Comparison, metric: Metric) -> None:
    """Change the verdict from `inconclusive`, if the evidence allows."""
    if comparison.equivalent:
        comparison.verdict = "equivalent"
        return
    if not comparison.significant or not comparison.difference:
        return

    assert comparison.statistic is not None
    # Dietterich's t rests on one fold, whose sign can oppose the mean's.
    if comparison.test == "5x2_t" and comparison.statistic * comparison.difference < 0:
        return
    a_leads = comparison.difference * metric.sign > 0
    comparison.verdict = "a_better" if a_leads else "b_better"
