"""Signs that shuffled folds would flatter a model: identifiers, leaks, groups, time order and duplicate rows.

These are heuristics. They read the target of all rows, and never change what is fitted.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.finding_kinds import finding_kind
from foldwise.core.setup import Setup
from foldwise.core.table import Values
from foldwise.errors import quoted
from foldwise.schemas.common import Finding
from foldwise.schemas.reading import Column

MIN_ROWS = 20
MIN_GROUPS = 8
GROUP_EFFECT = 0.3
LEAK_CORRELATION = 0.94
LEAK_ERRORS_LEFT = 0.03
AUTOCORRELATION = 0.5
SAMPLED_ROWS = 5000

GROUP_WORDS = {"id", "subject", "patient", "participant", "user", "customer", "client", "person", "session", "group"}
TIME_WORDS = {"time", "timestamp", "date", "datetime", "year", "week", "day", "epoch"}

identifier = finding_kind("identifier_column", "warning", "A feature is different in nearly every row, like an id.")
leak = finding_kind("possible_leak", "warning", "One feature nearly gives the target away.")
undeclared_group = finding_kind("possible_group", "warning", "A column looks like a group that the folds ignore.")
undeclared_time = finding_kind(
    "possible_time_order", "warning", "The rows look ordered in time, and the folds ignore it."
)
duplicates = finding_kind("duplicate_rows", "warning", "Identical rows are on both sides of a fold.")


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


@dataclass(frozen=True)
class Suspect:
    """One column, on the sample's rows."""

    column: Column
    values: Values
    setup: Setup

    @property
    def is_whole(self) -> bool:
        return self.values.type == "number" and bool((self.values.data == np.round(self.values.data)).all())

    def as_identifier(self) -> Iterator[Finding]:
        column, rows = self.column, self.setup.sample.size
        if rows < MIN_ROWS or column.distinct < 0.95 * rows:
            return
        counts_up = self.is_whole and np.ptp(self.values.data) < 1.05 * column.distinct
        if column.type == "category" or counts_up or (self.is_whole and "id" in words(column.name)):
            yield identifier(
                f"{quoted(column.name)} has {column.distinct:,} values in {rows:,} rows. It looks like an identifier, "
                "which can only carry noise or the file's order.",
                remedy="Add it to `exclude`.",
                column=column.name,
                distinct=column.distinct,
            )

    def as_leak(self) -> Iterator[Finding]:
        sample, step = self.setup.sample, self.setup.sample.size // SAMPLED_ROWS + 1
        if sample.size < MIN_ROWS or self.column.distinct + bool(self.column.missing) < 2:
            return
        data, target = self.values.data[::step], sample.target[::step]
        if sample.classes:
            strength = _errors_removed(data, target, self.values.type == "category")
            strong, text = strength >= 1 - LEAK_ERRORS_LEFT, f"alone removes {strength:.0%} of a guess's errors"
        elif self.values.type == "category":
            strength = np.sqrt(max(_effect(data + 1, target), 0))
            strong, text = strength >= 0.99, f"alone explains {strength**2:.0%} of the target's variance"
        else:
            strength = abs(_correlation(data[~np.isnan(data)], target[~np.isnan(data)]))
            strong, text = strength >= LEAK_CORRELATION, f"has a correlation of {strength:.3f} with the target"
        if strong:
            yield leak(
                f"{quoted(self.column.name)} {text}.",
                remedy="Exclude it unless it is really known before the target is.",
                column=self.column.name,
                strength=float(strength),
            )

    def as_group(self) -> tuple[float, Finding] | None:
        """With a strength, since a group's attributes look like groups too and only the best is reported."""
        column, sample = self.column, self.setup.sample
        if not MIN_GROUPS <= column.distinct <= sample.size / 2 or not (column.type == "category" or self.is_whole):
            return None
        codes = self.values.data + 1 if column.type == "category" else self.values.codes()[0]
        target = _as_number(self.setup)
        named, effect = bool(words(column.name) & GROUP_WORDS), _effect(codes, target)
        # An amount also predicts the target, but its neighbouring values predict alike.
        sizes = np.bincount(codes)
        means = np.bincount(codes, target)[sizes > 0] / sizes[sizes > 0]
        nominal = column.type == "category" or _correlation(means[1:], means[:-1]) < 0.3
        in_blocks = np.count_nonzero(np.diff(codes)) < 1.2 * len(means)
        if not (named and (effect > 0.05 or column.distinct >= 20)) and not (
            effect >= GROUP_EFFECT and nominal and (in_blocks or column.distinct >= 30)
        ):
            return None
        return named + effect, undeclared_group(
            f"{quoted(column.name)} puts the rows in {column.distinct:,} sets that explain {max(effect, 0):.0%} of "
            "the target's variance. If they are people, sites or the like, models are tested on ones they trained on.",
            remedy=f"Set group to {quoted(column.name)} to score on unseen ones.",
            column=column.name,
            groups=column.distinct,
            variance_explained=max(effect, 0),
        )

    def as_time(self) -> Finding | None:
        column = self.column
        named = column.type == "number" and words(column.name) & TIME_WORDS
        if column.distinct < 5 or not (column.type == "datetime" or (named and (np.diff(self.values.data) >= 0).all())):
            return None
        return undeclared_time(
            f"{quoted(column.name)} looks like a time, and these folds train on rows later than those they test.",
            remedy=f"If the model will predict the future, set time to {quoted(column.name)}.",
            column=column.name,
            distinct=column.distinct,
        )


def serial_order(setup: Setup) -> Finding | None:
    """A target that follows its previous row, other than by being sorted."""
    target = setup.sample.target
    if setup.sample.classes or len(target) < 50 or (np.diff(target) >= 0).all() or (np.diff(target) <= 0).all():
        return None
    if (correlation := _correlation(target[1:], target[:-1])) < AUTOCORRELATION:
        return None
    return undeclared_time(
        f"Each row's target resembles the previous row's (correlation {correlation:.2f}), as in a time series.",
        remedy="Use the time_series scheme if the rows are in time order, or set `group` if they come in blocks.",
        autocorrelation=correlation,
    )


def mixed_in(hashes: Array, data: Array) -> Array:
    """Folds one more column into each row's 64-bit hash."""
    hashes = (hashes ^ (data + 0.0).astype(float, copy=False).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(hashes ^ (hashes >> np.uint64(32)))


def duplicate_rows(hashes: Array, setup: Setup) -> Iterator[Finding]:
    order = np.argsort(hashes)
    fold, same = setup.plan.test_fold[0][order], np.diff(hashes[order]) == 0
    if (same & (np.diff(fold) != 0)).any():
        copies = int(same.sum())
        yield duplicates(
            f"{copies:,} rows repeat another row's features and target, and copies fall on both sides of a fold.",
            remedy="If they are one observation recorded twice, remove them, or set `group` to the feature columns.",
            rows=copies,
            share=copies / len(hashes),
        )


def _as_number(setup: Setup) -> Floats:
    target = setup.sample.target
    return (target == np.bincount(target).argmax()).astype(float) if setup.sample.classes else target


def _centred(values: Floats) -> Floats:
    """Scaled too, so that squares neither overflow nor vanish."""
    values = values / np.abs(values).max()
    return np.asarray(values - values.mean())


def _correlation(one: Floats, other: Floats) -> float:
    if len(one) < 3:
        return 0.0
    one, other = _centred(one), _centred(other)
    return float(np.nan_to_num(one @ other / np.sqrt((one @ one) * (other @ other))))


def _effect(codes: Ints, target: Floats) -> float:
    """The share of variance between the sets, less what chance would give."""
    sizes, centred = np.bincount(codes), _centred(target)
    sets = np.count_nonzero(sizes)
    if sets > len(target) / 2:
        return 0.0
    between = (np.bincount(codes, centred) ** 2 / np.maximum(sizes, 1)).sum() / (centred @ centred)
    return float(np.nan_to_num(1 - (1 - between) * (len(target) - 1) / (len(target) - sets)))


def _errors_removed(data: Array, target: Ints, is_category: bool) -> float:
    """Of the errors made by guessing the commonest class, the share that a lookup on this one column avoids."""
    order = np.argsort(data)
    data, target = data[order], target[order]
    if is_category and np.count_nonzero(np.diff(data)) > len(data) / 4:
        return 0.0
    classes = int(target.max()) + 1
    runs = np.concatenate([[0], np.cumsum((data[1:] != data[:-1]) & ~np.isnan(data[:-1]))])
    counts = np.bincount(runs * classes + target, minlength=(runs[-1] + 1) * classes).reshape(-1, classes)
    errors = len(target) - counts.max(axis=1).sum()
    if not is_category:
        # A rule by thresholds pays one error for each change of class beyond those that it needs.
        errors += max(int(np.count_nonzero(np.diff(counts.argmax(axis=1)))) - (classes - 1), 0) / 2
    return float(1 - errors / max(len(target) - np.bincount(target).max(), 1)) if target.any() else 0.0
