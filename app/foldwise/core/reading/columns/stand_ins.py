"""Finds numbers such as -999 that stand for a missing value."""

import re
from itertools import product

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import Reading
from foldwise_client.errors import quoted

STAND_IN = finding_kind("possible_missing_value", "warning", "A number far from all others may mean a missing value.")

_MOST_CODES = 3
_FEWEST_OTHERS, _MANY_OTHERS = 4, 10
_NINES = re.compile(r"-9|-?9+[789](\.9+)?")


def stand_ins(ordered: Floats, distinct: int) -> dict[float, int]:
    """The repeated values that lie far below or above all the others in a sorted column, with their counts."""
    low, high = _outermost(ordered, lowest=True), _outermost(ordered, lowest=False)
    # Codes at one end hide the range of the real values, by which the other end is judged.
    for below, above in sorted(product(range(_MOST_CODES + 1), repeat=2), key=lambda counts: -sum(counts)):
        codes = dict(low[:below] + high[:above])
        rest = ordered[sum(rows for _, rows in low[:below]) : len(ordered) - sum(rows for _, rows in high[:above])]
        others = distinct - below - above
        if others >= _FEWEST_OTHERS and all(_stands_apart(*code, rest, others) for code in codes.items()):
            return codes
    return {}


def _outermost(ordered: Floats, *, lowest: bool) -> list[tuple[float, int]]:
    found: list[tuple[float, int]] = []
    while len(found) < _MOST_CODES and len(ordered):
        value = ordered[0 if lowest else -1]
        rows = int(np.searchsorted(ordered, value, side="right") - np.searchsorted(ordered, value))
        found.append((float(value), rows))
        ordered = ordered[rows:] if lowest else ordered[:-rows]
    return found


def _stands_apart(value: float, rows: int, rest: Floats, others: int) -> bool:
    low, high = float(rest[0]), float(rest[-1])
    distance = max(low - value, value - high)
    # Among a few values, as in a price list, wide steps are usual.
    span = (high - low) * (1 if others >= _MANY_OTHERS else 4)
    if _NINES.fullmatch(f"{value:.12g}") or value == -(2**15):
        return distance > 2 * (high - low) or (rows > 2 and (distance > span / 2 or (value < -9 and low >= 0)))
    alone_below_zero = value < 0 <= low and rows > 2 and others >= _MANY_OTHERS and distance > span / 10
    return alone_below_zero or (0 < abs(value) < np.inf and rows > 2 and distance > 5 * span)


def warn_of_stand_ins(name: str, found: dict[float, int], reading: Reading) -> None:
    values, rows = [f"{value:.15g}" for value in found], sum(found.values())
    message = f"In column {quoted(name)}, {' or '.join(values)} is far from all other values. It was read as a "
    message += f"measurement, in {rows:,} of the rows."
    # A stated list replaces the usual one, so the remedy repeats that.
    markers = ",".join([*values, *reading.read_as.missing_values])
    remedy = f"If it means a missing value in every column, upload the table again with missing_values={markers}."
    reading.findings.append(STAND_IN(message, remedy=remedy, column=name, values=list(found), rows=rows))
