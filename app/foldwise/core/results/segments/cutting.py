"""Cuts the rows into segments by the values of one column, or of several that are crossed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.table import Table, Values
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.analyses import MISSING_SEGMENT

MAX_SEGMENTS = 50
# A number or date with more values than this is cut at its quartiles.
MAX_NUMBER_VALUES = 12
CROSSED_WITH = " \N{MULTIPLICATION SIGN} "

SegmentValues = tuple[str | None, ...]


@dataclass(frozen=True)
class Segmentation:
    """A division of an evaluation's rows. Every segment has a row, though perhaps none that is tested."""

    columns: tuple[str, ...]
    segment_of_row: Ints
    values: list[SegmentValues]
    """Each segment's value in each column. None stands for a missing one."""

    @classmethod
    def of(cls, table: Table, rows: Ints, columns: Sequence[str], *, in_ranges: bool = True) -> "Segmentation":
        """Make a segment of each combination of values that occurs. Without `in_ranges`, no number is cut."""
        segment_of_row: Ints = np.zeros(len(rows), dtype=np.int64)
        values: list[SegmentValues] = [()]
        for column in columns:
            code_of_row, names = _cut(table.values(column).take(rows), in_ranges=in_ranges)
            combinations, segment_of_row = np.unique(segment_of_row * len(names) + code_of_row, return_inverse=True)
            earlier_segments, codes = np.divmod(combinations, len(names))
            values = [(*values[earlier], names[code]) for earlier, code in zip(earlier_segments, codes, strict=True)]
        return cls(tuple(columns), segment_of_row, values)

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def is_crossed(self) -> bool:
        return len(self.columns) > 1

    @property
    def column(self) -> str:
        """The name of the column, or the names of the crossed ones."""
        return CROSSED_WITH.join(self.columns)

    def name(self, segment: int) -> str:
        return CROSSED_WITH.join(MISSING_SEGMENT if value is None else value for value in self.values[segment])


def check_segment_columns(table: Table, rows: Ints, columns: Sequence[str], *, field: str) -> None:
    """Refuse a column that is unknown, or columns that would make too many segments."""
    table.require(columns, field=field)
    for name in columns:
        column = table.columns[name]
        if column.type == "category" and column.distinct > MAX_SEGMENTS:
            message = f"{quoted(name)} has {column.distinct:,} values, and the limit is {MAX_SEGMENTS} segments."
            raise Invalid("over_limit", message, remedy="Use a coarser column.", field=field)
        if columns.count(name) > 1:
            message = f"{quoted(name)} is crossed with itself."
            raise Invalid("conflicting_fields", message, remedy="Name it once in that list.", field=field)

    if len(columns) > 1:
        crossed = Segmentation.of(table, rows, columns)
        if crossed.size > MAX_SEGMENTS:
            message = f"{quoted(crossed.column)} makes {crossed.size:,} segments, and the limit is {MAX_SEGMENTS}."
            raise Invalid("over_limit", message, remedy="Cross fewer or coarser columns.", field=field)


def _cut(values: Values, *, in_ranges: bool) -> tuple[Ints, list[str | None]]:
    """Give each row its segment, and name the segments. The last one, named None, is for missing values."""
    present = values.data[~values.missing]
    distinct = np.unique(present)

    if values.type == "category" or len(distinct) <= MAX_NUMBER_VALUES or not in_ranges:
        starts = distinct
        names = [values.spell(value) for value in distinct]
    else:
        starts = np.unique(np.quantile(present, [0, 0.25, 0.5, 0.75], method="lower"))
        before_next_start = np.searchsorted(distinct, starts[1:]) - 1
        ends = [*distinct[before_next_start], distinct[-1]]
        names = [f"{values.spell(start)} to {values.spell(end)}" for start, end in zip(starts, ends, strict=True)]

    segment_of_row = np.searchsorted(starts, values.data, side="right") - 1
    segment_of_row[values.missing] = len(names)
    return segment_of_row, [*names, None]
