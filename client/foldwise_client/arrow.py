"""How a pandas frame becomes an Arrow table and comes back the same.

Parquet forgets some of a frame's types, so each column carries notes in its metadata, and the service keeps them.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

PANDAS = b"pandas"
"""The column's entry in the metadata that pandas writes."""
CATEGORICAL = b"foldwise.categories"
"""Marks a categorical column, and may hold its categories in order."""
MISSING = b"foldwise.missing"
"""Marks a column of objects whose missing values are None, not NaN."""

_STORABLE = {
    *("empty", "string", "integer", "floating", "mixed-integer-float", "decimal", "boolean"),
    *("datetime64", "datetime", "date", "timedelta64", "timedelta", "time"),
}


def to_arrow(frame: Any) -> Any:
    """Without the index. Columns that Parquet has no type for, such as intervals or mixed objects, become text."""
    import pandas as pd
    import pyarrow as pa

    columns = [_storable(cells).rename(str(name)) for name, cells in frame.reset_index(drop=True).items()]
    table = pa.Table.from_pandas(pd.concat(columns, axis=1), preserve_index=False)
    fields = [field.with_metadata(_notes(cells)) for field, cells in zip(table.schema, columns, strict=True)]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))


def _storable(cells: Any) -> Any:
    from pandas.api.types import infer_dtype

    if cells.dtype.name == "category":
        labels = cells.cat.categories
        return cells if infer_dtype(labels) in _STORABLE else cells.cat.rename_categories(labels.map(str))
    if hasattr(cells, "sparse"):
        return cells.sparse.to_dense()
    if cells.dtype.kind in "biufmM" or infer_dtype(cells) in _STORABLE:
        return cells
    return cells.astype(object).map(str, na_action="ignore").astype("string")


def _notes(cells: Any) -> dict[bytes, bytes]:
    import pyarrow as pa

    if cells.dtype.name == "category":
        stream, labels = pa.BufferOutputStream(), pa.table([pa.array(cells.cat.categories)], ["label"])
        with pa.ipc.new_stream(stream, labels.schema) as writer:
            writer.write_table(labels)
        return {CATEGORICAL: b64encode(stream.getvalue())}
    if cells.dtype.name == "object" and any(cell is None for cell in cells[cells.isna()].head(1)):
        return {MISSING: b"None"}
    return {}


def frame_schema(fields: Sequence[Any], names: Sequence[str]) -> Any:
    """The stored fields under these names, with their pandas notes where pandas looks for them."""
    import pyarrow as pa

    fields = [field.with_name(name) for field, name in zip(fields, names, strict=True)]
    noted = [field for field in fields if PANDAS in (field.metadata or {})]
    entries = [json.loads(one.metadata[PANDAS]) | {"name": one.name, "field_name": one.name} for one in noted]
    return pa.schema(fields, {PANDAS: json.dumps({"index_columns": [], "columns": entries})} if entries else None)


def to_pandas(table: Any) -> Any:
    frame = table.to_pandas()
    for field in table.schema:
        if field.metadata:
            frame[field.name] = _restored(frame[field.name], table[field.name], field.metadata)
    return frame


def _restored(cells: Any, stored: Any, notes: dict[bytes, bytes]) -> Any:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    entry = json.loads(notes.get(PANDAS, b"{}"))
    dtype, details = entry.get("numpy_type"), entry.get("metadata") or {}
    if notes.get(CATEGORICAL) or (CATEGORICAL in notes and cells.dtype.name != "category"):
        written = notes[CATEGORICAL] and pa.ipc.open_stream(b64decode(notes[CATEGORICAL])).read_all()[0]
        labels = written or stored.unique().drop_null().sort()
        codes = pc.index_in(stored.cast(labels.type), labels).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, labels.to_pandas().array, ordered=bool(details.get("ordered")))
    if dtype == "object":
        objects = pd.Series(stored.to_pylist(), dtype=object)
        return objects if MISSING in notes else objects.where(objects.notna(), float("nan"))
    if dtype == "datetime64[s]" and cells.dtype.kind == "M":
        return cells.dt.as_unit("s")
    return cells.astype(pd.ArrowDtype(pa.string())) if dtype == "string[pyarrow]" else cells
