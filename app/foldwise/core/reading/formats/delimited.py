"""Reads delimited text, one block of lines at a time.

Most blocks are passed on as columns. The two ends of a file, where titles and totals are, and any block with a ragged
row are passed on row by row, which is several times slower.
"""

from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path

from foldwise.core.reading.cells.chunks import CHUNK_BYTES, Chunk, RawTable, TextRow
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.formats.body import body_chunks
from foldwise.core.reading.formats.csv_parser import Block, split_block
from foldwise.core.reading.formats.dialect import choose_dialect
from foldwise.core.reading.formats.layout import find_layout
from foldwise_client.errors import Invalid

LONGEST_LINE = 8 * 1024**2

_HEAD_LINES = 300
_HEAD_BYTES = 8 * 1024**2
_DIALECT_LINES = 300
_DIALECT_BYTES = 1024**2
_TAIL_BYTES = 64 * 1024
# Each column of a chunk has a fixed cost, so a wide table takes longer blocks.
_BLOCK_BYTES_PER_COLUMN = 32 * 1024


def read_delimited(path: Path, reading: Reading) -> RawTable:
    file = _DelimitedFile(path, reading)
    layout, first_rows = find_layout(file.head_rows(), reading)

    def parts() -> Iterator[TextRow | Chunk]:
        yield from first_rows
        yield from file.rest(width=len(layout.names))

    return RawTable(layout.names, body_chunks(parts(), layout, reading))


class _DelimitedFile:
    """A file of UTF-8 text, and how far it has been read."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path = path
        self._reading = reading
        self._size = path.stat().st_size
        self._offset = 0
        self._lines_read = 0
        self._unused_rows: Iterator[TextRow] = iter(())

        self._skip_lines(reading.options.skip_rows or 0)
        self._dialect = choose_dialect(self._first_lines(), reading.options)
        reading.read_as.delimiter = self._dialect.delimiter
        reading.read_as.quote = self._dialect.quote or "none"
        reading.read_as.backslash_escapes = self._dialect.backslash_escapes

    def head_rows(self) -> Iterator[TextRow]:
        """Go through the rows while their width is unknown. `rest` goes on where the caller stops."""
        while self._offset < self._size:
            lines = islice(self._peek_lines(_HEAD_BYTES), _HEAD_LINES)
            size = sum(len(line) for line in lines)
            rows = list(self._take_block(size, width=1).rows())
            self._unused_rows = iter(rows)
            yield from self._unused_rows

    def rest(self, *, width: int) -> Iterator[TextRow | Chunk]:
        yield from self._unused_rows

        block_bytes = max(CHUNK_BYTES, width * _BLOCK_BYTES_PER_COLUMN)
        block_bytes = min(block_bytes, 4 * CHUNK_BYTES)
        tail_start = self._size - _TAIL_BYTES
        while self._offset < tail_start:
            size = min(block_bytes, tail_start - self._offset)
            yield from self._in_bulk(self._take_block(size, width=width), width)

        while self._offset < self._size:
            yield from self._take_block(_TAIL_BYTES, width=width).rows()

    def _in_bulk(self, block: Block, width: int) -> Iterator[TextRow | Chunk]:
        """Pass a block on as columns, unless its rows need a closer look."""
        is_empty = block.regular.empty_rows()
        # If empty rows run on to the end of the file, a totals row may stand just above them.
        may_hold_footer = self._reading.options.skip_footer or is_empty[-2:].all()
        has_other_widths = block.ragged or len(block.regular.columns) != width
        if has_other_widths or may_hold_footer:
            yield from block.rows()
            return
        if is_empty.any():
            yield from block.regular.filter(is_empty).rows()
        yield block.regular.filter(~is_empty)

    def _take_block(self, size: int, *, width: int) -> Block:
        """Split about `size` bytes into rows, and move on past them. It takes at least one row."""
        first_line = self._lines_read + 1
        while True:
            text = self._peek_text(size)
            block = split_block(text, self._dialect, width=width, first_line=first_line)
            if block.line_count:
                break
            if self._offset + len(text) >= self._size or len(text) > LONGEST_LINE:
                raise _unclosed_quote(first_line)
            size = 2 * len(text)

        if block.badly_quoted_line is not None:
            raise _unclosed_quote(block.badly_quoted_line)
        self._reading.limits.check_row_width(max((row.width for row in block.ragged), default=0))

        # A row that the block cuts in two is left for the next block.
        unused_lines = text.count(b"\n") - block.line_count
        end = len(text)
        for _ in range(unused_lines):
            end = text.rfind(b"\n", 0, end - 1) + 1
        self._offset += end
        self._lines_read += block.line_count
        return block

    def _peek_text(self, size: int) -> bytes:
        """Read `size` bytes and the rest of their last line, without moving on."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            text = file.read(size)
            if not text.endswith(b"\n"):
                text += file.readline(LONGEST_LINE)

        last_line_start = text.rfind(b"\n", 0, -1) + 1
        if len(text) - last_line_start >= LONGEST_LINE:
            raise _line_too_long(self._lines_read + text.count(b"\n", 0, last_line_start) + 1)
        return text if text.endswith(b"\n") else text + b"\n"

    def _peek_lines(self, most_bytes: int) -> Iterator[bytes]:
        """Read lines without moving on. The line that reaches `most_bytes` is the last."""
        end = min(self._offset + most_bytes, self._size)
        line_number = self._lines_read
        with self._path.open("rb") as file:
            file.seek(self._offset)
            while file.tell() < end:
                line = file.readline(LONGEST_LINE)
                line_number += 1
                if len(line) == LONGEST_LINE:
                    raise _line_too_long(line_number)
                yield line

    def _skip_lines(self, count: int) -> None:
        lines = self._peek_lines(self._size)
        for line in islice(lines, min(count, self._size)):
            self._offset += len(line)
            self._lines_read += 1

    def _first_lines(self) -> list[str]:
        """Give the lines by which the dialect is chosen. Blank ones at the top say nothing."""
        lines = self._peek_lines(_DIALECT_BYTES)
        from_first_filled = dropwhile(lambda line: line == b"\n", lines)
        texts = [line.decode() for line in islice(from_first_filled, _DIALECT_LINES)]
        # The last line may lack its line break.
        return [text.removesuffix("\n") + "\n" for text in texts]


def _line_too_long(line: int) -> Invalid:
    return Invalid(
        "line_too_long",
        f"Line {line} is longer than {LONGEST_LINE:,} bytes.",
        remedy="Save the table with one row on each line.",
    )


def _unclosed_quote(line: int) -> Invalid:
    return Invalid(
        "unclosed_quote",
        f"A quote opened on line {line} is not closed: the file is truncated, or the mark is part of the text.",
        remedy="Send the whole file, double the mark inside a quoted cell, or set quote=none.",
        field="quote",
    )
