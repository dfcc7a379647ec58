"""The first pass over the cells: surveys each chunk, and sets it aside on disk until the types are decided."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.reading.cells.chunks import Chunk, RawTable
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.cells.threads import in_parallel
from foldwise.core.reading.columns.stats import ColumnStats
from foldwise.core.reading.columns.survey import survey
from foldwise.core.reading.formats.first_rows import no_rows

MOST_SPELLINGS_IN_COLUMN = 20_000
MOST_SPELLINGS_IN_TABLE = 2_000_000


@dataclass(frozen=True)
class StagedTable:
    chunk_files: list[Path]
    column_stats: list[ColumnStats]
    first_chunk: Chunk
    rows: int

    def take_columns(self, chunk_file: Path) -> list[pa.Array]:
        """Read a chunk back, and delete its file to make room."""
        with pa.OSFile(str(chunk_file)) as file:
            batch = pa.ipc.open_stream(file).read_next_batch()
        chunk_file.unlink()

        # In JSON, a column may first appear in a later chunk.
        later_columns = len(self.column_stats) - batch.num_columns
        blank = pa.nulls(batch.num_rows, pa.string())
        blank_columns = [blank] * later_columns
        return [*batch.columns, *blank_columns]


def stage(table: RawTable, reading: Reading) -> StagedTable:
    """Go through the table once. A table with no rows is refused."""
    markers = reading.read_as.missing_values
    order_stated = reading.options.date_order is not None

    def save_and_survey(numbered_chunk: tuple[int, Chunk]) -> tuple[Path, Chunk, list[ColumnStats]]:
        number, chunk = numbered_chunk
        chunk_file = reading.scratch / f"chunk-{number}"
        _save(chunk, chunk_file)
        chunk_stats = [survey(cells, chunk.lines, markers, order_stated=order_stated) for cells in chunk.columns]
        return chunk_file, chunk, chunk_stats

    chunk_files = []
    column_stats: list[ColumnStats] = []
    first_chunk = None
    rows = 0
    numbered_chunks = enumerate(_within_limit(table.chunks, reading))
    for chunk_file, chunk, chunk_stats in in_parallel(save_and_survey, numbered_chunks):
        chunk_files.append(chunk_file)
        rows += len(chunk)
        if first_chunk is None:
            first_chunk = chunk
        while len(column_stats) < len(table.names):
            column_stats.append(ColumnStats())
        _add_chunk(column_stats, chunk, chunk_stats)

    if first_chunk is None:
        raise no_rows()
    return StagedTable(chunk_files, column_stats, first_chunk, rows)


def _save(chunk: Chunk, path: Path) -> None:
    names = [str(position) for position in range(len(chunk.columns))]
    batch = pa.record_batch(chunk.columns, names=names)
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, batch.schema) as writer:
        writer.write_batch(batch)


def _add_chunk(column_stats: list[ColumnStats], chunk: Chunk, chunk_stats: list[ColumnStats]) -> None:
    for stats, later_stats, cells in zip(column_stats, chunk_stats, chunk.columns, strict=False):
        stats.add(later_stats)
        if cells.type == pa.string():
            share_of_table = MOST_SPELLINGS_IN_TABLE // len(column_stats)
            stats.add_spellings(cells, most=min(MOST_SPELLINGS_IN_COLUMN, share_of_table))


def _within_limit(chunks: Iterator[Chunk], reading: Reading) -> Iterator[Chunk]:
    """Refuse a table that expands past the limit, as sparse rows and a workbook's shared strings can."""
    size = 0
    for chunk in chunks:
        # Empty JSON objects give rows without columns, whose number a saved chunk would lose.
        if not chunk.columns:
            blank_column = pa.nulls(len(chunk), pa.string())
            chunk = Chunk([blank_column], chunk.lines)
        if reading.read_as.format != "csv":
            size += sum(len(cells) + _text_bytes(cells) for cells in chunk.columns)
            reading.limits.check_bytes(size, "As text, the table expands to")
        yield chunk


def _text_bytes(cells: pa.Array) -> int:
    text = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
    if text.type != pa.string():
        return 0
    lengths = pc.binary_length(text)
    total: int | None = pc.sum(lengths).as_py()
    return total or 0
