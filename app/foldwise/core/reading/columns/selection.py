"""Leaves out columns that are not data: an exported index, and spare separators."""

import re
from collections.abc import Sequence

import pyarrow as pa

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.plain import plain
from foldwise.core.reading.cells.chunks import Chunk
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.dates import ORDERS
from foldwise.core.reading.columns.names import tidy
from foldwise.core.reading.columns.stats import ColumnStats
from foldwise_client.errors import quoted

INDEX_DROPPED = finding_kind("index_column_dropped", "info", "An exported index or row names were left out.")
INDEX_KEPT = finding_kind("possible_index_column", "warning", "The first column only numbers the rows.")

# What pandas, readr, Rdatasets and Spark call a column that had no name.
_NAMELESS = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1|rownames|row\.names|_c0")
# How pandas stores an unnamed index in Parquet.
_STORED_INDEX = re.compile(r"__index_level_\d+__")
# Names that an index may get, with the rows that it must count to be taken for one. X is a common name for data too.
_FEWEST_COUNTED_ROWS = {"index": 3, "level_0": 3, "X": 50}
_EXAMINED_ROWS = 1000


def select_columns(
    names: Sequence[str], column_stats: Sequence[ColumnStats], first_chunk: Chunk, reading: Reading
) -> list[int]:
    """Give the positions of the columns to keep."""
    names = [tidy(name) for name in names]
    kept = _without_spare_columns(names, column_stats, reading)
    if reading.options.index_column is False or len(kept) < 2:
        return kept

    stored_index = [position for position in kept if _STORED_INDEX.fullmatch(names[position])]
    index = [position for position in stored_index if _may_be_index(column_stats[position])]
    if reading.options.index_column:
        index = index or kept[:1]
    else:
        # A frame that was saved and loaded twice has two indexes in front. The last column is never one.
        for position in kept[:-1]:
            if position >= len(first_chunk.columns):
                break
            if not _is_index(names[position], column_stats[position], first_chunk.columns[position], reading):
                break
            index.append(position)
        for position in index:
            _report_dropped_index(position, names[position], reading)

    reading.read_as.index_column = bool(index)
    return [position for position in kept if position not in index]


def _without_spare_columns(names: list[str], column_stats: Sequence[ColumnStats], reading: Reading) -> list[int]:
    """Leave out the columns that have neither a name nor a value."""
    kept = []
    for position, stats in enumerate(column_stats):
        holds_anything = stats.values or stats.marker
        if names[position] or holds_anything or reading.has_types:
            kept.append(position)

    # Without a header, an empty column between others keeps its place so that the numbering follows the file.
    if kept and reading.read_as.header is False:
        last = kept[-1]
        kept = list(range(last + 1))
    reading.read_as.empty_columns = len(names) - len(kept)
    return kept


def _may_be_index(stats: ColumnStats) -> bool:
    """False for measurements and dates, which are data even where a frame had them as its index."""
    holds_dates = any(stats.reads_as(order) for order in ORDERS)
    return not stats.has_fractions and not holds_dates


def _is_index(name: str, stats: ColumnStats, cells: pa.Array, reading: Reading) -> bool:
    """Whether a leading column is an exported index. Without a header it never is, but a likely one is reported."""
    first_cells = plain(cells.slice(0, _EXAMINED_ROWS), "category")
    texts = [text.strip() for text in first_cells.fill_null("").to_pylist()]

    if reading.read_as.header is False:
        if _counts_rows(texts, at_least=10):
            message = "Column 'column_1' numbers the rows. As a feature, it tells a model their order."
            remedy = "To leave it out, set index_column=true."
            reading.report(INDEX_KEPT(message, remedy=remedy, column="column_1"))
        return False

    if name in _FEWEST_COUNTED_ROWS:
        return _counts_rows(texts, at_least=_FEWEST_COUNTED_ROWS[name])
    if not _NAMELESS.fullmatch(name) or not _may_be_index(stats):
        return False
    # Frames that were stacked repeat their index, so it need not be unique.
    distinct = len(set(texts))
    has_few_repeats = 3 * distinct > len(texts)
    return has_few_repeats and all(texts)


def _counts_rows(texts: list[str], *, at_least: int) -> bool:
    """Whether the cells count up from 0 or from 1."""
    rows = len(texts)
    if rows < at_least:
        return False
    numbers = [str(number) for number in range(rows + 1)]
    from_zero = numbers[:-1]
    from_one = numbers[1:]
    return texts in (from_zero, from_one)


def _report_dropped_index(position: int, name: str, reading: Reading) -> None:
    description = quoted(name) if name else "which has no name"
    message = f"Column {position + 1}, {description}, was left out as an exported index or row names."
    reading.report(INDEX_DROPPED(message, remedy="To keep it, set index_column=false."))
