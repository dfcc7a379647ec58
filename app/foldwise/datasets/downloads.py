"""Reads a stored table back for a download."""

from collections.abc import Iterator
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.core.data.plain import plain
from foldwise.datasets.tables import DatasetRow
from foldwise.infra.blobs import Blobs
from foldwise_client.arrow import frame_schema

CELLS_IN_PART = 1_000_000


def table_in_parts(blobs: Blobs, dataset: DatasetRow, *, limit: int | None, typed: bool) -> Iterator[pa.Table]:
    """Read the first `limit` rows, or all, with their row numbers in front.

    With `typed`, columns keep their own types, which only Parquet can carry.
    """
    names = _names_in_download([column["name"] for column in dataset.columns])
    types = [column["type"] for column in dataset.columns]
    rows_in_part = max(CELLS_IN_PART // len(names), 1)

    with blobs.open(dataset.table_key) as stream:
        file = pq.ParquetFile(stream)
        # Any further columns hold text that the reader kept.
        fields = list(file.schema_arrow)[: len(types)]
        typed_schema = frame_schema([pa.field("row", pa.int64()), *fields], names)

        rows_done = 0
        for batch in file.iter_batches(rows_in_part, columns=[field.name for field in fields]):
            if limit is not None:
                batch = batch.slice(0, limit - rows_done)
            row_numbers = pa.arange(rows_done, rows_done + len(batch))
            if typed:
                yield pa.table([row_numbers, *batch.columns], schema=typed_schema)
            else:
                yield pa.table([row_numbers, *map(plain, batch.columns, types)], names=names)

            rows_done += len(batch)
            if rows_done == limit:
                return


def _names_in_download(column_names: list[str]) -> list[str]:
    """Put `row` first. A column of that name becomes `row.1`, or the next such name that is free."""
    spare_names = (f"row.{number}" for number in count(1))
    spare_name = next(name for name in spare_names if name not in column_names)
    renamed = [spare_name if name == "row" else name for name in column_names]
    return ["row", *renamed]
