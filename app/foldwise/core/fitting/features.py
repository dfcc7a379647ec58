"""Feature columns as two matrices, by position, so that no model ever sees a column's name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.table import Table

# Trees compute in single precision, and refuse a matrix whose values or their sum overflow it.
EXTREME = 1e30


@dataclass(frozen=True)
class Features:
    number_names: tuple[str, ...]
    numbers: Floats
    category_names: tuple[str, ...]
    categories: Ints
    """Codes into each column's sorted levels; a gap has the code after the last level."""
    levels: Ints
    """How many levels each column has, without the gap."""
    _subsets: dict[tuple[str, ...], "Features"] = field(default_factory=dict)

    @cached_property
    def has_gaps(self) -> Bools:
        return np.asarray(np.isnan(self.numbers).any(axis=0))

    def only(self, names: tuple[str, ...]) -> "Features":
        if len(names) == len(self.number_names) + len(self.category_names):
            return self
        if names not in self._subsets:
            numbers, categories = np.isin(self.number_names, names), np.isin(self.category_names, names)
            self._subsets[names] = Features(
                tuple(name for name in self.number_names if name in names),
                np.ascontiguousarray(self.numbers[:, numbers]),
                tuple(name for name in self.category_names if name in names),
                np.ascontiguousarray(self.categories[:, categories]),
                self.levels[categories],
            )
        return self._subsets[names]


def load_features(table: Table, names: Sequence[str], rows: Ints) -> Features:
    """Numbers and dates, then categories, each in table order."""
    wanted = set(names)
    columns = [column for column in table.columns.values() if column.name in wanted]
    number_names = tuple(column.name for column in columns if column.type != "category")
    category_names = tuple(column.name for column in columns if column.type == "category")

    numbers = np.empty((len(rows), len(number_names)))
    for position, name in enumerate(number_names):
        numbers[:, position] = _tamed(table.values(name).take(rows).data)

    categories = np.empty((len(rows), len(category_names)), dtype=np.int32)
    levels = np.empty(len(category_names), dtype=np.int32)
    for position, name in enumerate(category_names):
        values = table.values(name).take(rows)
        levels[position] = len(values.levels)
        categories[:, position] = np.where(values.gaps, len(values.levels), values.data)
    return Features(number_names, numbers, category_names, categories, levels)


def _tamed(values: Floats) -> Floats:
    """A column that is huge throughout changes its unit; then stray extremes are clipped. A finding says so."""
    size = np.abs(values)
    if not (size > EXTREME).any():
        return values
    typical = np.median(size[size > 0] / 2)
    unit = 2.0 ** np.floor(np.log2(typical)) if typical > np.sqrt(EXTREME) else 1.0
    return np.asarray(np.clip(values / unit, -EXTREME, EXTREME))
