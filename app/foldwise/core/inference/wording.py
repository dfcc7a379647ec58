"""Plain sentences about scores and comparisons."""

import math

from foldwise_client.digits import figure, p_text
from foldwise_client.schemas.comparisons import Comparison


def describe(found: Comparison, *, widest: float = math.inf, adjusted: bool = False) -> str:
    pair = f"{found.a} and {found.b}"
    reason = found.reasons.get("statistic")
    if reason and reason.code == "identical_scores":
        return f"No difference seen: {pair} have the same {found.metric} on every fold."
    if reason:
        return f"No verdict on {pair}. {reason.message}"
    assert found.difference is not None and found.p_adjusted is not None
    size, p_value = (
        figure(abs(found.difference), 2, beside=[found.margin] if found.equivalent and found.margin else []),
        "adjusted " * adjusted + p_text(found.p_adjusted, found.alpha),
    )
    if found.verdict == "equivalent":
        return f"{pair} are equivalent: their {found.metric} differs by {size}, within the margin of {found.margin:g}."
    if found.verdict != "inconclusive":
        winner, loser = (found.a, found.b) if found.verdict == "a_better" else (found.b, found.a)
        return f"{winner} beats {loser} by {size} in {found.metric} ({p_value})."
    sentence = f"{pair} cannot be told apart: their {found.metric} differs by {size} ({p_value})"
    if found.detectable_difference is None:
        return f"{sentence}."
    if found.detectable_difference >= widest:
        return f"{sentence}, and these folds are too few to show any difference reliably."
    smallest = figure(found.detectable_difference, 2)
    return f"{sentence}, and this table reliably shows only differences of {smallest} or more."
