"""Counts, over every row, how a column's cells could be read. Nothing is decided from a sample."""

from collections.abc import Sequence
from datetime import date
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.data.plain import may_contain, plain
from foldwise.core.reading.columns.dates import DATE_LIKE, ORDERS, iso_dates, parse_dates
from foldwise.core.reading.columns.missing import USUAL_MARKERS, VALUE_MARKERS, blanked
from foldwise.core.reading.columns.numbers import (
    MARKS,
    SYMBOLS,
    bare,
    blanked_with_plain_numbers,
    count_matches,
    is_number,
    numeric_markers,
    other_mark,
    parse_numbers,
    plain_numbers,
)
from foldwise.core.reading.columns.stats import ColumnStats, Example, Style
from foldwise_client.schemas.reading import DecimalMark

# From here on, a float no longer holds every whole number.
_INEXACT = 2.0**53
# How many of a column's values get the chance to rule out the other decimal mark quickly.
_FIRST_VALUES = 64
# A cheap test that spares most text the full grammar.
_NUMBER_LIKE = rf"(?i)^([-+()\d.,'e {SYMBOLS}]|[^\x00-\x7f])*$|^[-+]?inf"
_LEADING_ZERO = r"^0\d+$"
# Trailing zeros do not count: 1e20 written out is an amount.
_LONG_WHOLE_NUMBER = r"^[-+]?\d{15,}[1-9]0*$"
_FOUR_DIGIT_YEAR = r"^[^:]*\b\d{4}\b"


def survey(cells: pa.Array, lines: Ints, markers: Sequence[str], *, order_stated: bool) -> ColumnStats:
    """Survey one chunk of one column."""
    if cells.type != pa.string():
        return _survey_typed(cells, lines)

    if numeric_markers(markers):
        cells = blanked(cells, markers)
    mark: DecimalMark = "."
    cells, values = blanked_with_plain_numbers(cells, mark, markers)
    if cells.null_count == len(cells):
        return ColumnStats()
    if values is None:
        mark = ","
        values = plain_numbers(cells, mark)

    stats = None if values is None else _survey_plain_numbers(cells, values, mark, lines)
    return stats or _DistinctTexts(cells, lines).survey(order_stated=order_stated)


def _survey_typed(cells: pa.Array, lines: Ints) -> ColumnStats:
    """Survey a column of a declared type. Only an integer that a float cannot hold is worth noting."""
    is_measurement = pa.types.is_floating(cells.type) or pa.types.is_temporal(cells.type)
    stats = ColumnStats(values=len(cells), has_fractions=is_measurement)

    is_whole_decimal = pa.types.is_decimal(cells.type) and cells.type.scale == 0
    if pa.types.is_integer(cells.type) or is_whole_decimal:
        numbers = plain(cells, "number").to_numpy(zero_copy_only=False)
        is_too_long = np.abs(numbers) >= _INEXACT
        if is_too_long.any():
            first_row = int(is_too_long.argmax())
            stats.too_long = _example(cells, lines, first_row)
    return stats


def _example(cells: pa.Array, lines: Ints, row: int) -> Example:
    line = int(lines[row])
    return Example(line, str(cells[row]))


def _survey_plain_numbers(cells: pa.Array, values: pa.Array, mark: DecimalMark, lines: Ints) -> ColumnStats | None:
    """Survey ordinary numbers quickly, or give None if they need a closer look."""
    numbers = values.to_numpy(zero_copy_only=False)
    has_fractions = _has_fractions(numbers)
    if not has_fractions and _may_be_codes(cells, numbers):
        return None

    count = len(cells) - cells.null_count
    has_mark = may_contain(cells, mark)
    stats = ColumnStats(values=count, has_fractions=has_fractions)
    stats.all_written_as_integers = not (has_fractions or has_mark)
    stats.readable[mark] = count

    first_rows = _first_filled_rows(cells)
    first_value = _example(cells, lines, first_rows[0])
    # A plain number is no date, in any order of day and month.
    for order in ORDERS:
        stats.unreadable[order] = first_value

    other = other_mark(mark)
    if not has_mark:
        stats.readable[other] = count
        return stats

    # One of the first values must rule the other mark out, as 0.5 does and 1.234 does not.
    for row in first_rows:
        example = _example(cells, lines, row)
        if not is_number(example.text, [other]):
            stats.unreadable[other] = example
            return stats
    return None


def _first_filled_rows(cells: pa.Array) -> Ints:
    if cells.null_count:
        filled_rows = np.flatnonzero(cells.is_valid())
        return filled_rows[:_FIRST_VALUES]
    return np.arange(min(_FIRST_VALUES, len(cells)))


def _has_fractions(numbers: Floats) -> bool:
    is_fraction = np.floor(numbers) < numbers
    return bool(is_fraction.any())


def _may_be_codes(cells: pa.Array, whole_numbers: Floats) -> bool:
    """Whether any of these whole numbers has a leading zero, or more digits than a float keeps."""
    if (np.abs(whole_numbers) >= _INEXACT).any():
        return True
    # The regular expression is slow, so it gets only the likely cells.
    has_several_characters = pc.greater(pc.binary_length(cells), 1)
    is_likely = pc.and_(pc.starts_with(cells, "0"), has_several_characters)
    if not is_likely.true_count:
        return False
    return count_matches(cells.filter(is_likely), _LEADING_ZERO) > 0


class _DistinctTexts:
    """Surveys a column by examining each different text once. They are in order of first appearance."""

    def __init__(self, cells: pa.Array, lines: Ints) -> None:
        coded = cells.dictionary_encode()
        self._texts = coded.dictionary
        self._codes = np.asarray(coded.indices.fill_null(-1))
        self._lines = lines
        # The first count is that of the missing cells, whose code is -1.
        self._rows_with_text = np.bincount(self._codes + 1)[1:]

        is_marker = pc.is_in(self._texts, pa.array([*USUAL_MARKERS, *VALUE_MARKERS]))
        self._is_value = ~np.asarray(is_marker)
        self._stats = ColumnStats(values=self._count_rows(self._is_value))

    def survey(self, *, order_stated: bool) -> ColumnStats:
        stats = self._stats
        stats.marker = self._first(~self._is_value)
        if count_matches(self._texts, _NUMBER_LIKE):
            self._survey_numbers()
        if count_matches(self._texts, DATE_LIKE):
            self._survey_dates(order_stated=order_stated)

        first_value = self._first(self._is_value)
        for style in (*MARKS, *ORDERS):
            if first_value and not stats.readable[style]:
                stats.unreadable[style] = first_value
        return stats

    def _survey_numbers(self) -> None:
        stats = self._stats
        texts = bare(self._texts)
        with_point = parse_numbers(texts, ".")
        with_comma = parse_numbers(texts, ",")
        self._count_fits(".", with_point)
        self._count_fits(",", with_comma)
        if not stats.readable["."] and not stats.readable[","]:
            return
        stats.depends_on_mark = self._first(_differ(with_point, with_comma))

        numbers = pc.coalesce(with_point, with_comma).to_numpy(zero_copy_only=False)
        is_inexact = np.abs(numbers) >= _INEXACT
        stats.has_fractions = _has_fractions(numbers)
        stats.all_written_as_integers = not (stats.has_fractions or count_matches(texts, "[.,]") or is_inexact.any())
        stats.leading_zero = self._first(_matches(texts, _LEADING_ZERO))
        stats.too_long = self._first(_matches(texts, _LONG_WHOLE_NUMBER) & is_inexact)

        if count_matches(self._texts, f"[{SYMBOLS}]"):
            stats.symbols = {symbol for symbol in SYMBOLS if pc.match_substring(self._texts, symbol).true_count}

    def _survey_dates(self, *, order_stated: bool) -> None:
        stats = self._stats
        if iso_dates(self._texts) is not None:
            for order in ORDERS:
                stats.readable[order] = stats.values
            return
        stats.has_dates_other_than_iso = True

        dates_by_order = parse_dates(self._texts, ORDERS, stated=order_stated)
        has_short_year = ~_matches(self._texts, _FOUR_DIGIT_YEAR)
        this_year = date.today().year
        for order, dates in zip(ORDERS, dates_by_order, strict=True):
            self._count_fits(order, dates)
            is_future = _mask(pc.greater(pc.year(dates), this_year))
            example = self._first(has_short_year & is_future)
            if example:
                stats.in_future[order] = example

        orders_differ = np.zeros(len(self._texts), dtype=bool)
        for dates, other_dates in combinations(dates_by_order, 2):
            orders_differ |= _differ(dates, other_dates)
        stats.depends_on_order = self._first(orders_differ)

    def _count_fits(self, style: Style, values: pa.Array) -> None:
        """Record which texts a style could read. `values` is null for the others."""
        fits = np.asarray(values.is_valid())
        self._stats.readable[style] = self._count_rows(fits & self._is_value)
        unreadable = self._first(~fits & self._is_value)
        if unreadable:
            self._stats.unreadable[style] = unreadable

    def _count_rows(self, is_marked: Bools) -> int:
        """Count the cells that hold one of the marked texts."""
        return int(self._rows_with_text[is_marked].sum())

    def _first(self, is_marked: Bools) -> Example | None:
        """Find the first cell that holds one of the marked texts."""
        if not is_marked.any():
            return None
        code = int(is_marked.argmax())
        row = (self._codes == code).argmax()
        line = int(self._lines[row])
        text = self._texts[code].as_py()
        return Example(line, text[:200])


def _matches(texts: pa.Array, pattern: str) -> Bools:
    return _mask(pc.match_substring_regex(texts, pattern))


def _differ(values: pa.Array, other_values: pa.Array) -> Bools:
    """Mark where both have a value, and not the same one."""
    return _mask(pc.not_equal(values, other_values))


def _mask(condition: pa.Array) -> Bools:
    return np.asarray(condition.fill_null(False))
