"""Converts a pandas frame to an Arrow table, and back to the same frame.

Parquet forgets some of a frame's types, so each column carries notes in its metadata, and the service keeps them.
pandas and pyarrow are imported inside the functions, since the client installs without them.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

PANDAS = b"pandas"
"""The key of the note that holds the column's entry in the metadata that pandas writes."""
CATEGORICAL = b"foldwise.categories"
"""The key of the note that marks a categorical column. It may hold the categories, in order."""
MISSING = b"foldwise.missing"
"""The key of the note that marks a column of objects whose missing values are None, not NaN."""

# The answers of `pandas.api.types.infer_dtype` for which Parquet has a type.
_STORABLE_CONTENTS = {
    "empty",
    "string",
    "integer",
    "floating",
    "mixed-integer-float",
    "decimal",
    "boolean",
    "datetime64",
    "datetime",
    "date",
    "timedelta64",
    "timedelta",
    "time",
}
# numpy's codes for booleans, signed and unsigned integers, floats, durations and datetimes.
_STORABLE_KINDS = "biufmM"


def to_arrow(frame: Any) -> Any:
    """Convert a pandas frame to an Arrow table, without its index."""
    import pandas as pd
    import pyarrow as pa

    columns = []
    for name, column in frame.reset_index(drop=True).items():
        columns.append(_make_storable(column).rename(str(name)))
    table = pa.Table.from_pandas(pd.concat(columns, axis=1), preserve_index=False)

    fields = []
    for field, column in zip(table.schema, columns, strict=True):
        fields.append(field.with_metadata(_notes_on(column)))
    schema = pa.schema(fields, table.schema.metadata)
    return pa.Table.from_arrays(table.columns, schema=schema)


def _make_storable(column: Any) -> Any:
    """Turn values that Parquet has no type for, such as intervals or mixed objects, into text."""
    from pandas.api.types import infer_dtype

    if column.dtype.name == "category":
        categories = column.cat.categories
        if infer_dtype(categories) in _STORABLE_CONTENTS:
            return column
        return column.cat.rename_categories(categories.map(str))
    if hasattr(column, "sparse"):
        return column.sparse.to_dense()
    if column.dtype.kind in _STORABLE_KINDS or infer_dtype(column) in _STORABLE_CONTENTS:
        return column

    texts = column.astype(object).map(str, na_action="ignore")
    return texts.astype("string")


def _notes_on(column: Any) -> dict[bytes, bytes]:
    if column.dtype.name == "category":
        return {CATEGORICAL: _encode_categories(column.cat.categories)}
    if column.dtype.name == "object":
        missing_values = column[column.isna()]
        if len(missing_values) and missing_values.iloc[0] is None:
            return {MISSING: b"None"}
    return {}


def _encode_categories(categories: Any) -> bytes:
    """Write categories as an Arrow stream in base64, which keeps their type and their order."""
    import pyarrow as pa

    table = pa.table([pa.array(categories)], names=["label"])
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return b64encode(stream.getvalue())


def _decode_categories(note: bytes) -> Any:
    import pyarrow as pa

    table = pa.ipc.open_stream(b64decode(note)).read_all()
    return table.column(0)


def frame_schema(fields: Sequence[Any], names: Sequence[str]) -> Any:
    """Make a schema of stored fields under new names, with their pandas notes where pandas looks for them."""
    import pyarrow as pa

    renamed_fields = []
    pandas_entries = []
    for field, name in zip(fields, names, strict=True):
        renamed_fields.append(field.with_name(name))
        notes = field.metadata or {}
        if PANDAS in notes:
            entry = json.loads(notes[PANDAS])
            pandas_entries.append(entry | {"name": name, "field_name": name})

    if not pandas_entries:
        return pa.schema(renamed_fields)
    pandas_metadata = json.dumps({"index_columns": [], "columns": pandas_entries})
    return pa.schema(renamed_fields, {PANDAS: pandas_metadata})


def to_pandas(table: Any) -> Any:
    """Convert an Arrow table to a pandas frame, with the types that its columns' notes describe."""
    frame = table.to_pandas()
    for field in table.schema:
        if field.metadata:
            frame[field.name] = _restore_type(frame[field.name], table[field.name], notes=field.metadata)
    return frame


def _restore_type(column: Any, arrow_column: Any, *, notes: dict[bytes, bytes]) -> Any:
    """Correct what pyarrow made of a column, where that differs from what was uploaded."""
    import pandas as pd
    import pyarrow as pa

    pandas_entry = json.loads(notes.get(PANDAS, b"{}"))
    lists_categories = bool(notes.get(CATEGORICAL))
    lost_its_categories = CATEGORICAL in notes and column.dtype.name != "category"
    if lists_categories or lost_its_categories:
        details = pandas_entry.get("metadata") or {}
        return _to_categorical(arrow_column, notes[CATEGORICAL], ordered=bool(details.get("ordered")))

    uploaded_type = pandas_entry.get("numpy_type")
    if uploaded_type == "object":
        objects = pd.Series(arrow_column.to_pylist(), dtype=object)
        if MISSING in notes:
            return objects
        return objects.where(objects.notna(), float("nan"))
    if uploaded_type == "datetime64[s]" and column.dtype.kind == "M":
        return column.dt.as_unit("s")
    if uploaded_type == "string[pyarrow]":
        return column.astype(pd.ArrowDtype(pa.string()))
    return column


def _to_categorical(arrow_column: Any, note: bytes, *, ordered: bool) -> Any:
    """Make a categorical with the categories that the note lists, or else with the sorted values."""
    import pandas as pd
    import pyarrow.compute as pc

    categories = _decode_categories(note) if note else None
    if not categories:
        categories = arrow_column.unique().drop_null().sort()

    values = arrow_column.cast(categories.type)
    codes = pc.index_in(values, categories).fill_null(-1)
    return pd.Categorical.from_codes(codes.to_numpy(), categories.to_pandas().array, ordered=ordered)
