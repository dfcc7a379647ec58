"""Splits delimited text into cells.

The `csv` module reads the two ends of a file, where titles and totals are, and any stretch with a fault, since it
can tell the line. Arrow reads the sound stretches between, many times faster.
"""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from foldwise.core.reading.cells.chunks import CHUNK_BYTES, Chunk, Reading, Source, TextRow
from foldwise.core.reading.formats.blocks import split_block
from foldwise.core.reading.formats.body import body_chunks
from foldwise.core.reading.formats.dialect import LONGEST_LINE, Dialect, choose_dialect
from foldwise.core.reading.formats.layout import find_layout
from foldwise_client.errors import Invalid

_TAIL_BYTES = 1 << 16
_SAMPLE_BYTES = 1 << 20


def read_delimited(path: Path, reading: Reading) -> Source:
    with path.open("rb") as file:
        splitter = _Splitter(file, reading)
        layout, first_rows = find_layout(splitter.rows(), reading)
        position = file.tell()

    def parts() -> Iterator[TextRow | Chunk]:
        yield from first_rows
        with path.open("rb") as splitter.file:
            splitter.file.seek(position)
            yield from splitter.rest(len(layout.names), size=path.stat().st_size)

    return Source(layout.names, body_chunks(parts(), layout, reading))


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

    def rows(self) -> Iterator[TextRow]:
        predictions: list[str] = []

        def lines() -> Iterator[str]:
            while line := self._next_line():
                predictions.append(line)
                yield line

        first = self.line + 1
        try:
            for cells in self.dialect.split(lines()):
                # A quote that is never closed swallows the rows after it, so such a record must be flawless.
                if (len(predictions) > 1 or (cells and "\n" in cells[-1])) and not self.dialect.is_well_quoted(
                    predictions
                ):
                    raise _unclosed_quote(first)
                yield TextRow(first, cells)
                first = self.line + 1
                predictions.clear()
        except csv.Error:
            raise _unclosed_quote(first) from None

    def rest(self, width: int, *, size: int) -> Iterator[TextRow | Chunk]:
        # Each column of a chunk has a fixed cost, so a wide table takes longer stretches.
        stretch = min(max(CHUNK_BYTES, width << 15), 4 * CHUNK_BYTES)
        in_bulk = self.dialect.delimiter != " " and not self.reading.options.skip_footer
        while in_bulk and (left := size - _TAIL_BYTES - (start := self.file.tell())) > 0:
            block = self.file.read(min(stretch, left)) + self.file.readline(LONGEST_LINE)
            if found := split_block(block, width, self.dialect, self.reading.read_as.missing_values):
                yield Chunk(found.columns, self.line + 1 + found.starts)
                self.line += found.lines
                self.reading.read_as.empty_rows += found.blank_lines
                self.file.seek(start + found.size)
                continue
            self.file.seek(start)
            for row in self.rows():
                yield row
                if self.file.tell() >= start + len(block):
                    break
        yield from self.rows()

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


def _unclosed_quote(line: int) -> Invalid:
    return Invalid(
        "unclosed_quote",
        f"A quote opened on line {line} is not closed: the file is truncated, or the mark is part of the text.",
        remedy="Send the whole file, double the mark inside a quoted cell, or set quote=none.",
        field="quote",
    )
