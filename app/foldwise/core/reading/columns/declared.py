"""Columns whose file declares their type. They are stored as they come, so that a frame can be given back."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.plain import plain
from foldwise.core.reading.cells.chunks import Reading
from foldwise.core.reading.columns.names import tidy, unique_names
from foldwise.core.reading.columns.numbers import numeric_markers, parse_numbers
from foldwise_client.arrow import CATEGORICAL
from foldwise_client.schemas.reading import ColumnType


def type_of(field: pa.Field) -> ColumnType | None:
    """None for a plain string, which may spell a number or a date."""
    kind = field.type
    if pa.types.is_dictionary(kind) or CATEGORICAL in (field.metadata or {}):
        return "category"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "datetime"
    if pa.types.is_boolean(kind) or pa.types.is_time(kind):
        return "category"
    return None if kind == pa.string() else "number"


def as_categorical(field: pa.Field) -> pa.Field:
    """Parquet has a categorical type only for strings, so any other is marked."""
    return field.with_metadata({CATEGORICAL: b""} | (field.metadata or {}))


def with_stated_types(fields: Sequence[pa.Field], reading: Reading) -> list[pa.Field]:
    """A column that `types` makes a number or a date is read from its text, as in any other file."""
    stated = {tidy(name): kind for name, kind in reading.options.column_types().items()}

    def restated(field: pa.Field, kind: ColumnType | None) -> pa.Field:
        if kind in (None, type_of(field)) or type_of(field) is None:
            return field
        return as_categorical(field) if kind == "category" else pa.field(field.name, pa.string())

    names = unique_names([field.name for field in fields])
    return [restated(field, stated.get(name)) for field, name in zip(fields, names, strict=True)]


def without_markers(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Only what the caller lists in `missing_values` is taken for a missing value."""
    if not markers or pa.types.is_null(cells.type):
        return cells
    missing = pc.is_in(pc.utf8_trim_whitespace(plain(cells, "category")), pa.array(markers, pa.string()))
    numbers = numeric_markers([marker for marker in markers if marker], ".")
    if numbers and type_of(pa.field("", cells.type)) == "number":
        missing = pc.or_(missing, pc.is_in(plain(cells, "number"), parse_numbers(pa.array(numbers), ".")))
    return cells.take(pc.if_else(missing, None, pa.arange(0, len(cells))))
