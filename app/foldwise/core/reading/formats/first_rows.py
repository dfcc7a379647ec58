"""A sample of a file's first rows, and what it shows about any one of them: is it like the rows below, or not?"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from foldwise.core.reading.cells.chunks import MANY_COLUMNS, TextRow
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.missing import USUAL_MARKERS, VALUE_MARKERS
from foldwise.core.reading.formats.dialect import usual_width
from foldwise_client.errors import Invalid

_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 4 * 1024**2
# In so small a sample, the lower half alone would not show the table's width.
_FEW_ROWS = 20
_ROWS_EXAMINED_FOR_VALUES = 30
_MISSING = {"", *USUAL_MARKERS, *VALUE_MARKERS}
_VALUE = re.compile(r"[-+−(<>$€£¥ ]*[.,]?\d([-+−\d.,'’:/ \xa0\u202f%$€£)]|[eET](?=[-+\d]))*(Z|[AP]M)?|[-+]?(?i:inf)")  # noqa: RUF001


def is_value(cell: str) -> bool:
    """Whether the cell is, loosely, a number or a date in any style."""
    return bool(_VALUE.fullmatch(cell))


def no_rows() -> Invalid:
    remedy = "Send a table with at least one row, or check header, skip_rows and skip_footer."
    return Invalid("no_rows", "The table has no data rows.", remedy=remedy)


@dataclass(frozen=True)
class FirstRows:
    rows: list[TextRow]
    """None of them is empty."""
    width: int
    """The usual number of cells in a row."""
    value_columns: list[int]
    """The positions of the columns whose lower rows hold numbers or dates."""

    def in_value_columns(self, row: TextRow) -> list[str]:
        """The row's cells in the columns of numbers or dates, without those that are missing."""
        cells = (row.cell(position) for position in self.value_columns)
        return [cell for cell in cells if cell not in _MISSING]

    def count_words(self, row: TextRow) -> int:
        """Count the cells that hold a word where the rows below hold numbers or dates."""
        return sum(not is_value(cell) for cell in self.in_value_columns(row))

    def is_mostly_words(self, row: TextRow) -> bool:
        """Whether most of the row's cells above numbers or dates are words."""
        cells = self.in_value_columns(row)
        return 2 * self.count_words(row) > len(cells)

    def count_recurring_labels(self, row: TextRow) -> int:
        """Count the row's labels that occur again further down their column, as a name would not."""
        rows_below = [other for other in self.rows if other.line > row.line and other.cells != row.cells]
        label_columns = set(range(self.width)) - set(self.value_columns)
        count = 0
        for position in label_columns:
            label = row.cell(position)
            if label and any(other.cell(position) == label for other in rows_below):
                count += 1
        return count


def take_first_rows(stream: Iterator[TextRow], reading: Reading) -> FirstRows:
    """Take the sample from the stream. A file with no rows is refused."""
    rows = _take_filled_rows(stream, reading)
    if not rows:
        raise no_rows()

    # Titles and headers are in the upper half.
    middle = (len(rows) + 1) // 2
    lower_rows = rows[middle:]

    typical_rows = lower_rows
    if len(rows) <= _FEW_ROWS:
        typical_rows = [row for row in rows if len(row.cells) > 1]
    widths = [len(row.cells) for row in typical_rows]
    width = usual_width(widths) or 1
    reading.limits.check_row_width(width)

    examined_rows = lower_rows[:_ROWS_EXAMINED_FOR_VALUES]
    value_columns = [position for position in range(width) if _holds_values(examined_rows, position)]
    return FirstRows(rows, width, value_columns)


def _take_filled_rows(stream: Iterator[TextRow], reading: Reading) -> list[TextRow]:
    rows: list[TextRow] = []
    size = 0
    for row in stream:
        if row.is_empty:
            reading.count_empty_row(row)
            continue
        filled_cells = len(row.filled)
        # One of them may be an index.
        if filled_cells > reading.limits.max_columns + 1:
            reading.limits.check_columns(filled_cells)

        rows.append(row)
        width = len(row.cells)
        size += len("".join(row.cells)) + width
        most_bytes = _SAMPLE_BYTES * max(1, width / MANY_COLUMNS)
        is_large_enough = size > most_bytes and len(rows) > 10
        if len(rows) == _SAMPLE_ROWS or is_large_enough:
            break
    return rows


def _holds_values(rows: list[TextRow], position: int) -> bool:
    """Whether nine in ten of a column's cells are numbers or dates, not counting missing ones."""
    cells = [row.cell(position) for row in rows]
    present = [cell for cell in cells if cell not in _MISSING]
    if not present:
        return False
    values = sum(map(is_value, present))
    return values >= 0.9 * len(present)
