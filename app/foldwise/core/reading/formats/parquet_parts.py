"""Joins the Parquet parts of one table into one file. A folder named `column=value` gives its parts that column."""

import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.formats.parquet import measured_batches, open_parquet, uncompressed_bytes
from foldwise_client.errors import Invalid, listed, quoted
from foldwise_client.parts import COPY_BYTES, parts_among

# What Hive and Spark name the folder of the rows without a value.
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_EXPAND = "The Parquet parts expand to"
_ONE_TABLE = "Give a folder that holds the parts of one table, all with the same columns."


@dataclass(frozen=True)
class _Part:
    name: str
    path: Path
    schema: pa.Schema
    partition: dict[str, str | None]
    """The value of each column that only its folders' names hold."""


def joined_parts(archive: zipfile.ZipFile, reading: Reading) -> Path:
    """Write the rows of all parts to one file, in the order of their names, and give its path."""
    parts = _unpack(archive, reading)
    schema = _common_schema(parts)
    reading.limits.check_columns(len(schema))
    reading.read_as.parts = len(parts)

    joined = reading.scratch / "joined"
    with pq.ParquetWriter(joined, schema) as writer:
        for part in parts:
            try:
                for batch in measured_batches(part.path, len(part.schema), reading):
                    writer.write_batch(_as_in_schema(batch, part, schema))
                    reading.limits.check_bytes(joined.stat().st_size, _EXPAND)
            except pa.ArrowInvalid:
                message = f"The part {quoted(part.name)} is damaged, or its values do not fit the other parts' types."
                raise Invalid("parts_differ", message, remedy="Write the table again.") from None
            part.path.unlink()
    return joined


def _unpack(archive: zipfile.ZipFile, reading: Reading) -> list[_Part]:
    """Copy each part out, unless together they are too large."""
    names = parts_among([member.filename for member in archive.infolist() if not member.is_dir()])
    # An archive gives no more of a member than its stated size.
    reading.limits.check_bytes(sum(archive.getinfo(name).file_size for name in names), _EXPAND)

    parts = []
    expanded_bytes = 0
    for number, name in enumerate(names):
        path = reading.scratch / f"part-{number}"
        with archive.open(name) as content, path.open("wb") as copy:
            shutil.copyfileobj(content, copy, COPY_BYTES)

        try:
            with open_parquet(path) as file:
                schema = file.schema_arrow
                expanded_bytes += max(uncompressed_bytes(file.metadata), file.metadata.num_rows * len(schema))
        except (pa.ArrowException, OSError):
            message = f"The part {quoted(name)} is not whole Parquet: it is truncated, damaged or encrypted."
            raise Invalid("damaged_file", message, remedy="Write the table again.") from None
        reading.limits.check_bytes(expanded_bytes, _EXPAND)
        parts.append(_Part(name, path, schema, _partition_of(name, schema)))
    return parts


def _partition_of(name: str, schema: pa.Schema) -> dict[str, str | None]:
    partition: dict[str, str | None] = {}
    for folder in name.split("/")[:-1]:
        column, equals, value = folder.partition("=")
        if equals and unquote(column) not in schema.names:
            partition[unquote(column)] = None if value == NO_VALUE else unquote(value)
    return partition


def _common_schema(parts: list[_Part]) -> pa.Schema:
    """Find types that hold every part's values. The columns from folders' names come last, as text."""
    first = parts[0]
    schema = first.schema
    for part in parts[1:]:
        in_only_one = {*first.schema.names, *first.partition} ^ {*part.schema.names, *part.partition}
        in_only_one |= first.partition.keys() ^ part.partition.keys()
        if in_only_one:
            message = f"{quoted(first.name)} and {quoted(part.name)} differ in {listed(sorted(in_only_one))}."
            raise Invalid("parts_differ", f"The columns of {message}", remedy=_ONE_TABLE)
        try:
            schema = pa.unify_schemas([schema, part.schema], promote_options="permissive")
        except pa.ArrowException:
            message = (
                f"{quoted(part.name)} has other types than the parts before it{_where_types_differ(schema, part)}."
            )
            raise Invalid("parts_differ", message, remedy="Write every part with the same types.") from None

    fields = [*schema, *(pa.field(column, pa.string()) for column in first.partition)]
    return pa.schema(fields, metadata=_pandas_notes(first.schema, schema))


def _where_types_differ(schema: pa.Schema, part: _Part) -> str:
    types = dict(zip(schema.names, schema.types, strict=True))
    names = [field.name for field in part.schema if field.type != types[field.name]]
    return f", in {listed(names)}" if names else ""


def _pandas_notes(first: pa.Schema, schema: pa.Schema) -> dict[str, str] | None:
    """Keep what pandas noted of the columns that have the type that the first part gave them."""
    if first.pandas_metadata is None:
        return None
    unchanged = {field.name for field, joined in zip(first, schema, strict=True) if _is_same_kind(field, joined)}
    columns = [entry for entry in first.pandas_metadata.get("columns", []) if entry.get("field_name") in unchanged]
    return {"pandas": json.dumps(first.pandas_metadata | {"columns": columns})}


def _is_same_kind(field: pa.Field, joined: pa.Field) -> bool:
    return bool(field.type == joined.type or pa.types.is_dictionary(field.type))


def _as_in_schema(batch: pa.RecordBatch, part: _Part, schema: pa.Schema) -> pa.RecordBatch:
    columns = []
    for field in schema:
        if field.name in part.partition:
            value = pa.scalar(part.partition[field.name], pa.string())
            columns.append(pa.repeat(value, batch.num_rows))
        else:
            columns.append(batch.column(field.name).cast(field.type))
    return pa.RecordBatch.from_arrays(columns, schema=schema)
