"""Lays out one model's importances for the report."""

from collections.abc import Sequence

from foldwise.core.results.analyses.analysis import Section
from foldwise_client.digits import Digits
from foldwise_client.errors import in_words, quoted
from foldwise_client.schemas.analyses import FeatureImportance, ImportanceResult

TITLE = "Which columns matter"
# This many columns are listed, and beyond them only those that are shown to matter.
USUALLY_LISTED = 25
MOST_LISTED = 100


def importance_section(answer: ImportanceResult, leaders: Sequence[str]) -> Section:
    """Show the first of `leaders` that was measured."""
    features_of = {model.model: model.features for model in answer.models}
    name = next((name for name in [*leaders, *features_of] if name in features_of), None)
    if name is None:
        return Section(TITLE, "No model that uses the columns was scored on every fold.")

    features = features_of[name]
    further = [feature for feature in features[USUALLY_LISTED:] if _is_shown_to_matter(feature)]
    listed = [*features[:USUALLY_LISTED], *further][:MOST_LISTED]

    digits = Digits.of_largest(feature.importance for feature in listed)
    rows = []
    for feature in listed:
        mark = "yes" if _is_shown_to_matter(feature) else ""
        rows.append((feature.feature, mark, digits(feature.importance), digits.span(feature.interval)))

    how = "shuffled" if answer.method == "permutation" else "dropped and the model fitted again"
    note = (
        f"How much worse {name}'s {answer.metric} is on held-out rows when a column is {how}. "
        "A column is shown to matter if its whole interval is above zero. Among many columns, a few can do so by luck."
    )
    if len(listed) < len(features):
        note += f" These are {len(listed)} of the {len(features):,} columns. The result's JSON has them all."

    header = ["Column", "Shown to matter", "Importance", "Interval"]
    return Section(TITLE, note, header=header, rows=rows, answers=[_in_a_sentence(name, features)])


def _is_shown_to_matter(feature: FeatureImportance) -> bool:
    return feature.interval is not None and feature.interval[0] > 0


def _in_a_sentence(model: str, features: Sequence[FeatureImportance]) -> str:
    if all(feature.interval is None for feature in features):
        return f"The importances of {model} have no intervals. {features[0].reasons['interval'].message}"

    names = [quoted(feature.feature) for feature in features if _is_shown_to_matter(feature)]
    if not names:
        return f"No one column is shown to matter to {model}."
    return f"{model} is shown to rely on {in_words(names)}."
