"""Counts gaps and distinct values in the written table, a column at a time so that memory stays bounded."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from foldwise.core.reading.staging import in_parallel

# Past these, a column is counted by DuckDB, which can spill to disk.
MOST_LEVELS = 200_000
MOST_LEVEL_BYTES = 32 << 20
MOST_SORTED_ROWS = 25_000_000


@dataclass(frozen=True)
class Counts:
    missing: int
    distinct: int
    levels: pa.Table | None = None
    """Each `label` with its number of `rows`, unless there are too many."""
    ends_in_total: bool = False
    """Whether the last value is the sum of those above it."""


def count_columns(path: Path, scratch: Path) -> Iterator[Counts]:
    metadata = pq.read_metadata(path)
    fields = list(metadata.schema.to_arrow_schema())

    def count(group: list[pa.Field]) -> list[Counts]:
        with pq.ParquetFile(path, metadata=metadata, pre_buffer=False) as file:
            return [_count_in_memory(file, field) or _count_on_disk(path, field.name, scratch) for field in group]

    # Opening a wide file is slow, so short columns share an opening.
    size = max(1, min(64, 1_000_000 // metadata.num_rows))
    groups = (fields[start : start + size] for start in range(0, len(fields), size))
    return chain.from_iterable(in_parallel(count, groups, threads=2))


def _count_in_memory(file: pq.ParquetFile, field: pa.Field) -> Counts | None:
    if field.type == pa.string():
        return _count_labels(file, field.name)
    if file.metadata.num_rows > MOST_SORTED_ROWS:
        return None
    return _count_values(file, field.name, numeric=field.type == pa.float64())


def _count_values(file: pq.ParquetFile, name: str, *, numeric: bool) -> Counts:
    rows = file.metadata.num_rows
    values, present = np.empty(rows, np.float64 if numeric else np.int64), 0
    for group in range(file.num_row_groups):
        column = file.read_row_group(group, [name], use_threads=False)[0]
        part = column.drop_null().to_numpy()
        values[present : present + len(part)] = part
        present += len(part)
    if not present:
        return Counts(rows, 0)
    values = values[:present]
    total = numeric and column[-1].is_valid and _ends_in_total(values)
    values.sort()
    return Counts(rows - present, 1 + int(np.count_nonzero(values[1:] != values[:-1])), ends_in_total=total)


def _ends_in_total(values: NDArray[np.float64]) -> bool:
    with np.errstate(all="ignore"):
        matches = np.isfinite(values[-1]) and values[-1] and np.isclose(values[:-1].sum(), values[-1], atol=0)
    # Small numbers of both signs can match by chance, but not as the largest of several.
    return bool(matches and np.count_nonzero(values) > 4 and abs(values[-1]) > np.abs(values[:-1]).max())


def _count_labels(file: pq.ParquetFile, name: str) -> Counts | None:
    levels = pa.table({"label": pa.array([], pa.string()), "rows": pa.array([], pa.int64())})
    for group in range(file.num_row_groups):
        found = pc.value_counts(file.read_row_group(group, [name], use_threads=False)[0].drop_null())
        more = pa.table(found.flatten(), schema=levels.schema)
        levels = _summed(pa.concat_tables([levels, more])) if len(levels) else more
        if len(levels) > MOST_LEVELS or levels.nbytes > MOST_LEVEL_BYTES:
            return None
    return Counts(file.metadata.num_rows - (pc.sum(levels["rows"]).as_py() or 0), len(levels), levels)


def _summed(levels: pa.Table) -> pa.Table:
    coded = levels["label"].combine_chunks().dictionary_encode()
    rows = np.bincount(np.asarray(coded.indices), weights=levels["rows"].to_numpy()).astype(np.int64)
    return pa.table([coded.dictionary, rows], schema=levels.schema)


def _count_on_disk(path: Path, name: str, scratch: Path) -> Counts:
    import duckdb

    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": "256MB",
        "preserve_insertion_order": False,
        "temp_directory": str(scratch / f"spill-{name}"),
        "threads": 1,
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("SET enable_progress_bar = false")
        levels = f"SELECT {name} AS level, count(*) AS size FROM read_parquet(?) GROUP BY level"
        query = f"SELECT coalesce(sum(size) FILTER (level IS NULL), 0), count(level) FROM ({levels})"
        [(missing, distinct)] = connection.execute(query, [str(path)]).fetchall()
    return Counts(missing, distinct)
