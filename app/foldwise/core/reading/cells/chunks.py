"""What every format is reduced to: chunks of columns. A column is text, unless its file declares a type."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Bools, Ints

CHUNK_CELLS = 500_000
CHUNK_BYTES = 8 * 1024**2
# Each column of each chunk has a fixed cost, so from this many columns on, chunks grow and get no shorter.
MANY_COLUMNS = 2000
# A spreadsheet can leave these in a row that holds nothing else.
SEPARATORS = ",;|\t "


class TextRow(NamedTuple):
    """One row of text cells, and the line on which it starts."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        """The cells that are not blank, without their padding."""
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def is_empty(self) -> bool:
        text = "".join(self.cells).strip()
        return not text.strip(SEPARATORS)

    def cell(self, position: int) -> str:
        """A cell without its padding. Past the end of the row, cells are blank."""
        if position >= len(self.cells):
            return ""
        return self.cells[position].strip()

    def widened(self, width: int) -> "TextRow":
        """The row, filled out with blank cells."""
        missing_cells = width - len(self.cells)
        if not missing_cells:
            return self
        return TextRow(self.line, self.cells + [""] * missing_cells)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, as one array for each column, and the line on which each row starts."""

    columns: list[pa.Array]
    lines: Ints

    def __len__(self) -> int:
        return len(self.lines)

    def filter(self, kept: Bools) -> "Chunk":
        if kept.all():
            return self
        columns = [cells.filter(kept) for cells in self.columns]
        return Chunk(columns, self.lines[kept])

    def empty_rows(self) -> Bools:
        """Mark the rows of a chunk of text that hold nothing but separators."""
        is_empty = np.ones(len(self), dtype=bool)
        for cells in self.columns:
            content = pc.utf8_trim(pc.utf8_trim_whitespace(cells), SEPARATORS)
            is_blank = pc.equal(content, "").fill_null(True)
            is_empty &= np.asarray(is_blank)
            if not is_empty.any():
                break
        return is_empty

    def rows(self) -> Iterator[TextRow]:
        """Go through a chunk of text row by row. Only some rows are Python strings at any time."""
        step = rows_in_chunk(len(self.columns))
        for start in range(0, len(self), step):
            columns = [cells.slice(start, step).to_pylist() for cells in self.columns]
            lines = self.lines[start : start + step].tolist()
            cells_by_row = zip(*columns, strict=True)
            for line, cells in zip(lines, cells_by_row, strict=True):
                yield TextRow(line, [cell or "" for cell in cells])


@dataclass(frozen=True)
class RawTable:
    """A table as its format's reader gives it, before any column's type is decided."""

    names: list[str]
    """Empty where a column has none. JSON adds to the list as its chunks are read."""
    chunks: Iterator[Chunk]
    declared: dict[int, pa.Field] = field(default_factory=dict)
    """The types that the file states, by column position. A plain string may yet spell a number or a date."""


def rows_in_chunk(width: int) -> int:
    """Give the number of rows that fill a chunk of this many columns."""
    counted_columns = min(max(width, 1), MANY_COLUMNS)
    return max(CHUNK_CELLS // counted_columns, 1)


class ChunkBuilder:
    """Gathers rows into chunks. Short rows are filled out with blanks."""

    def __init__(self) -> None:
        self._rows: list[TextRow] = []
        self._width = 0
        self._characters = 0

    def add(self, row: TextRow) -> Iterator[Chunk]:
        """Take a row, and yield a chunk if that fills one."""
        self._rows.append(row)
        self._width = max(self._width, len(row.cells))
        self._characters += len("".join(row.cells))

        most_characters = CHUNK_BYTES * max(1, self._width / MANY_COLUMNS)
        if len(self._rows) >= rows_in_chunk(self._width) or self._characters >= most_characters:
            yield from self.flush()

    def flush(self) -> Iterator[Chunk]:
        """Yield the rows gathered so far, if there are any."""
        if not self._rows:
            return
        cells_by_row = [row.widened(self._width).cells for row in self._rows]
        cells_by_column = zip(*cells_by_row, strict=True)
        columns = [pa.array(cells, pa.string()) for cells in cells_by_column]
        lines = np.array([row.line for row in self._rows])

        self._rows = []
        self._width = 0
        self._characters = 0
        yield Chunk(columns, lines)


def chunked(rows: Iterator[TextRow]) -> Iterator[Chunk]:
    builder = ChunkBuilder()
    for row in rows:
        yield from builder.add(row)
    yield from builder.flush()
