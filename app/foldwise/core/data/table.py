"""A stored table, decoded one column at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.core.data.arrays import Array, Bools, Ints
from foldwise.core.data.plain import kept_text_name, plain, stored_name
from foldwise_client.arrow import frame_schema, to_pandas
from foldwise_client.errors import unknown
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column, ColumnType, ReadAs
from foldwise_client.schemas.requests import spell_label

MICROSECONDS_PER_DAY = 86_400e6
# A table up to this size keeps the columns that it has decoded, since many checks read the same ones.
SMALL_TABLE_BYTES = 8 * 1024**2
BYTES_PER_VALUE = 8


@dataclass(frozen=True)
class Values:
    """One column as an array of numbers.

    A number stays a number, and a date becomes days since 1970. Both are NaN where missing. A category becomes codes
    into its sorted `levels`, with -1 where missing.
    """

    type: ColumnType
    data: Array
    levels: tuple[str, ...] = ()

    @property
    def missing(self) -> Bools:
        missing: Bools = self.data < 0 if self.type == "category" else np.isnan(self.data)
        return missing

    def take(self, rows: Ints) -> "Values":
        """Select rows, which must be in order and distinct."""
        if len(rows) == len(self.data):
            return self
        return Values(self.type, self.data[rows], self.levels)

    def codes(self) -> tuple[Ints, Array]:
        """Number the distinct values in sorted order, and return those values too. Missing values share one code."""
        distinct, codes = np.unique(self.data, return_inverse=True)
        return codes, distinct

    def spell(self, value: float) -> str:
        """Write one entry of `data` as text."""
        if self.type == "category":
            return self.levels[int(value)]
        if self.type == "datetime":
            moment = np.datetime64(round(value * 86_400_000), "ms")
            return str(np.datetime_as_string(moment, unit="auto"))
        return str(spell_label(float(value)))


class Table:
    """A Parquet file whose columns are called c0, c1 and so on, with the names and types of `columns`."""

    def __init__(
        self,
        source: pa.NativeFile | str,
        columns: Sequence[Column],
        findings: Sequence[Finding] = (),
        read_as: ReadAs | None = None,
    ) -> None:
        self._file = pq.ParquetFile(source)
        self._positions = {column.name: position for position, column in enumerate(columns)}
        self.columns = {column.name: column for column in columns}
        self.findings = findings
        """What the reader found."""
        self.read_as = read_as or ReadAs(format="parquet", merge_labels=False)
        """What the reader decided. A table that came from no file counts as a typed one."""
        self.rows: int = self._file.metadata.num_rows
        self._kept_values: dict[str, Values] = {}

    def require(self, names: Sequence[str], *, field: str) -> None:
        """Refuse any name that is not a column."""
        for name in names:
            if name not in self.columns:
                raise unknown("column", name, self.columns, field=field)

    def cells(self, name: str) -> pa.Array:
        """Read a column in its plain form: floats, strings or timestamps."""
        [stored] = self._read([name]).columns
        return plain(stored, self.columns[name].type)

    def kept_text(self, name: str) -> pa.Array | None:
        """Read a column as the file wrote it. That is kept only where another reading could give other values."""
        if name not in (self.read_as.text_kept or []):
            return None
        position = self._positions[name]
        [text] = self._file.read([kept_text_name(position)], use_threads=False).columns
        return text.combine_chunks()

    def values(self, name: str) -> Values:
        """Read a column as an array of numbers. Other callers may get the same array."""
        if not self.is_small:
            return self._decode(name)
        if name not in self._kept_values:
            values = self._decode(name)
            values.data.flags.writeable = False
            self._kept_values[name] = values
        return self._kept_values[name]

    @cached_property
    def is_small(self) -> bool:
        """Whether its file and all its decoded columns fit in `SMALL_TABLE_BYTES`. Only then are columns kept."""
        metadata = self._file.metadata
        array_bytes = BYTES_PER_VALUE * self.rows * len(self.columns)
        # This bounds the text of the categories' levels.
        stored_bytes = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        return bool(array_bytes + stored_bytes <= SMALL_TABLE_BYTES)

    def _decode(self, name: str) -> Values:
        column_type = self.columns[name].type
        cells = self.cells(name)
        if column_type == "category":
            levels = pc.unique(cells).drop_null().sort()
            codes = pc.index_in(cells, levels).fill_null(-1)
            return Values(column_type, codes.to_numpy(), tuple(levels.to_pylist()))
        if column_type == "datetime":
            microseconds = cells.cast(pa.int64()).to_numpy(zero_copy_only=False)
            days = microseconds.astype(float) / MICROSECONDS_PER_DAY
            return Values(column_type, days)
        return Values(column_type, cells.to_numpy(zero_copy_only=False))

    def frame(self, names: Sequence[str]) -> Any:
        """Read columns as a pandas frame, with the types that they were uploaded with."""
        return to_pandas(self.typed_cells(names))

    def typed_cells(self, names: Sequence[str]) -> pa.Table:
        """Read columns as an Arrow table, with the types that they were uploaded with."""
        stored = self._read(names)
        schema = frame_schema(stored.schema, names)
        return pa.table(stored.columns, schema=schema)

    def typed_labels(self, name: str) -> dict[str, Any]:
        """Find what each level of a category is in the column's data frame, such as True for `true`."""
        values = self.values(name)
        codes, first_rows = np.unique(values.data, return_index=True)
        first_row_of_level = first_rows[codes >= 0]

        cells = self._series(name).iloc[first_row_of_level]
        typed = map(_as_python, cells)
        return dict(zip(values.levels, typed, strict=True))

    def numpy_type(self, name: str) -> str:
        """Name the numpy type of a column's values as their owner has them. It is `object` for text and dates."""
        stored_type = self._file.schema_arrow.field(self._stored_name(name)).type
        if pa.types.is_dictionary(stored_type):
            stored_type = stored_type.value_type
        if pa.types.is_boolean(stored_type) or self._is_boolean_text(name):
            return "bool"
        if pa.types.is_integer(stored_type) or pa.types.is_floating(stored_type):
            return str(np.dtype(stored_type.to_pandas_dtype()))
        return "float64" if self.columns[name].type == "number" else "object"

    def declared_order(self, name: str) -> list[str] | None:
        """List the levels of an ordered categorical from lowest to highest. Return None for any other column."""
        if self.columns[name].type != "category" or self.read_as.format != "parquet":
            return None
        dtype = self._series(name).dtype
        if not getattr(dtype, "ordered", False):
            return None
        categories = pa.array(dtype.categories)
        levels: list[str] = plain(categories, "category").to_pylist()
        return levels

    def _is_boolean_text(self, name: str) -> bool:
        """Say whether pandas would read this column of a text file as booleans."""
        column = self.columns[name]
        if self.read_as.format == "parquet" or column.type != "category" or column.distinct != 2:
            return False
        levels = self.values(name).levels
        return {level.lower() for level in levels} == {"true", "false"}

    def _series(self, name: str) -> Any:
        return self.frame([name])[name]

    def _stored_name(self, name: str) -> str:
        return stored_name(self._positions[name])

    def _read(self, names: Sequence[str]) -> pa.Table:
        stored_names = [self._stored_name(name) for name in names]
        return self._file.read(stored_names, use_threads=False)


def _as_python(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) else cell


def with_column(hashes: Array, data: Array) -> Array:
    """Mix one more column into each row's 64-bit hash."""
    # Adding zero turns -0 into 0.
    numbers = (data + 0.0).astype(float, copy=False)
    mixed: Array = hashes ^ numbers.view(np.uint64)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    return mixed
