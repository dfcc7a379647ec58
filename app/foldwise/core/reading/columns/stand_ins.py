"""Finds stand-ins: numbers such as -999 that stand for a missing value."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.reading import Reading
from foldwise_client.errors import quoted

STAND_IN = finding_kind("possible_missing_value", "warning", "A number far from all others may mean a missing value.")

_MOST_AT_EACH_END = 3
# Numbers of different values, beside the stand-ins.
_FEWEST_REAL_VALUES = 4
_MANY_REAL_VALUES = 10
# Such as -9, 99, 998 and -999.9.
_NINES = re.compile(r"-9|-?9+[789](\.9+)?")
_LOWEST_INT16 = -(2**15)


class _Suspect(NamedTuple):
    value: float
    rows: int


def find_stand_ins(ordered: Floats, distinct: int) -> dict[float, int]:
    """Find the values that lie far below or above all the others in a sorted column, with their counts of rows."""
    lowest = _outermost(ordered, lowest=True)
    highest = _outermost(ordered, lowest=False)

    # Stand-ins at one end hide the range of the real values, by which the other end is judged. So both ends are tried
    # together, with the most suspects first.
    choices = product(range(_MOST_AT_EACH_END + 1), repeat=2)
    for low_count, high_count in sorted(choices, key=sum, reverse=True):
        real_distinct = distinct - low_count - high_count
        if real_distinct < _FEWEST_REAL_VALUES:
            continue
        low_suspects = lowest[:low_count]
        high_suspects = highest[:high_count]
        start = sum(suspect.rows for suspect in low_suspects)
        stop = len(ordered) - sum(suspect.rows for suspect in high_suspects)

        suspects = low_suspects + high_suspects
        real_values = ordered[start:stop]
        if all(_stands_apart(suspect, real_values, real_distinct) for suspect in suspects):
            return dict(suspects)
    return {}


def warn_of_stand_ins(name: str, rows_by_value: dict[float, int], reading: Reading) -> None:
    texts = [f"{value:.15g}" for value in rows_by_value]
    rows = sum(rows_by_value.values())
    message = f"In column {quoted(name)}, {' or '.join(texts)} is far from all other values. It was read as a "
    message += f"measurement, in {rows:,} of the rows."
    # A stated list replaces the usual one, so the remedy repeats that.
    markers = ",".join([*texts, *reading.read_as.missing_values])
    remedy = f"If it means a missing value in every column, upload the table again with missing_values={markers}."
    reading.report(STAND_IN(message, remedy=remedy, column=name, values=list(rows_by_value), rows=rows))


def _outermost(ordered: Floats, *, lowest: bool) -> list[_Suspect]:
    """Give the few lowest or highest values, from the outside in."""
    suspects: list[_Suspect] = []
    while len(suspects) < _MOST_AT_EACH_END and len(ordered):
        value = ordered[0] if lowest else ordered[-1]
        start = np.searchsorted(ordered, value, side="left")
        stop = np.searchsorted(ordered, value, side="right")
        rows = int(stop - start)
        suspects.append(_Suspect(float(value), rows))
        ordered = ordered[rows:] if lowest else ordered[:-rows]
    return suspects


def _stands_apart(suspect: _Suspect, real_values: Floats, real_distinct: int) -> bool:
    """Whether a value is far enough from the sorted real values. One that looks like a stand-in may be nearer."""
    value = suspect.value
    low = float(real_values[0])
    high = float(real_values[-1])
    distance = max(low - value, value - high)
    real_range = high - low
    looks_like_stand_in = bool(_NINES.fullmatch(f"{value:.12g}")) or value == _LOWEST_INT16
    if looks_like_stand_in and distance > 2 * real_range:
        return True
    if suspect.rows <= 2:
        return False

    has_many_values = real_distinct >= _MANY_REAL_VALUES
    # Among a few values, as in a price list, wide steps are usual.
    span = real_range if has_many_values else 4 * real_range
    is_only_negative = value < 0 <= low
    if looks_like_stand_in:
        is_far_from_the_rest = distance > span / 2
        # A small negative number, such as -1 or -9, could be a real value.
        is_large_negative = is_only_negative and value < -9
        return is_far_from_the_rest or is_large_negative
    if is_only_negative and has_many_values and distance > span / 10:
        return True
    may_stand_in = 0 < abs(value) < np.inf
    return may_stand_in and distance > 5 * span
