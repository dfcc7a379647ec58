"""The final fit's test table, brought to the training table's types and spellings."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from foldwise.core.data.plain import TIMESTAMP
from foldwise.core.data.role_columns import require_finite
from foldwise.core.data.table import Table
from foldwise_client.errors import Invalid, nearest, quoted
from foldwise_client.schemas.reading import Column

FIELD = "analyses.final_fit.test_dataset_id"
_COLUMNS = TypeAdapter(list[Column])
_STORED = {"number": pa.float64(), "category": pa.string(), "datetime": TIMESTAMP}


class JoinedTable(Table):
    """The rows of one table and then another's, so that a level has the same code in both."""

    def __init__(self, first: Table, second: Table) -> None:
        self._parts, self.columns, self.rows = (first, second), first.columns, first.rows + second.rows

    def cells(self, name: str) -> pa.Array:
        return pa.concat_arrays([part.cells(name) for part in self._parts])


def conformed(test: Table, training: Table, needed: Sequence[str], optional: Sequence[str]) -> bytes:
    """A Parquet file of the needed columns, and of the optional ones that the table has."""
    for name in (name for name in needed if name not in test.columns):
        near = nearest(name, [one for one in test.columns if one not in training.columns])
        remedy = f"Rename {quoted(near)}." if near else "Add it to that table, or do without it in the request."
        raise Invalid("missing_column", f"The test table has no column {quoted(name)}.", remedy=remedy, field=FIELD)
    names = list(dict.fromkeys([*needed, *(name for name in optional if name in test.columns)]))
    columns = [test.columns[name].model_copy(update={"type": training.columns[name].type}) for name in names]
    cells = {f"c{at}": _as_in_training(test, training, name) for at, name in enumerate(names)}
    pq.write_table(pa.table(cells, metadata={"columns": _COLUMNS.dump_json(columns)}), file := io.BytesIO())
    return file.getvalue()


def open_test_table(source: pa.NativeFile) -> Table:
    return Table(source, _COLUMNS.validate_json(pq.read_schema(source).metadata[b"columns"]))


def frame_like(test: Table, training: Table, names: Sequence[str]) -> Any:
    """A data frame of the test rows, with the training frame's types wherever they can hold its values."""
    import pandas as pd

    frame = pd.DataFrame({name: test.cells(name).to_pandas() for name in names})
    for name, like in training.frame(names).items():
        cells, dtype = frame[name], like.dtype
        if training.columns[name].type == "category":
            typed = training.typed_labels(name)
            cells = cells.astype(object).map(lambda label, typed=typed: typed.get(label, label))
            if dtype.name == "category":
                unseen = cells.dropna()[~cells.dropna().isin(dtype.categories)].unique()
                dtype = pd.CategoricalDtype([*dtype.categories, *unseen], dtype.ordered)
        elif dtype.kind == "m":
            cells = pd.to_timedelta(cells, unit="s")
        elif getattr(dtype, "tz", None):
            cells = cells.dt.tz_localize("UTC")
        frame[name] = cells
        with suppress(TypeError, ValueError):
            # A cast to whole numbers or booleans would silently change other values.
            if dtype.kind not in "iub" or (cells.astype(dtype) == cells)[cells.notna() | (dtype.name == "bool")].all():
                frame[name] = cells.astype(dtype)
    return frame


def _as_in_training(test: Table, training: Table, name: str) -> pa.Array:
    values, kind = test.values(name), training.columns[name].type
    if values.missing.all():
        return pa.nulls(test.rows, _STORED[kind])
    if kind == "category" and values.type != "datetime":
        codes, distinct = values.codes()
        known = _by_meaning(levels := training.values(name).levels)
        texts = [
            None if absent else values.spell(value)
            for value, absent in zip(distinct, replace(values, data=distinct).missing, strict=True)
        ]
        exact = set(levels)
        labels = [text if text is None or text in exact else known.get(_meaning(text), text) for text in texts]
        if values.type == "category" or not exact.isdisjoint(labels):
            return pa.array(labels, pa.string()).take(codes)
    elif kind == values.type:
        if kind == "number":
            require_finite(name, values, np.arange(test.rows), field=FIELD)
        return test.cells(name)
    message = f"{quoted(name)} is a {kind} in the training table, but was read as a {values.type} in the test table."
    remedy = "Write its values as the training table does, or upload the test table with `types` set for it."
    raise Invalid("wrong_column_type", message, remedy=remedy, field=FIELD)


def _meaning(label: str) -> str | float:
    """Equal for two spellings that a reader may have given one value: True, true and 1, or 007 and 7."""
    with suppress(ValueError):
        if np.isfinite(value := float(label)):
            return value
    return {"true": 1.0, "false": 0.0}.get(word := label.strip().casefold(), word)


def _by_meaning(levels: Sequence[str]) -> Mapping[str | float, str]:
    """Without the meanings that two levels share."""
    found: dict[str | float, list[str]] = {}
    for level in levels:
        found.setdefault(_meaning(level), []).append(level)
    return {meaning: own[0] for meaning, own in found.items() if len(own) == 1}
