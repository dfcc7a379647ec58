"""Decides whether the challenger may replace the champion. Every rule must hold, and missing evidence never passes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from foldwise_client.digits import Digits, p_text
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Gate, Rule
from foldwise_client.schemas.results import GateResult, ModelResult, RuleResult

Outcome = Literal["holds", "fails", "inconclusive", "not_judged"]


class Ruling(NamedTuple):
    """Whether a rule is shown to hold, shown to fail, or neither."""

    outcome: Outcome
    explanation: str

    @property
    def passed(self) -> bool:
        return self.outcome == "holds"


def judge(
    gate: Gate,
    models: Mapping[str, ModelResult],
    *,
    compare: Callable[[Rule], Comparison],
    by_segment: Callable[[Rule], RuleResult],
) -> GateResult:
    """Apply each rule.

    `compare` compares the champion and the challenger, in either order, as a rule asks. `by_segment` applies a rule
    that names a column.
    """
    results = []
    for rule in gate.rules:
        failed_model = _failed_model(rule, gate, models)
        if failed_model is not None:
            results.append(RuleResult.of(rule, False, f"There is no evidence, because {failed_model} failed."))
        elif rule.segment_column is not None:
            results.append(by_segment(rule))
        else:
            ruling = _apply(rule, models[gate.challenger], compare)
            results.append(RuleResult.of(rule, ruling.passed, ruling.explanation))

    passed = all(result.passed for result in results)
    return GateResult(champion=gate.champion, challenger=gate.challenger, passed=passed, rules=results)


def not_judged(reason: Reason) -> Ruling:
    return Ruling("not_judged", f"There is no evidence. {reason.message}")


def rule_by_comparison(rule: Rule, comparison: Comparison, challenger: str) -> Ruling:
    """Apply `better` or `not_worse`."""
    if rule.require == "better":
        return _is_better(comparison, challenger)
    return _is_not_worse(comparison, challenger)


def is_within_bound(rule: Rule, interval: Sequence[float], challenger: str) -> Ruling:
    """Apply `at_least` or `at_most`, which the whole interval must meet."""
    assert rule.value is not None
    low, high = interval
    if rule.require == "at_least":
        outcome = _outcome(holds=low >= rule.value, fails=high < rule.value)
        bound = f"at or above {rule.value:g}"
    else:
        outcome = _outcome(holds=high <= rule.value, fails=low > rule.value)
        bound = f"at or below {rule.value:g}"

    span = Digits.of([low, high, rule.value]).span([low, high])
    verb = "is" if outcome == "holds" else "is not"
    return Ruling(outcome, f"The {rule.metric} interval of {challenger}, {span}, {verb} wholly {bound}.")


def _failed_model(rule: Rule, gate: Gate, models: Mapping[str, ModelResult]) -> str | None:
    """Name a model that the rule needs and that failed."""
    needed_models = [gate.challenger]
    if rule.value is None and gate.champion:
        needed_models.append(gate.champion)
    return next((name for name in needed_models if models[name].status == "failed"), None)


def _apply(rule: Rule, challenger: ModelResult, compare: Callable[[Rule], Comparison]) -> Ruling:
    if rule.value is None:
        return rule_by_comparison(rule, compare(rule), challenger.name)

    score = challenger.scores[rule.metric]
    if score.interval is None:
        return not_judged(score.reasons["interval"])
    return is_within_bound(rule, score.interval, challenger.name)


def _is_better(comparison: Comparison, challenger: str) -> Ruling:
    if comparison.p_value is None:
        return Ruling("not_judged", comparison.summary)
    winning_verdict = "a_better" if comparison.a == challenger else "b_better"
    outcome = _outcome(holds=comparison.verdict == winning_verdict, fails=comparison.verdict != "inconclusive")
    return Ruling(outcome, comparison.summary)


def _is_not_worse(comparison: Comparison, challenger: str) -> Ruling:
    if comparison.a == challenger:
        champion = comparison.b
        p_value = comparison.p_a_not_worse
    else:
        champion = comparison.a
        p_value = comparison.p_b_not_worse
    if p_value is None:
        return not_judged(comparison.reasons["p_a_not_worse"])

    # The test on the other side of the margin has the rest of the chance as its p-value.
    outcome = _outcome(holds=p_value < comparison.alpha, fails=1 - p_value < comparison.alpha)
    verb = "is shown" if outcome == "holds" else "is not shown"
    claim = f"no more than {comparison.margin:g} worse than {champion} in {comparison.metric}"
    return Ruling(outcome, f"{challenger} {verb} to be {claim} ({p_text(p_value, comparison.alpha)}).")


def _outcome(*, holds: bool, fails: bool) -> Outcome:
    if holds:
        return "holds"
    return "fails" if fails else "inconclusive"
