"""Counts, over every row, how a column's cells could be read. Nothing is decided from a sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldwise.core.data.plain import may_contain, plain
from foldwise.core.reading.columns.dates import DATE_LIKE, iso_dates, parse_dates
from foldwise.core.reading.columns.missing import USUAL_MARKERS, VALUE_MARKERS, blanked
from foldwise.core.reading.columns.numbers import (
    SYMBOLS,
    bare,
    is_number,
    matches,
    numeric_markers,
    parse_numbers,
    plain_numbers,
)
from foldwise_client.schemas.reading import DateOrder, DecimalMark

MARKS: tuple[DecimalMark, ...] = (".", ",")
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

# A cheap test that spares most text the full grammar.
_NUMBER_LIKE = rf"(?i)^([-+()\d.,'e {SYMBOLS}]|[^\x00-\x7f])*$|^[-+]?inf"
_LEADING_ZERO = r"^0\d+$"
# Trailing zeros do not count: 1e20 written out is an amount.
_LONG_WHOLE = r"^[-+]?\d{15,}[1-9]0*$"


class Example(NamedTuple):
    line: int
    text: str


@dataclass
class ColumnStats:
    """What is known of one column. A "style" is a decimal mark or a date order."""

    values: int = 0
    """Cells that are neither missing nor markers such as `-`."""
    fits: Counter[str] = field(default_factory=Counter)
    misfit: dict[str, Example] = field(default_factory=dict)
    """By style, the first value that it cannot read."""
    seen: dict[str, Example] = field(default_factory=dict)
    """The first `marker`, `leading_zero` and `too_long` cell, the first whose `decimal` or `order` matters, and
    the first whose two-digit year is in the `future`.
    """
    symbols: set[str] = field(default_factory=set)
    fractional: bool = False
    integers: bool = True
    """Whether every number is written as an integer."""
    spellings: pa.Array | None = field(default_factory=lambda: pa.array([], pa.string()))
    """The different texts, or None once there are too many for the column to hold codes."""

    def collect(self, cells: pa.Array, most: int) -> None:
        if self.spellings is not None:
            found = pc.unique(pa.concat_arrays([self.spellings, pc.unique(cells).drop_null()]))
            self.spellings = found if len(found) <= most and found.nbytes <= 50 * most else None

    def add(self, later: "ColumnStats") -> None:
        self.values += later.values
        self.fits += later.fits
        self.misfit = later.misfit | self.misfit
        self.seen = later.seen | self.seen
        self.symbols |= later.symbols
        self.fractional |= later.fractional
        self.integers &= later.integers

    def reads_as(self, style: str) -> bool:
        return self.fits[style] == self.values


def survey(cells: pa.Array, lines: NDArray[np.int64], markers: Sequence[str], *, order_stated: bool) -> ColumnStats:
    if cells.type != pa.string():
        return _survey_typed(cells, lines)
    values = plain_numbers(cells, ".")
    if values is None or numeric_markers(markers, ".,"):
        cells = blanked(cells, markers)
        values = plain_numbers(cells, ".")
    if cells.null_count == len(cells):
        return ColumnStats()
    mark: DecimalMark = "."
    if values is None:
        mark, values = ",", plain_numbers(cells, ",")
    if values is not None and (stats := _survey_plain(cells, values, mark, lines)):
        return stats
    return _Levels(cells, lines).survey(order_stated=order_stated)


def _survey_typed(cells: pa.Array, lines: NDArray[np.int64]) -> ColumnStats:
    """Surveys a column of a declared type. Only an integer that a float cannot hold is worth noting."""
    stats = ColumnStats(len(cells), fractional=pa.types.is_floating(cells.type) or pa.types.is_temporal(cells.type))
    if pa.types.is_integer(cells.type) or (pa.types.is_decimal(cells.type) and not cells.type.scale):
        too_long = np.abs(plain(cells, "number").to_numpy(zero_copy_only=False)) >= 2.0**53
        if too_long.any():
            stats.seen["too_long"] = Example(int(lines[too_long.argmax()]), str(cells[too_long.argmax()]))
    return stats


def _survey_plain(cells: pa.Array, values: pa.Array, mark: DecimalMark, lines: NDArray[np.int64]) -> ColumnStats | None:
    """Surveys ordinary numbers quickly, or gives None if they need a closer look."""
    numbers = values.to_numpy(zero_copy_only=False)
    fractional = bool((np.floor(numbers) < numbers).any())
    if not fractional:
        padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
        if (np.abs(numbers) >= 2.0**53).any() or (padded.true_count and matches(cells.filter(padded), _LEADING_ZERO)):
            return None
    count, other = len(cells) - cells.null_count, "," if mark == "." else "."
    present = np.flatnonzero(cells.is_valid())[:64] if cells.null_count else np.arange(min(64, count))
    start = (Example(int(lines[row]), cells[row].as_py()) for row in present)
    first = next(start)
    stats = ColumnStats(count, Counter({mark: count}), dict.fromkeys(ORDERS, first), fractional=fractional)
    stats.integers = not (fractional or may_contain(cells, mark))
    if not may_contain(cells, mark):
        stats.fits[other] = count
    elif proof := next((cell for cell in chain([first], start) if not is_number(cell.text, other)), None):
        stats.misfit[other] = proof
    else:
        return None
    return stats


class _Levels:
    """A column's different texts, each examined once, in order of first appearance."""

    def __init__(self, cells: pa.Array, lines: NDArray[np.int64]) -> None:
        coded = cells.dictionary_encode()
        self._codes = np.asarray(coded.indices.fill_null(-1))
        self._lines = lines
        self._texts = coded.dictionary
        self._counts = np.bincount(self._codes + 1)[1:]
        self._is_value = ~np.asarray(pc.is_in(self._texts, pa.array([*USUAL_MARKERS, *VALUE_MARKERS])))
        self._tally = ColumnStats(int(self._counts[self._is_value].sum()))

    def survey(self, *, order_stated: bool) -> ColumnStats:
        self._note("marker", ~self._is_value)
        if matches(self._texts, _NUMBER_LIKE):
            self._survey_numbers()
        if matches(self._texts, DATE_LIKE):
            self._survey_dates(order_stated)
        if first := self._first(self._is_value):
            for style in (*MARKS, *ORDERS):
                if not self._tally.fits[style]:
                    self._tally.misfit[style] = first
        return self._tally

    def _survey_numbers(self) -> None:
        texts, stats = bare(self._texts), self._tally
        point, comma = (self._count(mark, parse_numbers(texts, mark)) for mark in MARKS)
        if not (stats.fits["."] or stats.fits[","]):
            return
        self._note("decimal", pc.not_equal(point, comma))
        values = pc.coalesce(point, comma).to_numpy(zero_copy_only=False)
        stats.fractional = bool((np.floor(values) < values).any())
        stats.integers = not (stats.fractional or matches(texts, "[.,]") or (abs(values) >= 2.0**53).any())
        self._note("leading_zero", pc.match_substring_regex(texts, _LEADING_ZERO))
        self._note("too_long", np.asarray(pc.match_substring_regex(texts, _LONG_WHOLE)) & (np.abs(values) >= 2.0**53))
        if matches(self._texts, f"[{SYMBOLS}]"):
            stats.symbols = {symbol for symbol in SYMBOLS if pc.match_substring(self._texts, symbol).true_count}

    def _survey_dates(self, order_stated: bool) -> None:
        if iso_dates(self._texts) is not None:
            self._tally.fits.update(dict.fromkeys(ORDERS, self._tally.values))
            return
        readings = parse_dates(self._texts, ORDERS, stated=order_stated)
        dmy, mdy, ymd = map(self._count, ORDERS, readings)
        differ = [pc.not_equal(a, b).fill_null(False) for a, b in ((dmy, mdy), (dmy, ymd), (mdy, ymd))]
        short_year = pc.invert(pc.match_substring_regex(self._texts, r"^[^:]*\b\d{4}\b"))
        for order, dates in zip(ORDERS, readings, strict=True):
            self._note(f"future {order}", pc.and_(short_year, pc.greater(pc.year(dates), date.today().year)))
        self._note("order", np.any([np.asarray(pair) for pair in differ], axis=0))

    def _count(self, style: str, values: pa.Array) -> pa.Array:
        fits = np.asarray(values.is_valid())
        self._tally.fits[style] = int(self._counts[fits & self._is_value].sum())
        if example := self._first(~fits & self._is_value):
            self._tally.misfit[style] = example
        return values

    def _note(self, name: str, where: pa.Array | NDArray[np.bool_]) -> None:
        if example := self._first(np.asarray(pa.array(where).fill_null(False))):
            self._tally.seen[name] = example

    def _first(self, where: NDArray[np.bool_]) -> Example | None:
        if not where.any():
            return None
        level = int(where.argmax())
        return Example(int(self._lines[(self._codes == level).argmax()]), self._texts[level].as_py()[:200])
