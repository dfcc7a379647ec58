"""Splits a long block of delimited text with Arrow, where that is sure to agree with reading row by row."""

import csv
import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from foldwise.core.reading.cells.chunks import SEPARATORS
from foldwise.core.reading.formats.dialect import Dialect


@dataclass(frozen=True)
class Block:
    columns: list[pa.Array]
    starts: NDArray[np.int64]
    """The line of the block on which each row starts, from 0."""
    lines: int
    size: int
    blank_lines: int = 0


def split_block(block: bytes, width: int, dialect: Dialect, markers: list[str]) -> Block | None:
    """The whole rows in a block that starts with one, or None if it needs reading row by row."""
    if not block.endswith(b"\n"):
        return None
    columns = _columns(block, width, dialect, markers)
    lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    if columns and len(columns[0]) == lines and "\n" not in (columns[-1][-1].as_py() or ""):
        return Block(columns, np.arange(lines), lines, len(block))
    # Blank lines or line breaks in cells. The strict parser finds the rows, and vouches for their quotes.
    stream, starts, taken, blank, length = io.BytesIO(block), [], 0, 0, 0
    records = dialect.split(map(bytes.decode, stream), strict=True)
    try:
        for cells in records:
            if cells:
                starts.append(taken)
            else:
                blank += 1
            taken, length = records.line_num, stream.tell()
    except csv.Error:
        if stream.tell() < len(block) or not starts:
            return None
        columns = _columns(block[:length], width, dialect, markers)
    if not columns or len(columns[0]) != len(starts):
        return None
    return Block(columns, np.array(starts), taken, length, blank)


def _columns(block: bytes, width: int, dialect: Dialect, markers: list[str]) -> list[pa.Array] | None:
    """Arrow's reading of the block, unless a row is ragged, empty or padded before a quote."""
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                escape_char=dialect.backslash_escapes and "\\",
                newlines_in_values=True,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["", *markers],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not table.num_rows:
        return None
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    if _may_have_empty_row(columns):
        return None
    # Arrow takes a quote that follows padding for text.
    padded = dialect.quote and dialect.quote.encode() in block and f" {dialect.quote}".encode() in block
    if padded and any(pc.any(pc.match_substring_regex(cells, f"^ +{dialect.quote}")).as_py() for cells in columns):
        return None
    return columns


def _may_have_empty_row(columns: list[pa.Array]) -> bool:
    empty = np.ones(len(columns[0]), dtype=bool)
    for cells in columns:
        empty &= (
            pc.equal(pc.utf8_trim(pc.utf8_trim_whitespace(cells), SEPARATORS), "")
            .fill_null(True)
            .to_numpy(zero_copy_only=False)
        )
        if not empty.any():
            return False
    return True
