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

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.data.plain import plain
from foldwise.core.reading.columns.stand_ins import stand_ins
from foldwise.core.reading.staging import in_parallel
from foldwise_client.schemas.reading import ColumnType

# Past these, a column holds identifiers or free text, and its labels are counted by their 64-bit hashes.
MOST_LEVELS = 200_000
MOST_LEVEL_BYTES = 32 << 20


@dataclass(frozen=True)
class Counts:
    missing: int
    distinct: int
    levels: pa.Table | None = None
    """Each `label` with its number of `rows`, unless there are too many."""
    ends_in_total: bool = False
    """Whether the last value is the sum of those above it."""
    stand_ins: dict[float, int] = field(default_factory=dict)
    """Numbers that may stand for a missing value, with how many rows hold each."""


def count_columns(path: Path, types: list[ColumnType]) -> Iterator[Counts]:
    metadata = pq.read_metadata(path)

    def count(positions: range) -> list[Counts]:
        with pq.ParquetFile(path, metadata=metadata, pre_buffer=False) as file:
            if len(positions) == 1:
                return [_count(partial(_in_parts, file, positions[0]), types[positions[0]], metadata.num_rows)]
            columns = file.read([f"c{position}" for position in positions], use_threads=False).columns
        return [_count(one.iterchunks, types[at], len(one)) for at, one in zip(positions, columns, strict=True)]

    # Each read of a file takes longer the wider it is, so short columns share one.
    stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    size = max(1, min(1_000_000 // metadata.num_rows, MOST_LEVEL_BYTES * len(types) // max(stored, 1)))
    groups = (range(len(types))[start : start + size] for start in range(0, len(types), size))
    return chain.from_iterable(in_parallel(count, groups, threads=2))


def _in_parts(file: pq.ParquetFile, position: int) -> Iterator[pa.Array]:
    for group in range(file.num_row_groups):
        yield file.read_row_group(group, [f"c{position}"], use_threads=False)[0]


def _count(stored: Callable[[], Iterable[pa.Array]], kind: ColumnType, rows: int) -> Counts:
    def parts() -> Iterator[pa.Array]:
        return (plain(part, kind).drop_null() for part in stored())

    if kind != "category":
        return _count_values((part.to_numpy() for part in parts()), rows, np.float64 if kind == "number" else np.int64)
    hashes = (np.fromiter(map(hash, part.to_pylist()), np.int64) for part in parts())
    return _count_labels(parts(), rows) or _count_values(hashes, rows, np.int64)


def _count_values(parts: Iterable[Array], rows: int, dtype: type) -> Counts:
    values: Array = np.empty(rows, dtype)
    present = 0
    for part in parts:
        values[present : present + len(part)] = part
        present += len(part)
    if not present:
        return Counts(rows, 0)
    values, numeric = values[:present], dtype is np.float64
    total = numeric and _ends_in_total(values)
    values.sort()
    distinct = 1 + int(np.count_nonzero(values[1:] != values[:-1]))
    return Counts(rows - present, distinct, None, total, stand_ins(values, distinct) if numeric else {})


def _ends_in_total(values: Floats) -> bool:
    with np.errstate(all="ignore"):
        matches = np.isfinite(values[-1]) and values[-1] and np.isclose(values[:-1].sum(), values[-1], atol=0)
    # Small numbers of both signs can match by chance, but not as the largest of several.
    return bool(matches and np.count_nonzero(values) > 4 and abs(values[-1]) > np.abs(values[:-1]).max())


def _count_labels(parts: Iterable[pa.Array], rows: int) -> Counts | None:
    levels = pa.table({"label": pa.array([], pa.string()), "rows": pa.array([], pa.int64())})
    for part in parts:
        more = pa.table(pc.value_counts(part).flatten(), schema=levels.schema)
        levels = _summed(pa.concat_tables([levels, more])) if len(levels) else more
        if len(levels) > MOST_LEVELS or levels.nbytes > MOST_LEVEL_BYTES:
            return None
    return Counts(rows - (pc.sum(levels["rows"]).as_py() or 0), len(levels), levels)


def _summed(levels: pa.Table) -> pa.Table:
    coded = levels["label"].combine_chunks().dictionary_encode()
    rows = np.bincount(np.asarray(coded.indices), weights=levels["rows"].to_numpy()).astype(np.int64)
    return pa.table([coded.dictionary, rows], schema=levels.schema)
