"""From two models' scores on the same folds to a verdict and a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.resolution import FIELDS, resolution_of
from foldwise.core.inference.scores import LARGEST, incomplete
from foldwise.core.inference.significance import TESTS, withheld
from foldwise.core.inference.standard_errors import Estimate, is_flat
from foldwise.core.inference.wording import describe
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison, Probabilities

POWER = 0.8
MARGINAL = ("equivalent", "p_equivalent", "p_a_not_worse", "p_b_not_worse")
FROM_ERROR = ("interval", "standard_error", "probabilities", "detectable_difference", *MARGINAL)
TESTED = ("statistic", "p_value", "p_adjusted", *FROM_ERROR)


@dataclass(frozen=True)
class TestOptions:
    metric: Metric
    resampling: Resampling
    test: str = "corrected_t"
    alpha: float = 0.05
    margin: float | None = None
    target: float | None = None
    """The partition margin for which `repeats_needed` is given."""
    family: int = 0
    """How many pairs there were, where the ones to test were picked from them by their scores."""


def pairs_of(names: Sequence[str], baseline: str | None) -> list[tuple[str, str]]:
    return [pair for pair in combinations(names, 2) if baseline is None or baseline in pair]


def holm(p_values: Sequence[float], family: int = 0) -> list[float]:
    """Adjusts the p-values. The rest of a larger `family` count as tests that found nothing."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(
        np.asarray(p_values)[order] * (max(family, len(order)) - np.arange(len(order)))
    )
    return [min(value, 1.0) for value in adjusted.tolist()]


def compare_all(pairs: Sequence[tuple[FoldScores, FoldScores]], options: TestOptions) -> list[Comparison]:
    """Tests each pair. Holm's method holds the chance of any false win among them to alpha."""
    measured = [_measure(a, b, options) for a, b in pairs]
    tested = [comparison for comparison, _ in measured if comparison.p_value is not None]
    family = max(len(tested), options.family)
    for comparison, adjusted in zip(tested, holm([one.p_value or 0.0 for one in tested], family), strict=True):
        comparison.p_adjusted, comparison.significant = adjusted, adjusted < options.alpha
    for comparison, estimate in measured:
        if estimate:
            reach = estimate.quantile(1 - options.alpha / family / 2) + estimate.quantile(POWER)
            comparison.detectable_difference = reach * estimate.error
        _decide(comparison, options.metric, adjusted=family > 1)
    return [comparison for comparison, _ in measured]


def _measure(a: FoldScores, b: FoldScores, options: TestOptions) -> tuple[Comparison, Estimate | None]:
    metric, resampling, test = options.metric, options.resampling, TESTS[options.test]
    found = Comparison(
        a=a.name, b=b.name, metric=metric.name, test=test.name, alpha=options.alpha, margin=options.margin
    )

    def without(fields: Sequence[str], reason: Reason) -> tuple[Comparison, None]:
        found.reasons |= dict.fromkeys(fields, reason)
        return found, None

    if partial := next((one for one in (a, b) if np.isnan(one.scores).any()), None):
        return without(("difference", *TESTED, *FIELDS), incomplete(partial, metric))
    scale = float(max(np.abs(a.scores).max(), np.abs(b.scores).max()))
    if scale > LARGEST:
        return without(("difference", *TESTED, *FIELDS), Reason(code="overflow", message="The scores are too large."))

    differences = a.scores - b.scores
    found.difference = float(differences.mean())
    for name, value in resolution_of(differences, resampling, target=options.target, scale=scale, widest=metric.width):
        setattr(found, name, value)
    if reason := withheld(test.name, resampling, metric, a, b):
        return without(TESTED, reason)

    flat = resampling.splits > 1 and is_flat(differences, scale)
    outcome = None if flat else test.run(a, b, resampling)
    if outcome is None and np.abs(differences).max() <= 1e-12 * scale:
        found.p_value = 1.0
        same = Reason(code="identical_scores", message="The two models scored the same on every fold.")
        return without(("statistic", *FROM_ERROR), same)
    if outcome is None:
        return without(TESTED, Reason(code="degenerate", message="The differences leave no variance to test against."))

    found.statistic, found.p_value = float(outcome.statistic), float(outcome.p_value)
    if outcome.estimate is None:
        return without(FROM_ERROR, Reason(code="no_standard_error", message=f"The {test.name} test has no interval."))
    _add_error(found, outcome.estimate, options)
    return found, outcome.estimate


def _add_error(found: Comparison, estimate: Estimate, options: TestOptions) -> None:
    found.interval, found.standard_error = estimate.interval(options.alpha), estimate.error
    lead, margin = estimate.signed(options.metric.sign), options.margin or 0.0
    ahead, behind = lead.above(margin), lead.below(-margin)
    inside = max(1 - ahead - behind, 0.0) if margin else None
    found.probabilities = Probabilities(a_better=ahead, equivalent=inside, b_better=behind)
    if margin:
        found.p_a_not_worse, found.p_b_not_worse, found.p_equivalent = behind, ahead, max(ahead, behind)
        found.equivalent = found.p_equivalent < options.alpha
    else:
        no_margin = Reason(code="no_margin", message="No margin was given, so equivalence has no meaning.")
        found.reasons |= dict.fromkeys((*MARGINAL, "probabilities.equivalent"), no_margin)


def _decide(found: Comparison, metric: Metric, *, adjusted: bool) -> None:
    # Dietterich's t rests on one fold, whose sign can oppose the mean's.
    opposed = found.test == "5x2_t" and (found.statistic or 0) * (found.difference or 0) < 0
    if found.equivalent:
        found.verdict = "equivalent"
    elif found.significant and found.difference and not opposed:
        found.verdict = "a_better" if found.difference * metric.sign > 0 else "b_better"
    found.summary = describe(found, widest=metric.width, adjusted=adjusted)
