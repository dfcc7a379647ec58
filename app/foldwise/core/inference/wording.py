"""Plain sentences about scores and comparisons."""

import math

from foldwise.schemas.comparisons import Comparison


def figure(value: float, digits: int = 3) -> str:
    """A few significant digits, without an exponent for everyday sizes."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {figure(p_value, 2)}"


def describe(found: Comparison, *, largest_gap: float = math.inf) -> str:
    pair = f"{found.a} and {found.b}"
    reason = found.reasons.get("statistic")
    if reason and reason.code == "identical_scores":
        return f"No difference seen: {pair} have the same {found.metric} on every fold."
    if reason:
        return f"No verdict on {pair}. {reason.message}"
    assert found.difference is not None and found.p_adjusted is not None
    gap, p_value = figure(abs(found.difference), 2), p_text(found.p_adjusted)
    if found.verdict == "equivalent":
        return f"{pair} are equivalent: their {found.metric} differs by {gap}, within the margin of {found.margin:g}."
    if found.verdict != "inconclusive":
        winner, loser = (found.a, found.b) if found.verdict == "a_better" else (found.b, found.a)
        return f"{winner} beats {loser} by {gap} in {found.metric} ({p_value})."
    sentence = f"{pair} cannot be told apart: their {found.metric} differs by {gap} ({p_value})"
    if found.detectable_difference is None:
        return f"{sentence}."
    if found.detectable_difference >= largest_gap:
        return f"{sentence}, and these folds are too few to show any gap reliably."
    return f"{sentence}, and this table reliably shows only gaps of {figure(found.detectable_difference, 2)} or more."
