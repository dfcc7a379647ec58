"""Compares pairs of models on the same folds: from their scores to a p-value, a verdict and a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foldwise.core.inference.estimate import Estimate
from foldwise.core.inference.fold_scores import FoldScores, paired
from foldwise.core.inference.intervals import difference_interval
from foldwise.core.inference.paired_tests import TestResult
from foldwise.core.inference.power import detectable_difference, units_needed
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.resolution import RESOLUTION_FIELDS, resolution_of
from foldwise.core.inference.scores import LARGEST_SCORE, incomplete
from foldwise.core.inference.significance import TESTS, withheld
from foldwise.core.inference.standard_errors import ROUNDING, is_flat
from foldwise.core.inference.wording import NOTHING_DETECTABLE, describe
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison, Probabilities

# The fields of a comparison, by what they need. Each is null, with a reason, when that is missing.
NEED_MARGIN = ("equivalent", "p_equivalent", "p_a_not_worse", "p_b_not_worse")
NEED_ERROR = ("interval", "standard_error", "probabilities", "detectable_difference", "rows_needed", *NEED_MARGIN)
NEED_TEST = ("statistic", "p_value", "p_adjusted", *NEED_ERROR)
NEED_SCORES = ("difference", *NEED_TEST, *RESOLUTION_FIELDS)

OVERFLOW = Reason(code="overflow", message="The scores are too large.")
IDENTICAL = Reason(code="identical_scores", message="The two models scored the same throughout.")
DEGENERATE = Reason(code="degenerate", message="The differences leave no variance to test against.")
NO_MARGIN = Reason(code="no_margin", message="No margin was given, so equivalence has no meaning.")
NO_SHARED_ROWS = Reason(code="no_shared_rows", message="No test row was predicted by both models.")
NO_VARIANCE = Reason(code="no_variance", message="The difference between the models is the same on every row.")
NOT_ONE_TEST_SET = Reason(code="not_applicable", message="Only paired_rows can say how large a test set is needed.")
NOTHING_TO_SHOW = Reason(
    code="no_difference",
    message="No test set could show so small a difference. Set compare.margin.",
)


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

    @property
    def units(self) -> str | None:
        """What `rows_needed` counts, if the test gives it."""
        if not TESTS[self.test].uses_sample:
            return None
        if self.resampling.groups is not None:
            return "groups"
        return "rows" if self.resampling.scheme.trains else "items"


@dataclass(frozen=True)
class MeasuredPair:
    """A comparison in the making, with what is needed to finish it."""

    comparison: Comparison
    estimate: Estimate | None = None
    units: int | None = None
    """The number of rows or groups that were compared, if the test is of one test set."""


def pairs_of(names: Sequence[str], baseline: str | None) -> list[tuple[str, str]]:
    """List all pairs of models, or only the pairs that hold the baseline."""
    pairs = list(combinations(names, 2))
    if baseline is None:
        return pairs
    return [pair for pair in pairs if baseline in pair]


def holm(p_values: Sequence[float], family: int = 0) -> list[float]:
    """Adjust p-values by Holm's method. If the `family` is larger, the rest of it count as tests that found nothing."""
    smallest_first = np.argsort(p_values, kind="stable")
    count = len(p_values)
    tests_left = max(family, count) - np.arange(count)
    scaled = np.asarray(p_values)[smallest_first] * tests_left

    adjusted = np.empty(count)
    adjusted[smallest_first] = np.maximum.accumulate(scaled)
    return [min(p_value, 1.0) for p_value in adjusted.tolist()]


def compare_all(pairs: Sequence[tuple[FoldScores, FoldScores]], options: TestOptions) -> list[Comparison]:
    """Compare each pair. Holm's method holds the chance of any false win among them to alpha."""
    measured = [_measure(a, b, options) for a, b in pairs]
    comparisons = [pair.comparison for pair in measured]
    family = _adjust_p_values(comparisons, options)

    for pair in measured:
        comparison = pair.comparison
        if pair.estimate is not None:
            # The first step of Holm's method is the strictest, so power is judged by it.
            alpha = options.alpha / family
            _add_detectable_difference(comparison, pair.estimate, options, alpha)
            _add_rows_needed(comparison, pair.estimate, pair.units, alpha)
        _add_verdict(comparison, options.metric)
        comparison.summary = describe(comparison, adjusted=family > 1, units=options.units)
    return comparisons


def run_test(a: FoldScores, b: FoldScores, options: TestOptions, *, scale: float) -> TestResult | None:
    """Run the test. Return None if the differences have no variance, beyond the rounding of scores of this `scale`."""
    if options.resampling.splits > 1 and is_flat(a.scores - b.scores, scale):
        return None
    return TESTS[options.test].run(a, b, options.resampling)


def _measure(a: FoldScores, b: FoldScores, options: TestOptions) -> MeasuredPair:
    """Make the comparison, with all that does not depend on the other pairs."""
    comparison = Comparison(
        a=a.name, b=b.name, metric=options.metric.name, test=options.test, alpha=options.alpha, margin=options.margin
    )
    if a.lacks_rows or b.lacks_rows:
        a, b = paired(a, b)
        assert a.sample is not None
        comparison.rows_compared = a.sample.size

    reason = NO_SHARED_ROWS if comparison.rows_compared == 0 else _why_not_comparable(a, b, options.metric)
    if reason is not None:
        _leave_null(comparison, NEED_SCORES, reason)
        return MeasuredPair(comparison)
    _add_difference(comparison, a, b, options)

    reason = withheld(options.test, options.resampling, options.metric, a, b)
    if reason is not None:
        _leave_null(comparison, NEED_TEST, reason)
        return MeasuredPair(comparison)

    estimate = _add_test(comparison, a, b, options)
    if a.sample is None or not TESTS[options.test].uses_sample:
        return MeasuredPair(comparison, estimate)
    return MeasuredPair(comparison, estimate, units=a.sample.divisions[0].count)


def _adjust_p_values(comparisons: Sequence[Comparison], options: TestOptions) -> int:
    """Add each comparison's adjusted p-value. Return the number of tests that were allowed for."""
    tested = []
    p_values = []
    for comparison in comparisons:
        if comparison.p_value is not None:
            tested.append(comparison)
            p_values.append(comparison.p_value)

    family = max(len(tested), options.family)
    for comparison, p_adjusted in zip(tested, holm(p_values, family), strict=True):
        comparison.p_adjusted = p_adjusted
        comparison.significant = p_adjusted < options.alpha
    return family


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

    if estimate.error > 0:
        comparison.standard_error = estimate.error
    else:
        comparison.reasons["standard_error"] = NO_VARIANCE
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
    # The chance that one model is better by the margin is also the one-sided p-value that the other is not worse.
    comparison.p_a_not_worse = b_better
    comparison.p_b_not_worse = a_better
    comparison.p_equivalent = max(a_better, b_better)
    comparison.equivalent = comparison.p_equivalent < options.alpha


def _add_detectable_difference(comparison: Comparison, estimate: Estimate, options: TestOptions, alpha: float) -> None:
    detectable = detectable_difference(estimate, alpha)
    if detectable < options.widest_difference:
        comparison.detectable_difference = detectable
    elif options.units is None:
        comparison.reasons["detectable_difference"] = NOTHING_DETECTABLE
    else:
        message = f"These {options.units} are too few to show any difference reliably."
        comparison.reasons["detectable_difference"] = Reason(code="too_few_rows", message=message)


def _add_rows_needed(comparison: Comparison, estimate: Estimate, units: int | None, alpha: float) -> None:
    """Add the size of the test set that would reliably show the margin, or else the observed difference."""
    if units is None:
        comparison.reasons["rows_needed"] = NOT_ONE_TEST_SET
        return

    difference = comparison.margin or abs(estimate.mean)
    comparison.rows_needed = units_needed(estimate, units, difference, alpha)
    if comparison.rows_needed is None:
        comparison.reasons["rows_needed"] = NOTHING_TO_SHOW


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
