"""Finds where the table starts in a text file or a sheet, and whether its first row names the columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.reading.cells.chunks import TextRow
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.formats.first_rows import FirstRows, is_value, take_first_rows
from foldwise.core.reading.formats.titles import count_title_rows, is_bracketed
from foldwise_client.errors import quoted

TITLE_SKIPPED = finding_kind("title_skipped", "info", "Lines above the table were left out.")
UNITS_SKIPPED = finding_kind("units_row_skipped", "warning", "A row of units under the header was left out.")
NO_HEADER = finding_kind("no_header", "info", "The first row is data, so the columns were given names.")
UNSURE_HEADER = finding_kind("ambiguous_header", "warning", "The first row could be either names or data.")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """One for each cell of a row. It is empty where a column has none."""
    needed_cells: int
    """How many cells a row must have. Any after them are spare separators."""


def find_layout(stream: Iterator[TextRow], reading: Reading) -> tuple[Layout, list[TextRow]]:
    """Give the layout, and the data rows that had to be taken from the stream to find it."""
    sample = take_first_rows(stream, reading)
    first_row, *rows = _without_titles(sample, reading)

    has_header = reading.options.header
    if has_header is None:
        has_header = _is_header(first_row, sample, reading)
    reading.read_as.header = has_header
    reading.read_as.units_row = False

    if not has_header:
        rows.insert(0, first_row)
        needed_cells = min(sample.width, _used_width(rows))
        return Layout([""] * sample.width, needed_cells), rows

    if rows and _skips_as_units(rows[0], sample, reading):
        reading.read_as.units_row = True
        rows = rows[1:]
    return _layout_under(first_row, rows, sample.width, reading), rows


def _without_titles(sample: FirstRows, reading: Reading) -> list[TextRow]:
    """Give the sample's rows from the top of the table on, and record what lay above."""
    read_as = reading.read_as
    stated_lines = reading.options.skip_rows
    title_count = count_title_rows(sample) if stated_lines is None else 0
    titles = sample.rows[:title_count]
    rows = sample.rows[title_count:]
    read_as.skip_rows = rows[0].line - 1

    # Blank lines above the table are counted in `skip_rows`, so they are not counted as empty rows too.
    title_lines = sum(map(_lines_taken, titles))
    blank_lines = read_as.skip_rows - (stated_lines or 0) - title_lines
    if blank_lines > 0:
        read_as.empty_rows = max(read_as.empty_rows - blank_lines, 0)

    if titles:
        first_title = quoted(" ".join(titles[0].filled))
        message = f"The table starts on line {rows[0].line}. What is above it was left out, from {first_title} on."
        reading.report(TITLE_SKIPPED(message, remedy="If not, set skip_rows.", lines=read_as.skip_rows))
    return rows


def _lines_taken(row: TextRow) -> int:
    text = "".join(row.cells)
    return 1 + text.count("\n")


def _layout_under(header: TextRow, rows: list[TextRow], width: int, reading: Reading) -> Layout:
    """Take the names from the header, and add a blank one for any column that it leaves out."""
    names = [cell.strip() for cell in header.cells]
    has_stated_index = reading.options.index_column and len(names) == width - 1
    if has_stated_index or _has_row_names(names, rows, width):
        names.insert(0, "")

    needed_cells = _used_cells(names)
    # The rows may end in more spare separators than the header does.
    if _used_width(rows) <= len(names):
        names += [""] * (width - len(names))
    return Layout(names, needed_cells)


def _is_header(row: TextRow, sample: FirstRows, reading: Reading) -> bool:
    """Guess whether the table's first row holds names, and report a guess that could be wrong."""
    is_header, is_sure = _guess_header(row, sample)
    if not is_sure:
        taken_for = "names" if is_header else "data"
        other_setting = "false" if is_header else "true"
        message = f"Line {row.line} could be column names or data, and was read as {taken_for}."
        reading.report(UNSURE_HEADER(message, remedy=f"If that is wrong, set header={other_setting}.", line=row.line))
    elif not is_header:
        message = f"Line {row.line} looks like data, so the columns are named column_1, column_2 and so on."
        reading.report(NO_HEADER(message, remedy="If it holds names, set header=true.", line=row.line))
    return is_header


def _guess_header(row: TextRow, sample: FirstRows) -> tuple[bool, bool]:
    """Say whether the row holds names, and whether that is sure.

    Words above columns of numbers speak for names. Numbers, and labels that come again below, speak for data.
    """
    # R writes no cell above its row names.
    lacks_one_cell = len(row.cells) == sample.width - 1
    if lacks_one_cell and not all(map(is_value, row.filled)):
        return True, True

    words = sample.count_words(row)
    numbers = [cell for cell in sample.in_value_columns(row) if is_value(cell)]
    recurring_labels = sample.count_recurring_labels(row)
    if _is_numbering(numbers):
        is_header = True
        is_sure = words > 0
    elif words:
        is_mostly_words = words >= len(numbers)
        is_header = is_mostly_words or not recurring_labels
        is_sure = is_mostly_words and (words > 1 or not recurring_labels)
    elif numbers:
        is_header = False
        is_sure = recurring_labels > 0 or len(numbers) == len(row.filled)
    else:
        is_header = 2 * recurring_labels <= len(row.filled)
        is_sure = not recurring_labels
    return is_header, is_sure


def _is_numbering(cells: list[str]) -> bool:
    """Whether the cells count upward, as a frame's default names or a run of years do."""
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    first = numbers[0]
    has_usual_start = first == 0 or 1900 <= first <= 2100
    counts_up = all(later == earlier + 1 for earlier, later in pairwise(numbers))
    return has_usual_start and counts_up


def _skips_as_units(row: TextRow, sample: FirstRows, reading: Reading) -> bool:
    """Decide whether the row under the header is left out, and report it if nobody asked for that."""
    if reading.options.units_row is not None:
        return reading.options.units_row
    if not _looks_like_units(row, sample):
        return False
    message = f"Line {row.line} has words where the rows below have numbers, and was left out as units."
    reading.report(UNITS_SKIPPED(message, remedy="To keep it, set units_row=false.", line=row.line))
    return True


def _looks_like_units(row: TextRow, sample: FirstRows) -> bool:
    words = sample.count_words(row)
    has_values = words < len(sample.in_value_columns(row))
    if has_values or sample.count_recurring_labels(row):
        return False

    # A dash stands for "no unit".
    dashes = sum(row.cell(position) == "-" for position in sample.value_columns)
    if not words:
        # Dashes alone count only in a table that has no other use for them.
        rows_with_dashes = [other for other in sample.rows if "-" in other.filled]
        return rows_with_dashes == [row] and dashes > 1

    units = words + dashes
    holds_only_units = units > 1 and units == len(row.filled)
    has_several_words = words > 1 and len(sample.rows) > 5
    return is_bracketed(row) or holds_only_units or has_several_words


def _has_row_names(names: list[str], rows: list[TextRow], width: int) -> bool:
    """Whether the rows begin with R's row names, above which the header has no cell."""
    lacks_one_name = len(names) == width - 1
    if not lacks_one_name or len(names) < 2 or len(rows) < 2:
        return False
    first_cells = {row.cells[0] for row in rows}
    first_cells_differ = len(first_cells) == len(rows)
    first_row_is_whole = len(rows[0].cells) == width
    return first_cells_differ and first_row_is_whole and _used_width(rows) == width


def _used_width(rows: list[TextRow]) -> int:
    """Count the columns up to the last in which any of these rows holds anything."""
    return max((_used_cells(row.cells) for row in rows), default=0)


def _used_cells(cells: list[str]) -> int:
    """Count the cells up to the last that holds anything."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count
