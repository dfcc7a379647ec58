"""Finds the rows above a table: a title, export details, or the names of groups of columns."""

from itertools import pairwise

from foldwise.core.reading.cells.chunks import TextRow
from foldwise.core.reading.formats.first_rows import FirstRows, is_value

_MOST_TITLE_ROWS = 100


def count_title_rows(sample: FirstRows) -> int:
    rows = sample.rows[:_MOST_TITLE_ROWS]
    regular_rows = [row for row in sample.rows if len(row.cells) == sample.width]
    most_filled = max((len(row.filled) for row in regular_rows), default=0)

    count = len(rows) - 1
    for position, (row, row_below) in enumerate(pairwise(rows)):
        if _may_be_title(row, sample, most_filled):
            continue
        if _names_groups_of_columns(row, row_below, sample, most_filled):
            return position + 1
        count = position
        break

    top_row = rows[count]
    is_evident_header = sample.is_mostly_words(top_row) and len(top_row.cells) >= sample.width - 1
    if is_evident_header:
        return count

    # With no evident header below, a sparse row may be data with missing values. Only what cannot be a row is left out.
    for position, row in enumerate(rows[:-1]):
        if not _cannot_be_data(row, sample, most_filled):
            return position
    return len(rows) - 1


def is_bracketed(row: TextRow) -> bool:
    """Whether every cell is in brackets, as units such as (kg) often are."""
    return all(cell[0] in "([" for cell in row.filled)


def _may_be_title(row: TextRow, sample: FirstRows, most_filled: int) -> bool:
    filled = row.filled
    has_one_cell = len(filled) == 1
    is_short = has_one_cell and len(row.cells) < sample.width
    is_comment = filled[0].startswith("#") and (has_one_cell or len(row.cells) != sample.width)
    is_sparse = len(filled) <= max(most_filled / 2, min(2, most_filled - 1))
    return is_short or is_comment or is_sparse


def _names_groups_of_columns(row: TextRow, row_below: TextRow, sample: FirstRows, most_filled: int) -> bool:
    """Whether the row has fewer different names than the one below, which names every column in its own way."""
    names_below = len(set(row_below.filled))
    below_names_every_column = names_below == len(row_below.filled) == most_filled
    if not below_names_every_column or len(set(row.filled)) >= names_below:
        return False
    return sample.is_mostly_words(row) and sample.is_mostly_words(row_below) and not is_bracketed(row_below)


def _cannot_be_data(row: TextRow, sample: FirstRows, most_filled: int) -> bool:
    filled = row.filled
    is_lone_text = len(filled) == 1 and not is_value(filled[0])
    if len(row.cells) != sample.width and (is_lone_text or filled[0].startswith("#")):
        return True
    # A spreadsheet puts a title in the first cell, and pads it to the table's width.
    is_padded_title = is_lone_text and most_filled > 2 and bool(row.cell(0))
    return is_padded_title and not sample.count_recurring_labels(row)
