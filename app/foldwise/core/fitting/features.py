"""Feature columns as two matrices, by position, so that no model ever sees a column's name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.data.table import Table

# Trees compute in single precision, and refuse a matrix whose values or their sum overflow it.
EXTREME = 1e30


@dataclass(frozen=True)
class Prepared:
    train: Any
    test: Any
    numbers: int = 0
    """How many of the first columns are numbers that may yet be standardised."""

    def usable(self) -> "Prepared":
        """Stands in one constant column when every feature is missing in the training rows, so the model still fits."""
        return self if self.train.shape[1] else Prepared(np.zeros((len(self.train), 1)), np.zeros((len(self.test), 1)))


@dataclass(frozen=True)
class Features:
    number_names: tuple[str, ...]
    numbers: Floats
    category_names: tuple[str, ...]
    categories: Ints
    """Codes into each column's sorted levels; a missing value has the code after the last level."""
    levels: Ints
    """How many levels each column has."""
    _subsets: dict[tuple[str, ...], "Features"] = field(default_factory=dict)

    @cached_property
    def has_missing(self) -> Bools:
        return np.asarray(np.isnan(self.numbers).any(axis=0))

    def positions(self, train: Ints) -> tuple[list[int], list[int]]:
        """The positions in `prepared` of the numbers that have a value in some training row, and of the categories."""
        empty = {at for at in np.flatnonzero(self.has_missing) if np.isnan(self.numbers[train, at]).all()}
        count = len(self.number_names)
        return [at for at in range(count) if at not in empty], list(range(count, count + len(self.category_names)))

    def prepared(self, train: Ints, test: Ints) -> Prepared:
        """One matrix for each side: the numbers, and then the category codes, with NaN for missing values."""

        def matrix(rows: Ints) -> Floats:
            codes = self.categories[rows]
            return np.hstack([self.numbers[rows], np.where(codes == self.levels, np.nan, codes)])

        if not any(self.positions(train)):
            return Prepared(np.empty((len(train), 0)), np.empty((len(test), 0))).usable()
        return Prepared(matrix(train), matrix(test))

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
        numbers[:, position] = within_range(table.values(name).take(rows).data)

    categories = np.empty((len(rows), len(category_names)), dtype=np.int32)
    levels = np.empty(len(category_names), dtype=np.int32)
    for position, name in enumerate(category_names):
        values = table.values(name).take(rows)
        levels[position] = len(values.levels)
        categories[:, position] = np.where(values.missing, len(values.levels), values.data)
    return Features(number_names, numbers, category_names, categories, levels)


def within_range(values: Floats) -> Floats:
    """Rescales a column that is huge throughout, and then clips stray extremes. A finding says so."""
    size = np.abs(values)
    if not (size > EXTREME).any():
        return values
    typical = np.median(size[size > 0] / 2)
    unit = 2.0 ** np.floor(np.log2(typical)) if typical > np.sqrt(EXTREME) else 1.0
    return np.asarray(np.clip(values / unit, -EXTREME, EXTREME))
