"""A stored table, decoded one column at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.core.data.arrays import Array, Bools, Ints
from foldwise.core.data.plain import plain
from foldwise_client.arrow import frame_schema, to_pandas
from foldwise_client.errors import unknown
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import Column, ColumnType, ReadAs
from foldwise_client.schemas.requests import spell_label

MICROSECONDS_PER_DAY = 86_400e6


@dataclass(frozen=True)
class Values:
    """Numbers, or dates as days since 1970, with NaN where missing; or codes into sorted `levels`, with -1."""

    type: ColumnType
    data: Array
    levels: tuple[str, ...] = ()

    @property
    def missing(self) -> Bools:
        missing: Bools = self.data < 0 if self.type == "category" else np.isnan(self.data)
        return missing

    def take(self, rows: Ints) -> "Values":
        return self if len(rows) == len(self.data) else Values(self.type, self.data[rows], self.levels)

    def codes(self) -> tuple[Ints, Array]:
        """Numbers the distinct values in sorted order, and gives those values. Missing values share one code."""
        distinct, codes = np.unique(self.data, return_inverse=True)
        return codes, distinct

    def spell(self, value: float) -> str:
        if self.type == "category":
            return self.levels[int(value)]
        if self.type == "datetime":
            moment = np.datetime64(round(value * 86_400_000), "ms")
            return str(np.datetime_as_string(moment, unit="auto"))
        return str(spell_label(float(value)))


class Table:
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

    def require(self, names: Sequence[str], *, field: str) -> None:
        for name in names:
            if name not in self.columns:
                raise unknown("column", name, self.columns, field=field)

    def cells(self, name: str) -> pa.Array:
        return plain(
            self._file.read([f"c{self._positions[name]}"], use_threads=False).column(0), self.columns[name].type
        )

    def kept_text(self, name: str) -> pa.Array | None:
        """The column as the file wrote it. It is kept only where another reading could give other values."""
        if name not in (self.read_as.text_kept or []):
            return None
        return self._file.read([f"t{self._positions[name]}"], use_threads=False).column(0).combine_chunks()

    def values(self, name: str) -> Values:
        kind, cells = self.columns[name].type, self.cells(name)
        if kind == "category":
            levels = pc.unique(cells).drop_null().sort()
            codes = pc.index_in(cells, levels).fill_null(-1)
            return Values(kind, codes.to_numpy(), tuple(levels.to_pylist()))
        if kind == "datetime":
            return Values(
                kind, cells.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float) / MICROSECONDS_PER_DAY
            )
        return Values(kind, cells.to_numpy(zero_copy_only=False))

    def typed_labels(self, name: str) -> dict[str, Any]:
        """What each level of a category is in the column's data frame, such as True for `true`."""
        values, cells = self.values(name), self.frame([name])[name]
        codes, first = np.unique(values.data, return_index=True)
        typed = (one.item() if isinstance(one, np.generic) else one for one in cells.iloc[first[codes >= 0]])
        return dict(zip(values.levels, typed, strict=True))

    def frame(self, names: Sequence[str]) -> Any:
        """A pandas frame, with the types that the columns were uploaded with."""
        stored = self._file.read([f"c{self._positions[name]}" for name in names], use_threads=False)
        return to_pandas(pa.table(stored.columns, schema=frame_schema(stored.schema, names)))


def with_column(hashes: Array, data: Array) -> Array:
    """Mixes one more column into each row's 64-bit hash."""
    hashes = (hashes ^ (data + 0.0).astype(float, copy=False).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(hashes ^ (hashes >> np.uint64(32)))
