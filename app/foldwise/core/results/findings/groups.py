"""Warns of columns that identify a row, or a group of rows that the folds ignore."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.changes import as_sentence, dropping_features, without_features
from foldwise.core.results.advice.folds import with_groups
from foldwise.core.results.findings.association import correlation, variance_explained
from foldwise.core.results.findings.names import names_a_group, names_an_id
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column

FEWEST_ROWS = 20
FEWEST_GROUPS = 8
# The share of the target's variance that the groups must explain. A column that is named like a group needs less.
GROUP_EFFECT = 0.3
NAMED_GROUP_EFFECT = 0.05
MANY_GROUPS = 30
MANY_NAMED_GROUPS = 20
# The part of an identifier that may name its subject: before its first or last mark, its first number, or its end.
ID_PARTS = (r"^[^-_./: ]+", r"^.+[-_./: ]", r"^\D*\d+", r"[^-_./: ]+$")
MOST_IDS = 200_000

identifier_column = finding_kind(
    "identifier_column", "warning", "A feature is different in nearly every row, like an id."
)
possible_group = finding_kind(
    "possible_group", "warning", "A column looks like a group that the folds ignore.", voids_scores=True
)


class Grouping(NamedTuple):
    """A way to put the rows in groups by a column, or by the part of it that a pattern matches."""

    codes: Ints
    subject: str
    """What makes the groups, as the start of a sentence."""
    pattern: str | None = None


@dataclass(frozen=True)
class SuspectedGroup:
    column: str
    subject: str
    pattern: str | None
    groups: int
    variance_explained: float
    strength: float
    """Only the strongest suspect is reported."""


def identifier_findings(column: Column, values: Values, experiment: Experiment) -> Iterator[Finding]:
    """Warn of a feature that differs in nearly every row, if it is text or a running number."""
    rows = len(values.data)
    if rows < FEWEST_ROWS or column.distinct < 0.95 * rows:
        return

    counts_the_rows = np.ptp(values.data) < 1.05 * column.distinct
    is_numbered = (counts_the_rows or names_an_id(column.name)) and _is_whole(values)
    if column.type == "category" or is_numbered:
        yield identifier_column(
            f"{quoted(column.name)} has {column.distinct:,} values in {rows:,} rows. It looks like an identifier, "
            "which can only carry noise or the file's order.",
            remedy=as_sentence(without_features(experiment, [column.name])),
            change=dropping_features(experiment, [column.name]),
            column=column.name,
            distinct=column.distinct,
        )


def suspected_groups(column: Column, values: Values, targets: Targets) -> Iterator[SuspectedGroup]:
    """Yield each way in which the column looks like a group."""
    for grouping in groupings_of(column, values):
        suspect = _judge(column, grouping, _as_number(targets))
        if suspect:
            yield suspect


def group_finding(table: Table, experiment: Experiment, suspect: SuspectedGroup) -> Finding:
    change = with_groups(table, experiment, suspect.column, pattern=suspect.pattern, groups=suspect.groups)
    if change:
        remedy = f"To score on unseen ones, {change.clause}."
    elif table.columns[suspect.column].missing:
        remedy = f"To score on unseen ones, fill in the empty cells of {quoted(suspect.column)}, and make it the group."
    else:
        remedy = "These groups cannot make the folds that this request needs. Expect lower scores on unseen ones."

    evidence: dict[str, Any] = {"groups": suspect.groups, "variance_explained": suspect.variance_explained}
    if suspect.pattern is not None:
        evidence["pattern"] = suspect.pattern
    return possible_group(
        f"{suspect.subject} puts the rows in {suspect.groups:,} sets that explain {suspect.variance_explained:.0%} of "
        "the target's variance. If they are people, sites or the like, models are tested on ones they trained on.",
        remedy=remedy,
        change=change,
        column=suspect.column,
        **evidence,
    )


def groupings_of(column: Column, values: Values) -> Iterator[Grouping]:
    """Yield the ways in which a column could put the rows in groups."""
    most_groups = len(values.data) / 2
    is_category = column.type == "category"

    if FEWEST_GROUPS <= column.distinct <= most_groups:
        if is_category:
            # Missing values have the code -1, and count as a group.
            yield Grouping(values.data + 1, quoted(column.name))
        elif _is_whole(values):
            codes, _ = values.codes()
            yield Grouping(codes, quoted(column.name))
    elif is_category and most_groups < column.distinct <= MOST_IDS and not values.missing.any():
        yield from _groupings_by_part(column.name, values, most_groups)


def _groupings_by_part(name: str, identifiers: Values, most_groups: float) -> Iterator[Grouping]:
    """Group the rows by each part of an identifier that every row has, such as the "p7" of "p7-scan2"."""
    levels = pa.array(identifiers.levels)
    for pattern in ID_PARTS:
        (parts,) = pc.extract_regex(levels, f"(?P<part>{pattern})").flatten()
        if parts.null_count:
            continue

        encoded = parts.dictionary_encode()
        if FEWEST_GROUPS <= len(encoded.dictionary) <= most_groups:
            group_of_level = encoded.indices.to_numpy()
            first_part = parts[0].as_py()
            first_identifier = identifiers.levels[0]
            subject = f"A part of {quoted(name)}, such as {quoted(first_part)} in {quoted(first_identifier)},"
            yield Grouping(group_of_level[identifiers.data], subject, pattern)


def _judge(column: Column, grouping: Grouping, target: Floats) -> SuspectedGroup | None:
    """Suspect a grouping for its name, or for how much of the target it explains."""
    codes = grouping.codes
    groups = int(np.count_nonzero(np.bincount(codes)))
    effect = variance_explained(codes, target)
    is_part = grouping.pattern is not None

    is_named = not is_part and names_a_group(column.name)
    by_name = is_named and (effect > NAMED_GROUP_EFFECT or groups >= MANY_NAMED_GROUPS)

    # An ordinary category may explain as much, but it has few levels and they are mixed through the table.
    changes_of_value = np.count_nonzero(np.diff(codes))
    comes_in_blocks = changes_of_value < 1.2 * groups
    is_like_a_group = comes_in_blocks or groups >= MANY_GROUPS or is_part
    by_effect = effect >= GROUP_EFFECT and is_like_a_group and is_nominal(column, codes, target)

    if not (by_name or by_effect):
        return None
    return SuspectedGroup(
        column=column.name,
        subject=grouping.subject,
        pattern=grouping.pattern,
        groups=groups,
        variance_explained=max(effect, 0),
        strength=effect + 1 if is_named else effect,
    )


def is_nominal(column: Column, codes: Ints, target: Floats) -> bool:
    """Tell whether the column's values are names, and not amounts."""
    if column.type == "category":
        return True

    sizes = np.bincount(codes)
    means = np.bincount(codes, target) / sizes
    # An amount also predicts the target, but its neighbouring values predict alike.
    neighbours_differ = correlation(means[1:], means[:-1]) < 0.3
    # Nor does one of many sites or people hold a third of the rows, as a zero often does.
    has_no_dominant_value = bool(sizes.max() < len(codes) / 3)
    return neighbours_differ and has_no_dominant_value


def _is_whole(values: Values) -> bool:
    return values.type == "number" and np.array_equal(values.data, np.round(values.data))


def _as_number(targets: Targets) -> Floats:
    """The target as an amount. Classes count as 1 for the commonest, and 0 for the others."""
    if not targets.task.predicts_classes:
        return targets.y
    commonest = np.bincount(targets.y).argmax()
    return np.asarray(targets.y == commonest, dtype=float)
