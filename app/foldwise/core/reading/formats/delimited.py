"""Splits delimited text into cells.

The `csv` module reads the two ends of a file, where titles and totals are, and any stretch with a blank line, a line
break in a cell or a fault, since it can tell the line. Arrow reads the even stretches between, many times faster.
"""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from foldwise.core.reading.cells import CHUNK_BYTES, Chunk, Reading, Row, Source
from foldwise.core.reading.formats.body import body_chunks
from foldwise.core.reading.formats.dialect import LONGEST_LINE, Dialect, choose_dialect
from foldwise.core.reading.formats.layout import find_layout
from foldwise.errors import Invalid

_TAIL_BYTES = 1 << 14
_SAMPLE_BYTES = 1 << 20


def read_delimited(path: Path, reading: Reading) -> Source:
    with path.open("rb") as file:
        splitter = _Splitter(file, reading)
        layout, first_rows = find_layout(splitter.rows(), reading)
        position = file.tell()

    def pieces() -> Iterator[Row | Chunk]:
        yield from first_rows
        with path.open("rb") as splitter.file:
            splitter.file.seek(position)
            yield from splitter.rest(len(layout.names), size=path.stat().st_size)

    return Source(layout.names, body_chunks(pieces(), layout, reading))


class _Splitter:
    def __init__(self, file: BinaryIO, reading: Reading) -> None:
        self.file = file
        self.reading = reading
        self.line = 0
        while self.line < (reading.options.skip_rows or 0) and self._next_line():
            pass
        start = file.tell()
        sample = file.read(_SAMPLE_BYTES) + file.readline(LONGEST_LINE)
        file.seek(start)
        self.dialect: Dialect = choose_dialect(sample.decode(errors="ignore").lstrip("\n"), reading.options)
        reading.read_as.delimiter = self.dialect.delimiter
        reading.read_as.quote = self.dialect.quote or "none"
        reading.read_as.backslash_escapes = self.dialect.backslash_escapes

    def rows(self) -> Iterator[Row]:
        record: list[str] = []

        def lines() -> Iterator[str]:
            while line := self._next_line():
                record.append(line)
                yield line

        first = self.line + 1
        try:
            for cells in self.dialect.split(lines()):
                # A quote that is never closed swallows the rows after it, so such a record must be flawless.
                if (len(record) > 1 or (cells and "\n" in cells[-1])) and not self.dialect.is_well_quoted(record):
                    raise _unclosed_quote(first)
                yield Row(first, cells)
                first = self.line + 1
                record.clear()
        except csv.Error:
            raise _unclosed_quote(first) from None

    def rest(self, width: int, *, size: int) -> Iterator[Row | Chunk]:
        # Each column of a chunk has a fixed cost, so a wide table takes longer stretches.
        stretch = min(max(CHUNK_BYTES, width << 15), 4 * CHUNK_BYTES)
        even = self.dialect.delimiter != " " and not self.reading.options.skip_footer
        while even and (left := size - _TAIL_BYTES - (start := self.file.tell())) > 0:
            block = self.file.read(min(stretch, left)) + self.file.readline(LONGEST_LINE)
            if (columns := self._split_evenly(block, width)) is not None:
                first, self.line = self.line + 1, self.line + len(columns[0])
                yield Chunk(columns, np.arange(first, self.line + 1))
                continue
            self.file.seek(start)
            for row in self.rows():
                yield row
                if self.file.tell() >= start + len(block):
                    break
        yield from self.rows()

    def _split_evenly(self, block: bytes, width: int) -> list[pa.Array] | None:
        """The columns, if each line of the block is plainly one full row."""
        dialect, names = self.dialect, [str(position) for position in range(width)]
        if not block.endswith(b"\n"):
            return None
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
                    null_values=["", *self.reading.read_as.missing_values],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")):
            return None
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        if "\n" in (columns[-1][-1].as_py() or "") or _may_have_empty_row(columns):
            return None
        # Arrow takes a quote that follows padding for text.
        padded = dialect.quote and dialect.quote.encode() in block and f" {dialect.quote}".encode() in block
        if padded and any(pc.any(pc.match_substring_regex(cells, f"^ +{dialect.quote}")).as_py() for cells in columns):
            return None
        return columns

    def _next_line(self) -> str:
        line = self.file.readline(LONGEST_LINE)
        self.line += bool(line)
        if len(line) == LONGEST_LINE:
            raise Invalid(
                "line_too_long",
                f"Line {self.line} is longer than {LONGEST_LINE:,} bytes.",
                remedy="Save the table with one row on each line.",
            )
        return line.decode().removesuffix("\n") + "\n" if line else ""


def _may_have_empty_row(columns: list[pa.Array]) -> bool:
    empty = np.ones(len(columns[0]), dtype=bool)
    for cells in columns:
        empty &= pc.utf8_is_space(cells).fill_null(True).to_numpy(zero_copy_only=False)
        if not empty.any():
            return False
    return True


def _unclosed_quote(line: int) -> Invalid:
    return Invalid(
        "unclosed_quote",
        f"A quote opened on line {line} is not closed: the file is truncated, or the mark is part of the text.",
        remedy="Send the whole file, double the mark inside a quoted cell, or set quote=none.",
        field="quote",
    )
