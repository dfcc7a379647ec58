"""Decides whether the challenger may replace the champion. Every rule must hold, and missing evidence never passes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from foldwise_client.digits import Digits, p_text
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Gate, Rule
from foldwise_client.schemas.results import GateResult, ModelResult, RuleResult, Score


class Ruling(NamedTuple):
    passed: bool
    explanation: str


def judge(gate: Gate, models: Mapping[str, ModelResult], compare: Callable[[Rule], Comparison]) -> GateResult:
    """Apply each rule. `compare` compares the champion and the challenger, in either order, as a rule asks."""
    results = []
    for rule in gate.rules:
        ruling = _apply(rule, gate, models, compare)
        results.append(RuleResult.of(rule, ruling.passed, ruling.explanation))

    passed = all(result.passed for result in results)
    return GateResult(champion=gate.champion, challenger=gate.challenger, passed=passed, rules=results)


def _apply(rule: Rule, gate: Gate, models: Mapping[str, ModelResult], compare: Callable[[Rule], Comparison]) -> Ruling:
    needed_models = [gate.challenger]
    if rule.require in ("better", "not_worse") and gate.champion:
        needed_models.append(gate.champion)
    for name in needed_models:
        if models[name].status == "failed":
            return Ruling(False, f"There is no evidence, because {name} failed.")

    if rule.require == "better":
        return _is_better(compare(rule), gate.challenger)
    if rule.require == "not_worse":
        return _is_not_worse(compare(rule), gate.challenger)
    score = models[gate.challenger].scores[rule.metric]
    return _is_within_bound(rule, score, gate.challenger)


def _is_better(comparison: Comparison, challenger: str) -> Ruling:
    winning_verdict = "a_better" if comparison.a == challenger else "b_better"
    return Ruling(comparison.verdict == winning_verdict, comparison.summary)


def _is_not_worse(comparison: Comparison, challenger: str) -> Ruling:
    if comparison.a == challenger:
        champion = comparison.b
        p_value = comparison.p_a_not_worse
    else:
        champion = comparison.a
        p_value = comparison.p_b_not_worse
    if p_value is None:
        return Ruling(False, f"There is no evidence. {comparison.reasons['p_a_not_worse'].message}")

    passed = p_value < comparison.alpha
    verb = "is shown" if passed else "is not shown"
    claim = f"no more than {comparison.margin:g} worse than {champion} in {comparison.metric}"
    return Ruling(passed, f"{challenger} {verb} to be {claim} ({p_text(p_value, comparison.alpha)}).")


def _is_within_bound(rule: Rule, score: Score, challenger: str) -> Ruling:
    """Apply `at_least` or `at_most`, which the whole interval must meet."""
    assert rule.value is not None
    if score.interval is None:
        return Ruling(False, f"There is no evidence. {score.reasons['interval'].message}")

    low, high = score.interval
    if rule.require == "at_least":
        passed = low >= rule.value
        bound = f"at or above {rule.value:g}"
    else:
        passed = high <= rule.value
        bound = f"at or below {rule.value:g}"

    interval = Digits.of([low, high, rule.value]).span(score.interval)
    verb = "is" if passed else "is not"
    return Ruling(passed, f"The {rule.metric} interval of {challenger}, {interval}, {verb} wholly {bound}.")
