"""Finds the rows above a table: a title, export details, or the names of groups of columns."""

from itertools import pairwise

from foldwise.core.reading.cells.chunks import TextRow
from foldwise.core.reading.formats.first_rows import FirstRows, is_value

_MOST_TITLE_ROWS = 100


def count_title_rows(sample: FirstRows) -> int:
    """Count the sample's rows that lie above the table."""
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
    is_wide_enough = len(top_row.cells) >= sample.width - 1
    if is_wide_enough and sample.is_mostly_words(top_row):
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
    """Whether the row is short, a comment, or far emptier than the table's rows, which fill `most_filled` cells."""
    filled = row.filled
    has_one_cell = len(filled) == 1
    is_short = has_one_cell and len(row.cells) < sample.width

    has_other_width = len(row.cells) != sample.width
    is_comment = _starts_with_hash(row) and (has_one_cell or has_other_width)

    fills_half_at_most = len(filled) <= most_filled / 2
    fills_two_at_most = len(filled) <= min(2, most_filled - 1)
    is_sparse = fills_half_at_most or fills_two_at_most
    return is_short or is_comment or is_sparse


def _names_groups_of_columns(row: TextRow, row_below: TextRow, sample: FirstRows, most_filled: int) -> bool:
    """Whether the row has fewer different names than the one below, which names every column in its own way."""
    names_below = len(set(row_below.filled))
    below_names_every_column = names_below == len(row_below.filled) == most_filled
    if not below_names_every_column or len(set(row.filled)) >= names_below:
        return False
    both_hold_names = sample.is_mostly_words(row) and sample.is_mostly_words(row_below)
    return both_hold_names and not is_bracketed(row_below)


def _starts_with_hash(row: TextRow) -> bool:
    return row.filled[0].startswith("#")


def _cannot_be_data(row: TextRow, sample: FirstRows, most_filled: int) -> bool:
    filled = row.filled
    is_lone_text = len(filled) == 1 and not is_value(filled[0])
    has_other_width = len(row.cells) != sample.width
    if has_other_width and (is_lone_text or _starts_with_hash(row)):
        return True
    # A spreadsheet puts a title in the first cell, and pads it to the table's width.
    is_padded_title = is_lone_text and most_filled > 2 and bool(row.cell(0))
    return is_padded_title and not sample.count_recurring_labels(row)
