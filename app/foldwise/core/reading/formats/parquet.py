"""Reads Parquet, keeping the types that it declares."""

import json
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.core.reading.cells.chunks import CHUNK_BYTES, CHUNK_CELLS, Chunk, Reading, Source
from foldwise.core.reading.columns.declared import as_categorical, with_stated_types
from foldwise_client.arrow import PANDAS
from foldwise_client.errors import Invalid, quoted

_EXPANDS = "The Parquet file expands to"


def read_parquet(path: Path, reading: Reading) -> Source:
    try:
        metadata = pq.read_metadata(path)
        schema = _open(path, metadata).schema_arrow
    except (pa.ArrowException, OSError):
        raise _damaged() from None
    reading.limits.check_columns(len(schema) - sum(name.startswith("__index_level_") for name in schema.names))
    stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    reading.limits.check_bytes(max(stored, metadata.num_rows * len(schema)), _EXPANDS)
    fields = with_stated_types(_fields(schema, metadata), reading)
    return Source(list(schema.names), _chunks(path, fields, stored, reading), dict(enumerate(fields)), place="row")


def _open(path: Path, metadata: pq.FileMetaData | None = None, **options: Any) -> pq.ParquetFile:
    # Spark's timestamps reach the year 9999, which nanoseconds cannot hold.
    return pq.ParquetFile(path, metadata=metadata, coerce_int96_timestamp_unit="us", pre_buffer=False, **options)


def _fields(schema: pa.Schema, metadata: pq.FileMetaData) -> list[pa.Field]:
    """The type in which each column is stored, with what its frame library needs to restore it."""
    # Arrow forgets that a column of numbers was categorical, but the schema that the writer left says so.
    written = (metadata.metadata or {}).get(b"ARROW:schema")
    original = pa.ipc.read_schema(pa.py_buffer(b64decode(written))) if written else schema
    categorical = {field.name for field in original if pa.types.is_dictionary(field.type)}
    of_pandas = {one.get("field_name"): one for one in (schema.pandas_metadata or {}).get("columns", [])}
    fields = []
    for field in schema:
        kind = field.type
        if pa.types.is_nested(kind) or (isinstance(kind, pa.BaseExtensionType) and kind.storage_type.num_fields):
            raise _unsupported(field)
        notes, entry = dict(field.metadata or {}), of_pandas.get(field.name, {})
        if pa.types.is_dictionary(kind):
            kind = pa.dictionary(pa.int32(), pa.string(), field.type.ordered)
        elif isinstance(kind, pa.BaseExtensionType):
            kind, notes, entry = pa.string(), {}, {}
        elif not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind)):
            kind = pa.string()
        stored = pa.field(field.name, kind, metadata=notes | ({PANDAS: json.dumps(entry)} if entry else {}))
        is_categorical = field.name in categorical or entry.get("pandas_type") == "categorical"
        fields.append(as_categorical(stored) if is_categorical else stored)
    return fields


def _chunks(path: Path, fields: list[pa.Field], stored: int, reading: Reading) -> Iterator[Chunk]:
    row = size = 0
    try:
        # Text stays dictionary-coded until it is measured: one long value can stand for millions of rows.
        with _open(path, read_dictionary=list(range(len(fields)))) as file:
            by_size = file.metadata.num_rows * CHUNK_BYTES // max(stored, 1)
            rows = max(1, min(by_size, 4 * CHUNK_CELLS // max(len(fields), 1)))
            for batch in file.iter_batches(rows, use_threads=False):
                text = sum(map(_coded_text_size, batch.columns))
                size += text
                reading.limits.check_bytes(size, _EXPANDS)
                step = max(1, batch.num_rows // (1 + text // (4 * CHUNK_BYTES)))
                for start in range(0, batch.num_rows, step):
                    part = batch.slice(start, step)
                    columns = list(map(_stored, part.columns, fields))
                    yield Chunk(columns, np.arange(row, row + part.num_rows))
                    row += part.num_rows
    except (pa.ArrowException, OSError):
        raise _damaged() from None


def _coded_text_size(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type):
        return 0
    return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)


def _stored(values: pa.Array, field: pa.Field) -> pa.Array:
    if isinstance(values.type, pa.UuidType):
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    try:
        cells = values.cast(field.type)
        cells.validate(full=True)
    except pa.ArrowException:
        raise _unsupported(field.with_type(values.type)) from None
    return cells


def _unsupported(field: pa.Field) -> Invalid:
    nested = pa.types.is_nested(field.type)
    flatten = "Spread it over plain columns, as pandas.json_normalize or DataFrame.explode does, or drop it."
    return Invalid(
        "unsupported_column",
        f"Column {quoted(field.name)} {'is nested: it ' * nested}holds {quoted(str(field.type))}, not plain values.",
        remedy=flatten if nested else "Convert it to numbers, text or dates, or drop it.",
    )


def _damaged() -> Invalid:
    return Invalid(
        "damaged_file",
        "The file is not whole Parquet: it is truncated, damaged, encrypted or of another format.",
        remedy="Save it again and send all of it.",
    )
