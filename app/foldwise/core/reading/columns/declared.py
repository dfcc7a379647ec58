"""Columns whose file declares their type. They are stored as they come, so that a frame can be given back."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.plain import plain
from foldwise.core.reading.cells.reading import Reading
from foldwise.core.reading.columns.names import tidy, unique_names
from foldwise.core.reading.columns.numbers import numeric_markers, parse_numbers
from foldwise_client.arrow import CATEGORICAL
from foldwise_client.schemas.reading import ColumnType


def type_of(field: pa.Field) -> ColumnType | None:
    """Give the type that a declared field has here. A plain string has none yet: it may spell a number or a date."""
    declared = field.type
    if pa.types.is_dictionary(declared) or CATEGORICAL in (field.metadata or {}):
        return "category"
    if pa.types.is_timestamp(declared) or pa.types.is_date(declared):
        return "datetime"
    if pa.types.is_boolean(declared) or pa.types.is_time(declared):
        return "category"
    return None if declared == pa.string() else "number"


def as_categorical(field: pa.Field) -> pa.Field:
    """Mark a field as a category. Parquet has a categorical type only for strings."""
    return field.with_metadata({CATEGORICAL: b""} | (field.metadata or {}))


def with_stated_types(fields: Sequence[pa.Field], reading: Reading) -> list[pa.Field]:
    """Change the fields whose declared type the `types` option overrides."""
    as_given = reading.options.column_types()
    stated = {tidy(name): column_type for name, column_type in as_given.items()}
    names = unique_names([field.name for field in fields])
    return [_with_stated_type(field, stated.get(name)) for field, name in zip(fields, names, strict=True)]


def _with_stated_type(field: pa.Field, stated: ColumnType | None) -> pa.Field:
    declared = type_of(field)
    if stated is None or declared is None or stated == declared:
        return field
    if stated == "category":
        return as_categorical(field)
    # It becomes a number or a date by way of its text, as in any other file.
    return pa.field(field.name, pa.string())


def without_markers(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Make typed cells null where they hold a marker, by their text or by their value."""
    if not markers or pa.types.is_null(cells.type):
        return cells
    text = pc.utf8_trim_whitespace(plain(cells, "category"))
    is_missing = pc.is_in(text, pa.array(markers, pa.string()))

    numbers = numeric_markers(markers, ["."])
    if numbers and type_of(pa.field("", cells.type)) == "number":
        marker_values = parse_numbers(pa.array(numbers), ".")
        has_marker_value = pc.is_in(plain(cells, "number"), marker_values)
        is_missing = pc.or_(is_missing, has_marker_value)

    # Taking works for every type, and a null position takes a null.
    positions = pc.if_else(is_missing, None, pa.arange(0, len(cells)))
    return cells.take(positions)
