"""The two passes over the cells: survey them while setting them aside, then convert and write them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.core.data.plain import plain
from foldwise.core.reading.cells.chunks import Chunk, Reading, Source
from foldwise.core.reading.columns.conversion import convert
from foldwise.core.reading.columns.plans import ColumnPlan
from foldwise.core.reading.columns.survey import ColumnStats, survey
from foldwise.core.reading.formats.layout import no_rows

In = TypeVar("In")
Out = TypeVar("Out")

MOST_SPELLINGS = 20_000
_THREADS = min(4, os.cpu_count() or 1)


@dataclass(frozen=True)
class Staged:
    parts: list[Path]
    column_stats: list[ColumnStats]
    first: Chunk
    rows: int


def in_parallel(work: Callable[[In], Out], items: Iterable[In], *, threads: int = _THREADS) -> Iterator[Out]:
    """Maps in threads and in order, with only a few items in memory at a time."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Out]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def stage(source: Source, reading: Reading) -> Staged:
    markers, order_stated = reading.read_as.missing_values, reading.options.date_order is not None

    def examine(numbered: tuple[int, Chunk]) -> tuple[Path, Chunk, list[ColumnStats]]:
        number, chunk = numbered
        path = reading.scratch / f"part-{number}"
        batch = pa.record_batch(chunk.columns, names=[str(position) for position in range(len(chunk.columns))])
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, batch.schema) as writer:
            writer.write_batch(batch)
        return path, chunk, [survey(cells, chunk.lines, markers, order_stated=order_stated) for cells in chunk.columns]

    parts: list[Path] = []
    column_stats: list[ColumnStats] = []
    first, rows = None, 0
    for path, chunk, found in in_parallel(examine, enumerate(_within_limit(source.chunks, reading))):
        parts.append(path)
        first, rows = first or chunk, rows + len(chunk.lines)
        column_stats += [ColumnStats() for _ in range(len(source.names) - len(column_stats))]
        for stats, later, cells in zip(column_stats, found, chunk.columns, strict=False):
            stats.add(later)
            if cells.type == pa.string():
                stats.collect(cells, min(MOST_SPELLINGS, 100 * MOST_SPELLINGS // len(column_stats)))
    if first is None:
        raise no_rows()
    return Staged(parts, column_stats, first, rows)


def _within_limit(chunks: Iterator[Chunk], reading: Reading) -> Iterator[Chunk]:
    """Refuses a table that expands past the limit, as sparse rows and a workbook's shared strings can."""
    size = 0
    for chunk in chunks:
        if not chunk.columns:
            chunk = Chunk([pa.nulls(len(chunk.lines), pa.string())], chunk.lines)
        if reading.read_as.format != "csv":
            size += sum(len(cells) + _text_bytes(cells) for cells in chunk.columns)
            reading.limits.check_bytes(size, "As text, the table expands to")
        yield chunk


def _text_bytes(cells: pa.Array) -> int:
    text = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
    return int(pc.sum(pc.binary_length(text)).as_py() or 0) if text.type == pa.string() else 0


def write(staged: Staged, plans: dict[int, ColumnPlan], destination: Path, reading: Reading) -> None:
    """Writes the planned columns, given by their position in the source."""
    schema = pa.schema([plan.field.with_name(f"c{number}") for number, plan in enumerate(plans.values())])

    def converted(part: Path) -> pa.Table:
        with pa.OSFile(str(part)) as file:
            batch = pa.ipc.open_stream(file).read_next_batch()
        part.unlink()
        absent = pa.nulls(batch.num_rows, pa.string())
        cells = batch.columns + [absent] * (len(staged.column_stats) - batch.num_columns)
        return pa.table([convert(cells[position], plan, reading) for position, plan in plans.items()], schema=schema)

    _write_parquet(in_parallel(converted, staged.parts), schema, destination)


def respell(path: Path, changes: dict[int, dict[str, str]], reading: Reading) -> None:
    """Rewrites the table with some labels replaced, given by column position."""
    original = path.replace(reading.scratch / "before-respelling")
    lookups = {position: (pa.array(pairs), pa.array(pairs.values())) for position, pairs in changes.items()}

    def respelled(table: pa.Table) -> pa.Table:
        for position, (old, new) in lookups.items():
            labels, field = plain(table[position], "category"), table.field(position)
            labels = pc.coalesce(pc.take(new, pc.index_in(labels, old)), labels)
            table = table.set_column(position, field, labels.cast(field.type))
        return table

    with pq.ParquetFile(original) as file:
        groups = (file.read_row_group(group) for group in range(file.num_row_groups))
        _write_parquet(map(respelled, groups), file.schema_arrow, path)


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    labels = [field.name for field in schema if field.type == pa.string() or pa.types.is_dictionary(field.type)]
    with pq.ParquetWriter(path, schema, use_dictionary=labels, write_statistics=False) as writer:
        for table in tables:
            writer.write_table(table)
