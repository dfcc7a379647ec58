"""What every format is reduced to: chunks of columns. A column is text, unless its file declares a type."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldwise.core.reading.cells.limits import ReadLimits
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import ReadAs, ReadOptions

CHUNK_CELLS = 500_000
CHUNK_BYTES = 8 << 20
# Each column of each chunk has a fixed cost, so from this many columns on, chunks grow and get no shorter.
WIDE = 2000
# A spreadsheet can leave these in a row that holds nothing else.
SEPARATORS = ",;|\t "


@dataclass(frozen=True)
class Reading:
    """One file being read: what the caller asked for, and the record of what was decided."""

    options: ReadOptions
    limits: ReadLimits
    scratch: Path
    read_as: ReadAs
    findings: list[Finding] = field(default_factory=list)
    separator_lines: list[int] = field(default_factory=list)

    def skip_empty(self, row: "TextRow") -> None:
        self.read_as.empty_rows += 1
        if row.filled:
            self.separator_lines.append(row.line)

    @property
    def has_types(self) -> bool:
        """Whether the format declares types. Its labels are then kept exactly as they are."""
        return self.read_as.format in ("parquet", "arff")

    def spell(self, value: object) -> str:
        """Writes a typed value as text that reads back as the same value."""
        if value is None:
            return ""
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", self.options.decimal or ".")
        return str(value)


class TextRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def is_empty(self) -> bool:
        return not "".join(self.cells).strip().strip(SEPARATORS)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, as one array per column, and the line on which each row starts."""

    columns: list[pa.Array]
    lines: NDArray[np.int64]


@dataclass(frozen=True)
class Source:
    names: list[str]
    """Empty where a column has none. JSON adds to the list as its chunks are read."""
    chunks: Iterator[Chunk]
    declared: dict[int, pa.Field] = field(default_factory=dict)
    """The types that the file states, by column position. A plain string may yet spell a number or a date."""
    place: str = "line"
    """What the chunks' line numbers are called in a message."""


def rows_in_chunk(width: int) -> int:
    return max(CHUNK_CELLS // min(max(width, 1), WIDE), 1)


class ChunkBuilder:
    """Gathers rows into chunks. Short rows are filled out with blanks."""

    def __init__(self) -> None:
        self._rows: list[TextRow] = []
        self._width = self._size = 0

    def add(self, row: TextRow) -> Iterator[Chunk]:
        self._rows.append(row)
        self._width = max(self._width, len(row.cells))
        self._size += len("".join(row.cells))
        if len(self._rows) >= rows_in_chunk(self._width) or self._size >= CHUNK_BYTES * max(1, self._width / WIDE):
            yield from self.flush()

    def flush(self) -> Iterator[Chunk]:
        rows, width = self._rows, self._width
        self._rows, self._width, self._size = [], 0, 0
        if rows:
            columns = zip(*(_widened(row.cells, width) for row in rows), strict=True)
            yield Chunk([pa.array(cells, pa.string()) for cells in columns], np.array([row.line for row in rows]))


def _widened(cells: list[str], width: int) -> Sequence[str]:
    return cells if len(cells) == width else cells + [""] * (width - len(cells))


def chunked(rows: Iterator[TextRow]) -> Iterator[Chunk]:
    builder = ChunkBuilder()
    for row in rows:
        yield from builder.add(row)
    yield from builder.flush()
