"""The final fit's test table, once it has the training table's types and spellings: its file, and its data frame."""

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from foldwise.core.data.plain import stored_name
from foldwise.core.data.table import Table
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column

if TYPE_CHECKING:
    import pandas as pd

FIELD = "analyses.final_fit.test_dataset_id"
"""The field of the request that a refusal of the test table points to."""

_COLUMNS = TypeAdapter(list[Column])
_FINDINGS = TypeAdapter(list[Finding])


class JoinedTable(Table):
    """The rows of one table and then another's, so that a level has the same code in both."""

    is_small = False

    def __init__(self, first: Table, second: Table) -> None:
        self._parts = (first, second)
        self.columns = first.columns
        self.rows = first.rows + second.rows

    def cells(self, name: str) -> pa.Array:
        return pa.concat_arrays([part.cells(name) for part in self._parts])


def save_test_table(cells: Mapping[str, pa.Array], training: Table, findings: list[Finding]) -> bytes:
    """Write a Parquet file that describes itself, so that it outlives the dataset that it came from."""
    columns = []
    for name, values in cells.items():
        column_type = training.columns[name].type
        distinct = pc.count_distinct(values).as_py()
        column = Column(name=name, type=column_type, missing=values.null_count, distinct=distinct)
        columns.append(column)

    stored_names = [stored_name(position) for position in range(len(cells))]
    metadata = {"columns": _COLUMNS.dump_json(columns), "findings": _FINDINGS.dump_json(findings)}
    table = pa.table(list(cells.values()), names=stored_names, metadata=metadata)

    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def open_test_table(source: pa.NativeFile) -> Table:
    """Open a file that `save_test_table` wrote."""
    metadata = pq.read_schema(source).metadata
    columns = _COLUMNS.validate_json(metadata[b"columns"])
    # Earlier releases stored no findings.
    findings = _FINDINGS.validate_json(metadata.get(b"findings", b"[]"))
    return Table(source, columns, findings)


def frame_like(test: Table, training: Table, names: Sequence[str]) -> "pd.DataFrame":
    """Build a data frame of the test rows, with the training frame's dtypes wherever they can hold its values."""
    import pandas as pd

    training_frame = training.frame(names)
    columns = {}
    for name in names:
        cells = test.cells(name).to_pandas()
        dtype = training_frame[name].dtype
        if training.columns[name].type == "category":
            cells = _with_typed_labels(cells, training.typed_labels(name))
        elif dtype.kind == "m":
            cells = pd.to_timedelta(cells, unit="s")
        elif isinstance(dtype, pd.DatetimeTZDtype):
            cells = cells.dt.tz_localize("UTC")

        if isinstance(dtype, pd.CategoricalDtype):
            labels = cells.dropna()
            is_known = labels.isin(dtype.categories)
            new_labels = labels[~is_known].unique()
            dtype = pd.CategoricalDtype([*dtype.categories, *new_labels], dtype.ordered)
        columns[name] = _cast_if_lossless(cells, dtype)
    return pd.DataFrame(columns)


def _with_typed_labels(labels: "pd.Series", typed_labels: dict[str, Any]) -> "pd.Series":
    """Turn labels such as `true` into what they are in the training frame. New labels stay text."""
    return labels.astype(object).map(lambda label: typed_labels.get(label, label))


def _cast_if_lossless(cells: "pd.Series", dtype: Any) -> "pd.Series":
    """Cast the cells, unless that fails or would change a value."""
    try:
        cast = cells.astype(dtype)
        if dtype.kind not in "iub":
            return cast
        # A cast to whole numbers or booleans silently changes other values. A plain `bool` even changes missing ones.
        is_compared = cells.notna() | (dtype.name == "bool")
        is_unchanged = cast == cells
        is_lossless = is_unchanged[is_compared].all()
        return cast if is_lossless else cells
    except (TypeError, ValueError):
        return cells
