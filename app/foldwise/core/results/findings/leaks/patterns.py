"""Finds a column that is filled in, or left empty, only for one kind of target, such as a reason for cancelling."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Array, Bools
from foldwise.core.data.table import Values
from foldwise.core.results.findings.leaks.target import Suspicion
from foldwise_client.errors import quoted

# Of a target with more values than this, only those that a tenth of the rows hold are tried.
MOST_VALUES_TRIED = 20
# A side is the rows that have one value of the target, or all the other rows. This is its largest share of the table.
LARGEST_SIDE = 0.7
BY_CHANCE = 1e-9
NEARLY_ALL = 0.99


class Pattern(NamedTuple):
    """The rows in which a column is in some state."""

    rows: Bools
    state: str
    suspect_share: float
    """How much of one kind of target these rows must cover to be reported."""


def suspect_pattern(values: Values, y: Array) -> Suspicion | None:
    """Suspect a column whose filled or empty cells go with only one kind of target."""
    for pattern in _patterns(values):
        share = _share_given_away(pattern.rows, y)
        if share > pattern.suspect_share:
            return Suspicion(share, f"is {pattern.state} only for one kind of target, so it gives that away")
    return None


def _patterns(values: Values) -> Iterator[Pattern]:
    is_blank = values.missing
    # Levels are sorted, so an empty text has the code 0.
    if values.levels[:1] == ("",):
        is_blank = is_blank | (values.data == 0)

    if is_blank.any():
        yield Pattern(~is_blank, "filled", suspect_share=0.25)
        yield Pattern(is_blank, "missing", suspect_share=0.9)

    placeholder = _placeholder(values.data[~is_blank], rows=len(values.data))
    if placeholder is not None:
        departs = ~is_blank & (values.data != placeholder)
        yield Pattern(departs, f"other than {quoted(values.spell(placeholder))}", suspect_share=0.5)


def _placeholder(filled: Array, rows: int) -> float | None:
    """Find what the table writes for nothing: one value that stands in many rows, beside several others."""
    distinct, counts = np.unique(filled, return_counts=True)
    if len(distinct) <= 3:
        return None

    runner_up, commonest = np.sort(counts)[-2:]
    if commonest > 0.3 * rows and commonest > 2 * runner_up:
        return float(distinct[counts.argmax()])
    return None


def _share_given_away(rows: Bools, y: Array) -> float:
    """Find a side that these rows are all on, and not by chance. Return the share of that side that they cover."""
    for side in _sides(y):
        share_of_table = side.mean()
        chance = share_of_table ** rows.sum()
        is_unlikely = share_of_table < LARGEST_SIDE and chance < BY_CHANCE
        if is_unlikely and side[rows].mean() >= NEARLY_ALL:
            return float(rows[side].mean())
    return 0.0


def _sides(y: Array) -> Iterator[Bools]:
    """For each common value of the target, yield the rows that have it, and then those that do not."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) > MOST_VALUES_TRIED:
        is_common = counts > max(0.1 * len(y), 2)
        values = values[is_common]

    for value in values:
        yield y == value
        yield y != value
