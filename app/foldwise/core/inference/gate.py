"""May the challenger replace the champion? Every rule must hold, and missing evidence never passes."""

from collections.abc import Callable, Mapping

from foldwise_client.digits import Digits, p_text
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Gate, Rule
from foldwise_client.schemas.results import GateResult, ModelResult, RuleResult, Score


def judge(gate: Gate, models: Mapping[str, ModelResult], compare: Callable[[Rule], Comparison]) -> GateResult:
    """Applies each rule. `compare` compares champion and challenger, in either order, as a rule asks."""
    rules = []
    for rule in gate.rules:
        paired = rule.require in ("better", "not_worse")
        needed = [gate.challenger, gate.champion] if paired and gate.champion else [gate.challenger]
        if failed := next((name for name in needed if models[name].status == "failed"), None):
            outcome = False, f"There is no evidence, because {failed} failed."
        elif rule.require == "better":
            outcome = _better(compare(rule), gate.challenger)
        elif rule.require == "not_worse":
            outcome = _not_worse(compare(rule), gate.challenger)
        else:
            outcome = _bounded(rule, models[gate.challenger].scores[rule.metric], gate.challenger)
        rules.append(RuleResult.of(rule, *outcome))
    passed = all(rule.passed for rule in rules)
    return GateResult(champion=gate.champion, challenger=gate.challenger, passed=passed, rules=rules)


def _better(found: Comparison, challenger: str) -> tuple[bool, str]:
    return found.verdict == ("a_better" if found.a == challenger else "b_better"), found.summary


def _not_worse(found: Comparison, challenger: str) -> tuple[bool, str]:
    p_value, champion = (found.p_a_not_worse, found.b) if found.a == challenger else (found.p_b_not_worse, found.a)
    if p_value is None:
        return False, f"There is no evidence. {found.reasons['p_a_not_worse'].message}"
    passed = p_value < found.alpha
    claim = f"no more than {found.margin:g} worse than {champion} in {found.metric}"
    return passed, f"{challenger} is {'' if passed else 'not '}shown to be {claim} ({p_text(p_value, found.alpha)})."


def _bounded(rule: Rule, score: Score, challenger: str) -> tuple[bool, str]:
    assert rule.value is not None
    if score.interval is None:
        return False, f"There is no evidence. {score.reasons['interval'].message}"
    low, high = score.interval
    passed, side = (low >= rule.value, "above") if rule.require == "at_least" else (high <= rule.value, "below")
    span = f"The {rule.metric} interval of {challenger}, {Digits.of([low, high, rule.value]).span(score.interval)},"
    return passed, f"{span} is {'' if passed else 'not '}wholly at or {side} {rule.value:g}."
