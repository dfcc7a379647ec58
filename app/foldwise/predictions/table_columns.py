"""Puts chosen columns of the table beside each prediction, so that an error can be read with its row."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count

import pyarrow as pa

from foldwise.core.data.long_table import LongTable
from foldwise.predictions.store import EvaluationStore
from foldwise_client.arrow import frame_schema
from foldwise_client.errors import Invalid

FIELD = "columns"
# The chosen columns are held in memory whole, since a fold's rows lie all over the table.
MAX_COLUMNS = 100
CELLS_IN_PART = 1_000_000


def read_columns(store: EvaluationStore, names: Sequence[str], *, typed: bool) -> pa.Table:
    """Read the chosen columns, or refuse them. With `typed` they keep their own types, which only Parquet can carry."""
    names = list(dict.fromkeys(names))
    table = store.table
    table.require(names, field=FIELD)
    if len(names) > MAX_COLUMNS:
        message = f"{len(names):,} columns were asked for, and the limit is {MAX_COLUMNS}."
        remedy = "Ask for fewer, or download the dataset's `data` and join it on `row`."
        raise Invalid("over_limit", message, remedy=remedy, field=FIELD)

    request = store.evaluation.request
    if request.model_column is not None:
        # A prediction's row is then the first of its item, which may be another model's.
        long_table = LongTable.read(table, request)
        for name in names:
            long_table.require_one_value_per_item(table, name, field=FIELD)

    if typed:
        return table.typed_cells(names)
    return pa.table([table.cells(name) for name in names], names=names)


def with_columns(parts: Iterable[pa.Table], columns: pa.Table) -> Iterator[pa.Table]:
    """Add the columns to each part of the predictions, by its `row` numbers."""
    for part in parts:
        names = [*part.column_names, *_free_names(columns.column_names, taken=part.column_names)]
        schema = frame_schema([*part.schema, *columns.schema], names)

        rows_at_once = CELLS_IN_PART // len(names) + 1
        # A part without rows is passed on too, since it gives the header.
        for start in range(0, max(len(part), 1), rows_at_once):
            predictions = part.slice(start, rows_at_once)
            beside = columns.take(predictions["row"])
            yield pa.table([*predictions.columns, *beside.columns], schema=schema)


def _free_names(names: Sequence[str], *, taken: Collection[str]) -> Iterator[str]:
    """A column that has the name of one of ours, such as `model`, becomes `model.1` or the next name that is free."""
    for name in names:
        if name not in taken:
            yield name
            continue
        spare_names = (f"{name}.{number}" for number in count(1))
        yield next(spare for spare in spare_names if spare not in names and spare not in taken)
