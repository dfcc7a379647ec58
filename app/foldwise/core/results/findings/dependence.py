"""Signs that rows are not independent, so that shuffled folds would flatter a model: groups, time order and copies."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.periods import MONTHS, in_time_order
from foldwise.core.data.table import Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.findings.association import correlation, variance_explained
from foldwise_client.errors import quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column

FEWEST_ROWS, FEWEST_GROUPS = 20, 8
GROUP_EFFECT = 0.3
AUTOCORRELATION = 0.5
# A name says that its column is a group by how it ends: `customer` and `customer_id` do, `customer_age` does not.
GROUP_NAME = re.compile(
    r"(\bid|^group|\b(subject|patient|participant|user|customer|client|person|session))"
    r"( (no|num|number|code|key|name))?$"
)
TIME_WORDS = {
    "time",
    "timestamp",
    "date",
    "datetime",
    "year",
    "season",
    "quarter",
    "month",
    "week",
    "day",
    "period",
    "epoch",
    "at",
}
# The part of an identifier that may name its subject: before its first or last mark, its first number, or its end.
ID_PARTS = (r"^[^-_./: ]+", r"^.+[-_./: ]", r"^\D*\d+", r"[^-_./: ]+$")
MOST_IDS = 200_000

identifier = finding_kind("identifier_column", "warning", "A feature is different in nearly every row, like an id.")
undeclared_group = finding_kind(
    "possible_group", "warning", "A column looks like a group that the folds ignore.", voids_scores=True
)
undeclared_time = finding_kind(
    "possible_time_order", "warning", "The rows look ordered in time, and the folds ignore it.", voids_scores=True
)
duplicates = finding_kind("duplicate_rows", "warning", "Identical rows are on both sides of a fold.", voids_scores=True)


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _is_whole(values: Values) -> bool:
    return values.type == "number" and bool((values.data == np.round(values.data)).all())


def as_identifier(column: Column, values: Values) -> Iterator[Finding]:
    if (rows := len(values.data)) < FEWEST_ROWS or column.distinct < 0.95 * rows:
        return
    counts_or_named = np.ptp(values.data) < 1.05 * column.distinct or "id" in words(column.name)
    if column.type == "category" or (counts_or_named and _is_whole(values)):
        yield identifier(
            f"{quoted(column.name)} has {column.distinct:,} values in {rows:,} rows. It looks like an identifier, "
            "which can only carry noise or the file's order.",
            remedy="Add it to `exclude`.",
            column=column.name,
            distinct=column.distinct,
        )


def as_group(column: Column, values: Values, experiment: Experiment) -> Iterator[tuple[float, Finding]]:
    """Finds signs that the column is a group. Each has a strength, and only the strongest is reported."""
    name, rows, is_category = quoted(column.name), experiment.targets.size, column.type == "category"
    named = bool(GROUP_NAME.search(" ".join(words(column.name)))) and "per" not in words(column.name)
    if FEWEST_GROUPS <= column.distinct <= rows / 2 and (is_category or _is_whole(values)):
        codes = values.data + 1 if is_category else values.codes()[0]
        yield from _judged(column, codes, experiment, named=named, subject=name, setting=f"group to {name}")
    elif is_category and rows / 2 < column.distinct <= MOST_IDS and not values.missing.any():
        for pattern in ID_PARTS:
            parts = pc.extract_regex(pa.array(values.levels), f"(?P<part>{pattern})").flatten()[0]
            if (
                not parts.null_count
                and FEWEST_GROUPS <= len((coded := parts.dictionary_encode()).dictionary) <= rows / 2
            ):
                subject = f"A part of {name}, such as {quoted(parts[0].as_py())} in {quoted(values.levels[0])},"
                setting = f"group to {name} and group_pattern to `{pattern}`"
                codes = coded.indices.to_numpy()[values.data]
                yield from _judged(
                    column, codes, experiment, named=False, subject=subject, setting=setting, pattern=pattern
                )


def _judged(
    column: Column, codes: Ints, experiment: Experiment, *, named: bool, subject: str, setting: str, **evidence: str
) -> Iterator[tuple[float, Finding]]:
    target, sizes = _as_number(experiment), np.bincount(codes)
    effect, means = variance_explained(codes, target), np.bincount(codes, target)[sizes > 0] / sizes[sizes > 0]
    # An amount also predicts the target, but its neighbouring values predict alike.
    # Nor does one of many sites or people hold a third of the rows, as a zero often does.
    nominal = column.type == "category" or (correlation(means[1:], means[:-1]) < 0.3 and sizes.max() < len(codes) / 3)
    in_blocks = np.count_nonzero(np.diff(codes)) < 1.2 * len(means)
    by_name = named and (effect > 0.05 or len(means) >= 20)
    if by_name or (effect >= GROUP_EFFECT and nominal and (in_blocks or len(means) >= 30 or evidence)):
        message = f"{subject} puts the rows in {len(means):,} sets that explain {max(effect, 0):.0%} of the target's "
        message += "variance. If they are people, sites or the like, models are tested on ones they trained on."
        facts: dict[str, Any] = {
            "column": column.name,
            "groups": len(means),
            "variance_explained": max(effect, 0),
            **evidence,
        }
        yield named + effect, undeclared_group(message, remedy=f"To score on unseen ones, set {setting}.", **facts)


def direction_in_time(column: Column, values: Values) -> float | None:
    """For a date or month, or a number that is named like one and sorted: the share of its steps that go forward."""
    named = set(words(column.name))
    if column.distinct < 5 or (ordered := in_time_order(values, MONTHS)) is None:
        return None
    if column.type == "number" and not named & TIME_WORDS:
        return None
    steps = np.diff(ordered.data[~ordered.missing])
    forward = float((steps > 0).sum() / max(np.count_nonzero(steps), 1))
    # Unsorted, a date of birth or one that many rows lack says nothing about when a row was recorded.
    may_order = column.type != "number" and not named & {"birth", "born", "dob", "birthday", "birthdate"}
    return forward if forward in (0, 1) or (may_order and not values.missing.any()) else None


def time_order(directions: dict[str, float], *, in_table_order: bool) -> Finding | None:
    """Warns of a time column that the folds ignore, unless they follow the table's order and that is time."""
    if not directions or (in_table_order and 1 in directions.values()):
        return None
    name = max(directions, key=lambda name: abs(directions[name] - 0.5))
    order = ", but the rows are not in its order" if in_table_order else ""
    return undeclared_time(
        f"{quoted(name)} looks like a time{order}. These folds train on rows later than those they test.",
        remedy=f"If the model will predict the future, set time to {quoted(name)}.",
        column=name,
    )


def serial_order(experiment: Experiment) -> Finding | None:
    """Warns of a target that resembles the previous row's, unless it is simply sorted."""
    target = experiment.targets.y
    if experiment.targets.classes or len(target) < 50 or (np.diff(target) >= 0).all() or (np.diff(target) <= 0).all():
        return None
    if (likeness := correlation(target[1:], target[:-1])) < AUTOCORRELATION:
        return None
    return undeclared_time(
        f"Each row's target resembles the previous row's (correlation {likeness:.2f}), as in a time series.",
        remedy="Use the time_series scheme if the rows are in time order, or set `group` if they come in blocks.",
        autocorrelation=likeness,
    )


def duplicate_rows(hashes: Array, experiment: Experiment) -> Iterator[Finding]:
    order = np.argsort(hashes)
    fold, same = experiment.plan.test_fold[0][order], np.diff(hashes[order]) == 0
    if (same & (np.diff(fold) != 0)).any():
        copies, movable = (
            int(same.sum()),
            not experiment.resampling.forward and not experiment.resampling.scheme.has_given_folds,
        )
        yield duplicates(
            f"In {copies:,} of the rows, features and target repeat another row's, and folds part the copies.",
            remedy="If they are one observation recorded twice, remove them from the table"
            + (", or set group_duplicates to true to keep copies in one fold." if movable else "."),
            rows=copies,
            share=copies / len(hashes),
        )


def _as_number(experiment: Experiment) -> Floats:
    target = experiment.targets.y
    return (target == np.bincount(target).argmax()).astype(float) if experiment.targets.classes else target
