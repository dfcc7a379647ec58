"""Counts missing and distinct values in the written table, a column at a time so that memory stays bounded."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.core.data.arrays import Array
from foldwise.core.data.plain import plain, stored_name
from foldwise.core.reading.cells.threads import in_parallel
from foldwise.core.reading.columns.stand_ins import find_stand_ins
from foldwise.core.reading.formats.parquet import uncompressed_bytes
from foldwise.core.reading.totals import ends_in_sum
from foldwise_client.schemas.reading import ColumnType

# Past these, a column holds identifiers or free text, and its labels are counted by their 64-bit hashes.
MOST_LEVELS = 200_000
MOST_LEVEL_BYTES = 32 * 1024**2

_CELLS_IN_ONE_READ = 1_000_000
_BYTES_IN_ONE_READ = 32 * 1024**2
_LEVELS_SCHEMA = pa.schema({"label": pa.string(), "rows": pa.int64()})


@dataclass(frozen=True)
class Counts:
    missing: int
    distinct: int
    levels: pa.Table | None = None
    """Each `label` of a category with its number of `rows`, unless there are too many."""
    ends_in_sum: bool = False
    """Whether the last number is the sum of those above it."""
    stand_ins: dict[float, int] = field(default_factory=dict)
    """Numbers that may stand for a missing value, with how many rows hold each."""


def count_columns(path: Path, types: list[ColumnType]) -> Iterator[Counts]:
    """Count each column of a stored table, in order."""
    metadata = pq.read_metadata(path)
    rows = metadata.num_rows

    def count_batch(positions: range) -> list[Counts]:
        with pq.ParquetFile(path, metadata=metadata, pre_buffer=False) as file:
            if len(positions) == 1:
                [position] = positions
                read_pieces = partial(_read_in_pieces, file, position)
                return [_count(read_pieces, types[position], rows)]
            names = [stored_name(position) for position in positions]
            table = file.read(names, use_threads=False)

        counts = []
        for position, cells in zip(positions, table.columns, strict=True):
            counts.append(_count(cells.iterchunks, types[position], rows))
        return counts

    batches = _batches_of_columns(len(types), metadata)
    counts_by_batch = in_parallel(count_batch, batches, threads=2)
    return chain.from_iterable(counts_by_batch)


def _batches_of_columns(columns: int, metadata: pq.FileMetaData) -> Iterator[range]:
    """Say which columns to read together. Each read of a file takes longer the wider it is, so short ones share one."""
    table_bytes = max(uncompressed_bytes(metadata), 1)
    columns_by_bytes = _BYTES_IN_ONE_READ * columns // table_bytes
    columns_by_cells = _CELLS_IN_ONE_READ // metadata.num_rows
    step = max(1, min(columns_by_cells, columns_by_bytes))

    for start in range(0, columns, step):
        stop = min(start + step, columns)
        yield range(start, stop)


def _read_in_pieces(file: pq.ParquetFile, position: int) -> Iterator[pa.Array]:
    for group in range(file.num_row_groups):
        [piece] = file.read_row_group(group, [stored_name(position)], use_threads=False).columns
        yield piece


def _count(read_pieces: Callable[[], Iterable[pa.Array]], column_type: ColumnType, rows: int) -> Counts:
    """Count one column. It is read a second time if it has too many labels to keep."""

    def present_values() -> Iterator[pa.Array]:
        for piece in read_pieces():
            yield plain(piece, column_type).drop_null()

    if column_type == "number":
        pieces = (piece.to_numpy() for piece in present_values())
        numbers = _gather(pieces, rows, np.float64)
        return _count_numbers(numbers, rows)

    if column_type == "datetime":
        pieces = (piece.to_numpy() for piece in present_values())
    else:
        levels = _count_labels(present_values())
        if levels is not None:
            present = pc.sum(levels["rows"]).as_py() or 0
            return Counts(missing=rows - present, distinct=len(levels), levels=levels)
        pieces = (_hashes_of(labels) for labels in present_values())

    integers = _gather(pieces, rows, np.int64)
    integers.sort()
    return Counts(missing=rows - len(integers), distinct=_count_distinct(integers))


def _hashes_of(labels: pa.Array) -> Array:
    hashes = map(hash, labels.to_pylist())
    return np.fromiter(hashes, np.int64)


def _gather(pieces: Iterable[Array], most_values: int, dtype: type) -> Array:
    """Join the pieces without holding them all at once, as concatenating would."""
    values: Array = np.empty(most_values, dtype)
    end = 0
    for piece in pieces:
        start = end
        end = start + len(piece)
        values[start:end] = piece
    return values[:end]


def _count_numbers(numbers: Array, rows: int) -> Counts:
    if not len(numbers):
        return Counts(missing=rows, distinct=0)
    # This needs the order of the rows, which the sort below gives up to save memory.
    last_is_sum = ends_in_sum(numbers)
    numbers.sort()
    distinct = _count_distinct(numbers)
    stand_ins = find_stand_ins(numbers, distinct)
    return Counts(missing=rows - len(numbers), distinct=distinct, ends_in_sum=last_is_sum, stand_ins=stand_ins)


def _count_distinct(ordered: Array) -> int:
    if not len(ordered):
        return 0
    differs_from_previous = ordered[1:] != ordered[:-1]
    return 1 + int(np.count_nonzero(differs_from_previous))


def _count_labels(pieces: Iterable[pa.Array]) -> pa.Table | None:
    """Give each label with its number of rows, or None if there are too many."""
    levels = _LEVELS_SCHEMA.empty_table()
    for piece in pieces:
        labels, rows = pc.value_counts(piece).flatten()
        piece_levels = pa.table([labels, rows], schema=_LEVELS_SCHEMA)
        levels = _add_levels(levels, piece_levels) if len(levels) else piece_levels
        if len(levels) > MOST_LEVELS or levels.nbytes > MOST_LEVEL_BYTES:
            return None
    return levels


def _add_levels(levels: pa.Table, more_levels: pa.Table) -> pa.Table:
    """Join two tables of levels, and add up the rows of a label that is in both."""
    both = pa.concat_tables([levels, more_levels])
    coded = both["label"].combine_chunks().dictionary_encode()
    codes = np.asarray(coded.indices)
    rows = np.bincount(codes, weights=both["rows"].to_numpy())
    return pa.table([coded.dictionary, rows.astype(np.int64)], schema=_LEVELS_SCHEMA)
