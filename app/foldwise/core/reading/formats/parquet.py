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

from foldwise.core.reading.cells.chunks import CHUNK_BYTES, CHUNK_CELLS, Chunk, RawTable
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.declared import as_categorical, with_stated_types
from foldwise_client.arrow import PANDAS
from foldwise_client.errors import Invalid, quoted

_EXPANDS = "The Parquet file expands to"


def read_parquet(path: Path, reading: Reading) -> RawTable:
    try:
        metadata = pq.read_metadata(path)
        schema = open_parquet(path, metadata=metadata).schema_arrow
    except (pa.ArrowException, OSError):
        raise _damaged() from None

    index_columns = sum(name.startswith("__index_level_") for name in schema.names)
    reading.limits.check_columns(len(schema) - index_columns)
    cell_count = metadata.num_rows * len(schema)
    least_bytes = max(uncompressed_bytes(metadata), cell_count)
    reading.limits.check_bytes(least_bytes, _EXPANDS)

    fields = with_stated_types(_stored_fields(schema, metadata), reading)
    chunks = _chunks(path, fields, reading)
    return RawTable(list(schema.names), chunks, declared=dict(enumerate(fields)))


def uncompressed_bytes(metadata: pq.FileMetaData) -> int:
    return sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))


def open_parquet(path: Path, **options: Any) -> pq.ParquetFile:
    # Spark's timestamps reach the year 9999, which nanoseconds cannot hold.
    return pq.ParquetFile(path, coerce_int96_timestamp_unit="us", pre_buffer=False, **options)


def _stored_fields(schema: pa.Schema, metadata: pq.FileMetaData) -> list[pa.Field]:
    """Give the type in which each column is stored, with what its frame library needs to restore it."""
    categorical_names = _categorical_names(schema, metadata)
    pandas_columns = (schema.pandas_metadata or {}).get("columns", [])
    pandas_entries = {entry.get("field_name"): entry for entry in pandas_columns}

    stored_fields = []
    for field in schema:
        pandas_entry = pandas_entries.get(field.name, {})
        was_categorical = field.name in categorical_names
        stored_fields.append(_stored_field(field, pandas_entry, was_categorical=was_categorical))
    return stored_fields


def _categorical_names(schema: pa.Schema, metadata: pq.FileMetaData) -> set[str]:
    # Arrow forgets that a column of numbers was categorical, but the schema that the writer left says so.
    writers_notes = metadata.metadata or {}
    encoded_schema = writers_notes.get(b"ARROW:schema")
    if encoded_schema:
        serialised = pa.py_buffer(b64decode(encoded_schema))
        schema = pa.ipc.read_schema(serialised)
    return {field.name for field in schema if pa.types.is_dictionary(field.type)}


def _stored_field(field: pa.Field, pandas_entry: dict[str, Any], *, was_categorical: bool) -> pa.Field:
    is_extension = isinstance(field.type, pa.BaseExtensionType)
    if pa.types.is_nested(field.type) or (is_extension and field.type.storage_type.num_fields):
        raise _unsupported(field)

    if is_extension:
        # It is stored as text, from which no library could restore its type.
        stored = pa.field(field.name, pa.string(), metadata={})
    else:
        metadata = dict(field.metadata or {})
        if pandas_entry:
            metadata[PANDAS] = json.dumps(pandas_entry)
        stored = pa.field(field.name, _stored_type(field.type), metadata=metadata)
        was_categorical = was_categorical or pandas_entry.get("pandas_type") == "categorical"
    return as_categorical(stored) if was_categorical else stored


def _stored_type(declared: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(declared):
        return pa.dictionary(pa.int32(), pa.string(), declared.ordered)
    if pa.types.is_primitive(declared) or pa.types.is_decimal(declared) or pa.types.is_null(declared):
        return declared
    return pa.string()


def _chunks(path: Path, fields: list[pa.Field], reading: Reading) -> Iterator[Chunk]:
    first_row = 0
    try:
        for batch in measured_batches(path, len(fields), reading):
            columns = [_as_stored(cells, field) for cells, field in zip(batch.columns, fields, strict=True)]
            row_numbers = np.arange(first_row, first_row + batch.num_rows)
            yield Chunk(columns, row_numbers)
            first_row += batch.num_rows
    except (pa.ArrowException, OSError):
        raise _damaged() from None


def measured_batches(path: Path, width: int, reading: Reading) -> Iterator[pa.RecordBatch]:
    """Read the file in batches that stay small when their text is spelled out."""
    # Text stays dictionary-coded until it is measured: one long value can stand for millions of rows.
    with open_parquet(path, read_dictionary=list(range(width))) as file:
        table_bytes = max(uncompressed_bytes(file.metadata), 1)
        rows_by_bytes = file.metadata.num_rows * CHUNK_BYTES // table_bytes
        rows_by_cells = 4 * CHUNK_CELLS // max(width, 1)
        batch_rows = max(1, min(rows_by_bytes, rows_by_cells))

        total_text_bytes = 0
        for batch in file.iter_batches(batch_rows, use_threads=False):
            text_bytes = sum(_decoded_text_bytes(cells) for cells in batch.columns)
            total_text_bytes += text_bytes
            reading.limits.check_bytes(total_text_bytes, _EXPANDS)

            pieces = 1 + text_bytes // (4 * CHUNK_BYTES)
            piece_rows = max(1, batch.num_rows // pieces)
            for start in range(0, batch.num_rows, piece_rows):
                yield batch.slice(start, piece_rows)


def _decoded_text_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return 0
    lengths = pc.binary_length(cells.dictionary).take(cells.indices)
    total: int | None = pc.sum(lengths).as_py()
    return total or 0


def _as_stored(cells: pa.Array, field: pa.Field) -> pa.Array:
    if isinstance(cells.type, pa.UuidType):
        texts = [None if uuid is None else str(uuid) for uuid in cells.to_pylist()]
        return pa.array(texts, pa.string())
    try:
        stored = cells.cast(field.type)
        stored.validate(full=True)
    except pa.ArrowException:
        raise _unsupported(field.with_type(cells.type)) from None
    return stored


def _unsupported(field: pa.Field) -> Invalid:
    fault = f"holds {quoted(str(field.type))}, not plain values"
    if pa.types.is_nested(field.type):
        message = f"Column {quoted(field.name)} is nested: it {fault}."
        remedy = "Spread it over plain columns, as pandas.json_normalize or DataFrame.explode does, or drop it."
    else:
        message = f"Column {quoted(field.name)} {fault}."
        remedy = "Convert it to numbers, text or dates, or drop it."
    return Invalid("unsupported_column", message, remedy=remedy)


def _damaged() -> Invalid:
    return Invalid(
        "damaged_file",
        "The file is not whole Parquet: it is truncated, damaged, encrypted or of another format.",
        remedy="Save it again and send all of it.",
    )
