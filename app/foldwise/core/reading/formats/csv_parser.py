"""Splits a block of delimited text into rows and cells. Arrow does the splitting, for every line of every file.

Arrow wants all rows to be equally wide, and counts rows but not lines. So rows of other widths are set aside and split
when they are asked for, and line numbers are worked out from the line breaks inside cells.
"""

import codecs
import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foldwise.core.data.arrays import Ints
from foldwise.core.reading.cells.chunks import Chunk, TextRow
from foldwise.core.reading.formats.quoting import Dialect

_MOST_CELLS_PER_BYTE = 4


class RaggedRow(NamedTuple):
    """A row that has another number of cells than was expected. It is not split yet."""

    line: int
    width: int
    text: str


@dataclass(frozen=True)
class Block:
    """The whole rows in a block of text."""

    regular: Chunk
    """The rows of the expected width, and the blank lines. Where those are most of the text, that width is 1."""
    ragged: list[RaggedRow]
    line_count: int
    """How many lines these rows take. If the text has more, it ends inside a quoted cell."""
    badly_quoted_line: int | None
    """The first row that spans several lines and has a fault in its quotes, so that it may have swallowed others."""
    dialect: Dialect

    def rows(self) -> Iterator[TextRow]:
        """Go through all the rows, whatever their width, in the order of the file."""
        rows_by_width = defaultdict(list)
        for row in self.ragged:
            rows_by_width[row.width].append(row)

        chunks = [self.regular]
        for width, rows in rows_by_width.items():
            text = "".join(f"{row.text}\n" for row in rows)
            columns, _ = _split(text.encode(), width, self.dialect)
            lines = np.array([row.line for row in rows])
            chunks.append(Chunk(columns, lines))

        # Rows sort by their line.
        streams = [chunk.rows() for chunk in chunks]
        return heapq.merge(*streams)


def split_block(text: bytes, dialect: Dialect, *, width: int, first_line: int = 1) -> Block:
    """Split text that begins at the start of a row and ends with a line break. `width` is the usual row's."""
    # The last row is always dropped. It is this blank line, unless a quote that is still open swallows that.
    text = dialect.without_padding(text) + b"\n"
    characters = np.frombuffer(text, np.uint8)
    line_ends = np.flatnonzero(characters == ord("\n"))
    # Arrow gives a blank line a cell in every column, so many of them would take far more memory than their text.
    if len(line_ends) * width > _MOST_CELLS_PER_BYTE * len(text):
        width = 1
    columns, invalid_rows = _split(text, width, dialect)

    row_count = len(columns[0]) + len(invalid_rows)
    is_regular = np.ones(row_count, dtype=bool)
    # Arrow numbers rows from 1.
    invalid_positions = [row.number - 1 for row in invalid_rows]
    is_regular[invalid_positions] = False

    lines_in_row = np.ones(row_count, dtype=np.int64)
    if row_count < len(line_ends):
        lines_in_row[is_regular] += _line_breaks_in_cells(columns)
        for position, row in zip(invalid_positions, invalid_rows, strict=True):
            lines_in_row[position] += row.text.count("\n")
    lines_before_row = np.cumsum(lines_in_row) - lines_in_row
    line_of_row = first_line + lines_before_row

    last_row = row_count - 1
    is_regular[last_row] = False
    regular_lines = line_of_row[is_regular]
    regular_columns = [cells.slice(0, len(regular_lines)) for cells in columns]

    ragged = []
    for position, row in zip(invalid_positions, invalid_rows, strict=True):
        if position != last_row:
            line = int(line_of_row[position])
            ragged.append(RaggedRow(line, row.actual_columns, row.text))

    bad_row = _first_badly_quoted_row(text, dialect, line_ends, lines_before_row)
    return Block(
        regular=Chunk(regular_columns, regular_lines),
        ragged=ragged,
        line_count=int(lines_before_row[last_row]),
        badly_quoted_line=None if bad_row is None else int(line_of_row[bad_row]),
        dialect=dialect,
    )


def _line_breaks_in_cells(columns: list[pa.Array]) -> Ints:
    """Count the line breaks in all the cells of each row."""
    rows = len(columns[0])
    breaks_in_row = np.zeros(rows, dtype=np.int64)
    for cells in columns:
        breaks_in_cell = pc.count_substring(cells, "\n").fill_null(0)
        breaks_in_row += np.asarray(breaks_in_cell)
    return breaks_in_row


def _first_badly_quoted_row(text: bytes, dialect: Dialect, line_ends: Ints, lines_before_row: Ints) -> int | None:
    """Check the rows that span several lines. In a row of one line, a stray quote is only text."""
    long_rows = np.flatnonzero(np.diff(lines_before_row) > 1)
    if not long_rows.size:
        return None

    line_starts = np.concatenate([[0], line_ends + 1])
    row_starts = line_starts[lines_before_row]
    starts = row_starts[long_rows].tolist()
    ends = row_starts[long_rows + 1].tolist()
    texts = [text[start:end] for start, end in zip(starts, ends, strict=True)]

    is_well_quoted = dialect.are_well_quoted(texts)
    if is_well_quoted.all():
        return None
    first_fault = is_well_quoted.argmin()
    return int(long_rows[first_fault])


def _split(text: bytes, width: int, dialect: Dialect) -> tuple[list[pa.Array], list[csv.InvalidRow]]:
    """Give the columns of the rows that have this width, and Arrow's notes on the other rows."""
    invalid_rows = []

    def set_aside(row: csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "skip"

    # Arrow drops a leading byte-order mark. A row must split in one way, whether it comes first or not.
    if text.startswith(codecs.BOM_UTF8):
        text = codecs.BOM_UTF8 + text

    names = [str(position) for position in range(width)]
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            escape_char="\\" if dialect.backslash_escapes else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return [_in_one_piece(column) for column in table.columns], invalid_rows


def _in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    # Combining copies even a single piece.
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
