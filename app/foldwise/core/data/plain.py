"""A stored column keeps the type that its file declared. Its plain form is what scores and hashes are made from."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise_client.schemas.reading import Column, ColumnType

TIMESTAMP = pa.timestamp("us")
HASH_VERSION = "2:"
_BOOLEANS = pa.array(["True", "False", "TRUE", "FALSE"])


def plain(cells: pa.Array | pa.ChunkedArray, kind: ColumnType) -> pa.Array:
    """A number as a 64-bit float, a category as a string, or a date in UTC microseconds. Missing values are null."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if kind == "datetime":
        return cells.cast(TIMESTAMP, safe=False)
    if pa.types.is_duration(cells.type):
        cells = pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast("float64", False), 1e6)
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    if kind == "category":
        text = cells.cast(pa.string())
        # No database stores NUL, and a label may end up in one.
        return pc.replace_substring(text, "\x00", "") if may_contain(text, "\x00") else text
    if cells.type == pa.float32() or pa.types.is_decimal(cells.type):
        # By way of its digits, so that 0.1 is the same number here as in a CSV file.
        cells = cells.cast(pa.string())
    # Adding zero turns -0 into 0, which must count as the same value.
    return pc.add(cells.cast(pa.float64(), safe=False), 0.0)


def may_contain(text: pa.Array, character: str) -> bool:
    """A fast look at the array's raw bytes, which may also hold cells that were sliced off or made null."""
    content = text.buffers()[2]
    return content is not None and bool((np.frombuffer(content, np.uint8) == ord(character)).any())


def hash_of_values(file: pq.ParquetFile, columns: Sequence[Column]) -> str:
    """The same for the same names and values, whatever format and storage types they came in."""
    hashes = [(hashlib.sha256(), hashlib.sha256()) for _ in columns]
    stored_names = [f"c{position}" for position in range(len(columns))]
    for group in range(file.num_row_groups):
        stored_columns = file.read_row_group(group, stored_names).columns
        for column, stored, (values, labels) in zip(columns, stored_columns, hashes, strict=True):
            cells = plain(stored, column.type)
            if column.type == "category":
                if column.distinct <= 2:
                    # A frame's booleans are `true` and `false`, and pandas or Excel saves them with capitals.
                    cells = pc.if_else(pc.is_in(cells, _BOOLEANS), pc.ascii_lower(cells), cells)
                joined = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells.fill_null("")), "")
                labels.update(joined[0].as_buffer())
                cells = pc.binary_length(cells).cast(pa.int64())
            values.update(cells.view(pa.int64()).fill_null(np.iinfo(np.int64).min).to_numpy())
    parts = [
        [one.name, one.type, *(part.hexdigest() for part in own)] for one, own in zip(columns, hashes, strict=True)
    ]
    return HASH_VERSION + hashlib.sha256(json.dumps(parts).encode()).hexdigest()
