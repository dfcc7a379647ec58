"""Finds where the table starts in a text file or a sheet, and whether its first row names the columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import WIDE, Reading, TextRow
from foldwise.core.reading.columns.missing import USUAL_MARKERS, VALUE_MARKERS
from foldwise.core.reading.formats.dialect import usual_width
from foldwise_client.errors import Invalid, quoted

TITLE_SKIPPED = finding_kind("title_skipped", "info", "Lines above the table were left out.")
UNITS_SKIPPED = finding_kind("units_row_skipped", "warning", "A row of units under the header was left out.")
NO_HEADER = finding_kind("no_header", "info", "The first row is data, so the columns were given names.")
UNSURE_HEADER = finding_kind("ambiguous_header", "warning", "The first row could be either names or data.")

_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 4 << 20
_LONGEST_PREAMBLE = 100
# A spreadsheet may save this many separators on every line, most of them spare.
_WIDEST_SHEET = 16_384
_MISSING = {"", *USUAL_MARKERS, *VALUE_MARKERS}
# Loosely, a number or a date in any style.
_VALUE = re.compile(r"[-+−(<>$€£¥ ]*[.,]?\d([-+−\d.,'’:/ \xa0\u202f%$€£)]|[eET](?=[-+\d]))*(Z|[AP]M)?|[-+]?(?i:inf)")  # noqa: RUF001


@dataclass(frozen=True)
class Layout:
    names: list[str]
    needed: int
    """How many cells a row must have. Any after them are spare separators."""


@dataclass(frozen=True)
class _FirstRows:
    rows: list[TextRow]
    width: int
    value_columns: list[int]

    def words(self, row: TextRow) -> int:
        """How many cells hold a word where the rows below hold numbers or dates."""
        return sum(not _VALUE.fullmatch(cell) for cell in self.in_value_columns(row))

    def in_value_columns(self, row: TextRow) -> list[str]:
        return [cell for position in self.value_columns if (cell := _cell(row, position)) not in _MISSING]

    def recurring(self, row: TextRow) -> int:
        """How many of the row's labels occur again further down their column, as a name would not."""
        below = [other for other in self.rows if other.line > row.line and other.cells != row.cells]
        positions = [position for position in set(range(self.width)) - {*self.value_columns} if _cell(row, position)]
        return sum(any(_cell(other, position) == _cell(row, position) for other in below) for position in positions)

    def is_wordy(self, row: TextRow) -> bool:
        return 2 * self.words(row) > len(self.in_value_columns(row))


def find_layout(stream: Iterator[TextRow], reading: Reading) -> tuple[Layout, list[TextRow]]:
    """The layout, and those data rows that had to be taken from the stream to find it."""
    options, read_as = reading.options, reading.read_as
    sample = _take_sample(stream, reading)
    skipped = _preamble(sample) if options.skip_rows is None else 0
    first, *rows = sample.rows[skipped:]
    read_as.skip_rows = first.line - 1
    read_as.empty_rows -= _blank_lines_above(sample.rows[: skipped + 1], options.skip_rows or 0, read_as.empty_rows)
    if skipped:
        message = f"The table starts on line {first.line}. What is above it was left out, from "
        message += f"{quoted(' '.join(sample.rows[0].filled))} on."
        reading.findings.append(TITLE_SKIPPED(message, remedy="If not, set skip_rows.", lines=read_as.skip_rows))

    read_as.header = _is_header(first, sample, reading) if options.header is None else options.header
    read_as.units_row = False
    if not read_as.header:
        return Layout([""] * sample.width, min(sample.width, _used([first, *rows]))), [first, *rows]
    if rows and (_is_units(rows[0], sample) if options.units_row is None else options.units_row):
        read_as.units_row, units = True, rows.pop(0)
        if options.units_row is None:
            message = f"Line {units.line} has words where the rows below have numbers, and was left out as units."
            reading.findings.append(UNITS_SKIPPED(message, remedy="To keep it, set units_row=false.", line=units.line))
    names = [cell.strip() for cell in first.cells]
    if _has_row_names(names, rows, sample.width) or (options.index_column and len(names) == sample.width - 1):
        names.insert(0, "")
    needed = _used([TextRow(first.line, names)])
    if _used(rows) <= len(names):
        names += [""] * (sample.width - len(names))
    return Layout(names, needed), rows


def _take_sample(stream: Iterator[TextRow], reading: Reading) -> _FirstRows:
    rows: list[TextRow] = []
    size = 0
    for row in stream:
        if row.is_empty:
            reading.skip_empty(row)
            continue
        if len(row.filled) > reading.limits.max_columns + 1:  # One of them may be an index.
            reading.limits.check_columns(len(row.filled))
        rows.append(row)
        size += len("".join(row.cells)) + len(row.cells)
        if len(rows) == _SAMPLE_ROWS or (size > _SAMPLE_BYTES * max(1, len(row.cells) / WIDE) and len(rows) > 10):
            break
    if not rows:
        raise no_rows()
    lower = rows[(len(rows) + 1) // 2 :]
    width = usual_width(row.cells for row in (lower if len(rows) > 20 else [row for row in rows if len(row.cells) > 1]))
    width = width or 1
    if width > max(reading.limits.max_columns + 1, _WIDEST_SHEET):
        reading.limits.check_columns(width)
    value_columns = []
    for position in range(width):
        present = [cell for row in lower[:30] if (cell := _cell(row, position)) not in _MISSING]
        if present and sum(bool(_VALUE.fullmatch(cell)) for cell in present) >= 0.9 * len(present):
            value_columns.append(position)
    return _FirstRows(rows, width, value_columns)


def no_rows() -> Invalid:
    remedy = "Send a table with at least one row, or check header, skip_rows and skip_footer."
    return Invalid("no_rows", "The table has no data rows.", remedy=remedy)


def _blank_lines_above(rows: list[TextRow], start: int, at_most: int) -> int:
    lines = sum(1 + "".join(row.cells).count("\n") for row in rows[:-1])
    return max(0, min(at_most, rows[-1].line - 1 - start - lines))


def _preamble(sample: _FirstRows) -> int:
    """How many rows at the top are a title, export details or group names."""
    rows = sample.rows[:_LONGEST_PREAMBLE]
    full = max((len(row.filled) for row in sample.rows if len(row.cells) == sample.width), default=0)
    for count, (row, below) in enumerate(pairwise(rows)):
        short = len(row.cells) < sample.width and len(row.filled) == 1
        remark = row.filled[0].startswith("#") and (len(row.cells) != sample.width or len(row.filled) == 1)
        sparse = len(row.filled) <= max(full / 2, min(2, full - 1))
        if not (short or remark or sparse):
            grouped = len(set(row.filled)) < len(set(below.filled)) == len(below.filled) == full
            if grouped and sample.is_wordy(row) and sample.is_wordy(below) and not _is_bracketed(below):
                return count + 1
            break
    else:
        count = len(rows) - 1
    top = rows[count]
    if sample.is_wordy(top) and len(top.cells) >= sample.width - 1:
        return count
    # With no evident header below, a sparse row may be data with missing values. Only what cannot be a row is left out.
    for count, row in enumerate(rows[:-1]):
        alone = len(row.filled) == 1 and not _VALUE.fullmatch(row.filled[0])
        padded_title = alone and full > 2 and bool(row.cells[0].strip()) and not sample.recurring(row)
        uneven = len(row.cells) != sample.width and (alone or row.filled[0].startswith("#"))
        if not (uneven or padded_title):
            return count
    return len(rows) - 1


def _is_header(first: TextRow, sample: _FirstRows, reading: Reading) -> bool:
    words, values = sample.words(first), sample.in_value_columns(first)
    numbers = [cell for cell in values if _VALUE.fullmatch(cell)]
    recurring = sample.recurring(first)
    if len(first.cells) == sample.width - 1 and not all(map(_VALUE.fullmatch, first.filled)):
        return True
    if _is_numbering(numbers):
        header, sure = True, bool(words)
    elif words:
        header = words >= len(numbers) or not recurring
        sure = words >= len(numbers) and (words > 1 or not recurring)
    elif numbers:
        header, sure = False, bool(recurring) or len(numbers) == len(first.filled)
    else:
        header, sure = 2 * recurring <= len(first.filled), not recurring
    if not sure:
        message = f"Line {first.line} could be column names or data, and was read as {'names' if header else 'data'}."
        remedy = f"If that is wrong, set header={'false' if header else 'true'}."
        reading.findings.append(UNSURE_HEADER(message, remedy=remedy, line=first.line))
    elif not header:
        message = f"Line {first.line} looks like data, so the columns are named column_1, column_2 and so on."
        reading.findings.append(NO_HEADER(message, remedy="If it holds names, set header=true.", line=first.line))
    return header


def _is_numbering(cells: list[str]) -> bool:
    """Whether the cells count upward, as a frame's default names or a run of years do."""
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        return False
    start = int(cells[0])
    return (start == 0 or 1900 <= start <= 2100) and all(int(b) == int(a) + 1 for a, b in pairwise(cells))


def _is_units(row: TextRow, sample: _FirstRows) -> bool:
    words = sample.words(row)
    if words < len(sample.in_value_columns(row)) or sample.recurring(row):
        return False
    if not words:
        # A dash for "no unit" under every number, in a table that has no other use for dashes.
        dashed = [other for other in sample.rows if "-" in other.filled]
        return dashed == [row] and sum(_cell(row, position) == "-" for position in sample.value_columns) > 1
    return _is_bracketed(row) or words == len(row.filled) > 1 or (words > 1 and len(sample.rows) > 5)


def _is_bracketed(row: TextRow) -> bool:
    return all(cell[0] in "([" for cell in row.filled)


def _has_row_names(names: list[str], rows: list[TextRow], width: int) -> bool:
    """Whether the rows begin with R's row names, above which the header has no cell."""
    distinct = len({row.cells[0] for row in rows}) == len(rows) > 1
    return 2 <= len(names) == width - 1 and _used(rows) == width and distinct and len(rows[0].cells) == width


def _used(rows: list[TextRow]) -> int:
    """The number of cells up to the last that holds anything."""
    ends = (next((n for n in range(len(row.cells), 0, -1) if row.cells[n - 1].strip()), 0) for row in rows)
    return max(ends, default=0)


def _cell(row: TextRow, position: int) -> str:
    return row.cells[position].strip() if position < len(row.cells) else ""
