"""Reads Parquet."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.core.reading.cells import CHUNK_BYTES, CHUNK_CELLS, Chunk, Reading, Source
from foldwise.errors import Invalid, quoted
from foldwise.schemas.reading import ColumnType

_EXPANDS = "The Parquet file expands to"


def read_parquet(path: Path, reading: Reading) -> Source:
    try:
        metadata = pq.read_metadata(path)
        schema = metadata.schema.to_arrow_schema()
    except (pa.ArrowException, OSError):
        raise _damaged() from None
    reading.limits.check_columns(len(schema) - sum(name.startswith("__index_level_") for name in schema.names))
    stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    reading.limits.check_bytes(max(stored, metadata.num_rows * len(schema)), _EXPANDS)
    for field in schema:
        if pa.types.is_nested(field.type):
            raise _unsupported(field)
    declared = {position: kind for position, field in enumerate(schema) if (kind := _declared_type(field.type))}
    return Source(list(schema.names), _chunks(path, schema, stored, reading), declared, place="row")


def _declared_type(kind: pa.DataType) -> ColumnType | None:
    """Integers and strings are left open, since either may hold identifiers or amounts."""
    if pa.types.is_floating(kind):
        return "number"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "datetime"
    return "category" if pa.types.is_dictionary(kind) or pa.types.is_boolean(kind) else None


def _chunks(path: Path, schema: pa.Schema, stored: int, reading: Reading) -> Iterator[Chunk]:
    row = size = 0
    try:
        # Text stays dictionary-coded until it is measured: one long value can stand for millions of rows.
        with pq.ParquetFile(path, read_dictionary=list(range(len(schema))), pre_buffer=False) as file:
            by_size = file.metadata.num_rows * CHUNK_BYTES // max(stored, 1)
            rows = max(1, min(by_size, 4 * CHUNK_CELLS // max(len(schema), 1)))
            for batch in file.iter_batches(rows, use_threads=False):
                text = sum(map(_coded_text_size, batch.columns))
                size += text
                reading.limits.check_bytes(size, _EXPANDS)
                step = max(1, batch.num_rows // (1 + text // (4 * CHUNK_BYTES)))
                for start in range(0, batch.num_rows, step):
                    part = batch.slice(start, step)
                    columns = [_as_text(*pair, reading) for pair in zip(part.columns, schema, strict=True)]
                    yield Chunk(columns, np.arange(row, row + part.num_rows))
                    row += part.num_rows
    except (pa.ArrowException, OSError):
        raise _damaged() from None


def _coded_text_size(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type):
        return 0
    return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)


def _as_text(values: pa.Array, field: pa.Field, reading: Reading) -> pa.Array:
    kind = values.type
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    try:
        if pa.types.is_timestamp(kind):
            # Arrow stores a zoned time as UTC, so dropping the zone converts it.
            values = values.cast(pa.timestamp("us"), safe=False)
        elif pa.types.is_duration(kind):
            values = pc.divide(values.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast("float64", False), 1e6)
        text = values.cast(pa.string())
        text.validate(full=True)
    except pa.ArrowException:
        raise _unsupported(field) from None
    if reading.options.decimal == "," and (pa.types.is_floating(values.type) or pa.types.is_decimal(kind)):
        return pc.replace_substring(text, ".", ",")
    return text


def _unsupported(field: pa.Field) -> Invalid:
    return Invalid(
        "unsupported_column",
        f"Column {quoted(field.name)} holds {quoted(str(field.type))}, not numbers, text or dates.",
        remedy="Drop the column, or spread it over plain ones.",
    )


def _damaged() -> Invalid:
    return Invalid(
        "damaged_file",
        "The file is not whole Parquet: it is truncated, damaged, encrypted or of another format.",
        remedy="Save it again and send all of it.",
    )
