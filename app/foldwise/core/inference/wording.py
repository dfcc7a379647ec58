"""Says the outcome of a comparison in one plain sentence."""

from foldwise_client.digits import figure, p_text
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison

NOTHING_DETECTABLE = Reason(code="too_few_folds", message="These folds are too few to show any difference reliably.")


def describe(comparison: Comparison, *, adjusted: bool = False, units: str | None = None) -> str:
    """Write the comparison's `summary`.

    `adjusted` says that its p-value allows for other comparisons. `units` is "rows" or "groups" if the models were
    compared on one test set.
    """
    sentence = _outcome(comparison, adjusted, units)
    if comparison.rows_compared:
        sentence += f" This compares the {comparison.rows_compared:,} items that both have."
    return sentence


def _outcome(comparison: Comparison, adjusted: bool, units: str | None) -> str:
    pair = f"{comparison.a} and {comparison.b}"
    metric = comparison.metric

    why_untested = comparison.reasons.get("statistic")
    if why_untested is not None:
        if why_untested.code != "identical_scores":
            return f"No verdict on {pair}. {why_untested.message}"
        where = "every fold" if units is None else f"these {units}"
        return f"No difference seen: {pair} have the same {metric} on {where}."

    assert comparison.difference is not None
    if comparison.verdict == "equivalent":
        assert comparison.margin is not None
        size = figure(abs(comparison.difference), 2, beside=[comparison.margin])
        return f"{pair} are equivalent: their {metric} differs by {size}, within the margin of {comparison.margin:g}."

    assert comparison.p_adjusted is not None
    size = figure(abs(comparison.difference), 2)
    p_value = p_text(comparison.p_adjusted, comparison.alpha)
    if adjusted:
        p_value = f"adjusted {p_value}"

    if comparison.verdict == "a_better":
        return f"{comparison.a} beats {comparison.b} by {size} in {metric} ({p_value})."
    if comparison.verdict == "b_better":
        return f"{comparison.b} beats {comparison.a} by {size} in {metric} ({p_value})."

    undecided = f"{pair} cannot be told apart: their {metric} differs by {size} ({p_value})"
    return f"{undecided}{_power_clause(comparison, units)}.{_size_sentence(comparison, units)}"


def _power_clause(comparison: Comparison, units: str | None) -> str:
    """Say how large a difference could have been shown, where the test can tell."""
    if comparison.detectable_difference is not None:
        smallest = figure(comparison.detectable_difference, 2)
        return f", and this table reliably shows only differences of {smallest} or more"
    if comparison.interval is not None:
        return f", and these {units or 'folds'} are too few to show any difference reliably"
    return ""


def _size_sentence(comparison: Comparison, units: str | None) -> str:
    """Say how large a test set would settle the question."""
    if comparison.rows_needed is None:
        return ""
    # It rests on a noisy estimate, so more digits would mislead.
    rounded = int(float(f"{comparison.rows_needed:.2g}"))
    goal = f"a difference of {comparison.margin:g}" if comparison.margin else "a difference of this size"
    return f" It would take about {rounded:,} test {units} to show {goal}."
