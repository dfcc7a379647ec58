"""The feature columns: by position for default preprocessing, and as a data frame for a caller's pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.data.table import Table

# Trees compute in single precision, and refuse a matrix whose values or their sum overflow it.
EXTREME = 1e30


@dataclass(frozen=True)
class Prepared:
    train: Any
    test: Any
    numbers: int = 0
    """How many of the first columns are numbers that may yet be standardised."""
    y: Array | None = None
    """The training rows' target, if a sampler has changed the rows."""

    @cached_property
    def is_finite_matrix(self) -> bool:
        sides = (self.train, self.test)
        return all(isinstance(one, np.ndarray) and one.dtype == float and np.isfinite(one).all() for one in sides)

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
    texts: Mapping[str, Array] = field(default_factory=dict)
    date_names: tuple[str, ...] = ()
    frame: Any = None
    test_frame: Any = None
    """The rows that come after those of `frame`. They stay apart, so that they cannot change its types."""
    _subsets: dict[tuple[str, ...], "Features"] = field(default_factory=dict)

    @cached_property
    def has_missing(self) -> Bools:
        return np.asarray(np.isnan(self.numbers).any(axis=0))

    def positions(self, train: Ints) -> tuple[list[int], list[int]]:
        """The positions in `prepared` of the numbers that have a value in some training row, and of the categories."""
        empty = {at for at in np.flatnonzero(self.has_missing) if np.isnan(self.numbers[train, at]).all()}
        count = len(self.number_names)
        return [at for at in range(count) if at not in empty], list(range(count, count + len(self.category_names)))

    def dates(self, numbers: list[int]) -> list[int]:
        """The dates among these positions."""
        return [at for at in numbers if self.number_names[at] in self.date_names]

    def prepared(self, train: Ints, test: Ints, *, date_parts: bool = False) -> Prepared:
        """One matrix for each side: the numbers, and then the category codes, with NaN for missing values.

        Text, and dates that are to be taken apart, come last, and make it a data frame.
        """
        numbers, categories = self.positions(train)
        dates = self.dates(numbers) if date_parts else []

        def side(rows: Ints) -> Any:
            codes = self.categories[rows]
            matrix = np.hstack([self.numbers[rows], np.where(codes == self.levels, np.nan, codes)])
            if not dates and not self.texts:
                return matrix
            import pandas as pd

            texts = [pd.Series(one[rows], dtype=object) for one in self.texts.values()]
            moments = [pd.to_datetime(np.round(matrix[:, at] * 86_400e3), unit="ms") for at in dates]
            return pd.DataFrame(dict(enumerate([*matrix.T, *texts, *moments])))

        if not (numbers or categories or self.texts):
            return Prepared(np.empty((len(train), 0)), np.empty((len(test), 0))).usable()
        return Prepared(side(train), side(test))

    def in_series(self, time: Ints | None, train: Ints, test: Ints) -> Prepared:
        """Each row's time, and a number for its combination of these columns."""
        rows = np.concatenate([train, test])
        columns = np.column_stack(
            [np.zeros(len(rows)), np.nan_to_num(self.numbers[rows], nan=np.inf), self.categories[rows]]
        )
        matrix = np.column_stack(
            [rows if time is None else time[rows], np.unique(columns, axis=0, return_inverse=True)[1]]
        )
        return Prepared(matrix[: len(train)], matrix[len(train) :])

    def framed(self, names: tuple[str, ...], train: Ints, test: Ints) -> Prepared:
        later, start = (self.test_frame, len(self.frame)) if test[0] >= len(self.frame) else (self.frame, 0)
        return Prepared(self.frame[list(names)].take(train), later[list(names)].take(test - start))

    def take(self, rows: Ints, sources: Mapping[str, Ints]) -> "Features":
        """These rows, except that each column in `sources` has the values of the rows given there."""
        numbers, categories = self.numbers[rows], self.categories[rows]
        frame = None if self.frame is None else self.frame.take(rows).reset_index(drop=True)
        for name, own in sources.items():
            if name in self.number_names:
                numbers[:, self.number_names.index(name)] = self.numbers[own, self.number_names.index(name)]
            if name in self.category_names:
                categories[:, self.category_names.index(name)] = self.categories[own, self.category_names.index(name)]
            if frame is not None and name in frame:
                frame[name] = self.frame[name].take(own).reset_index(drop=True)
        texts = {name: one[sources.get(name, rows)] for name, one in self.texts.items()}
        return replace(self, numbers=numbers, categories=categories, texts=texts, frame=frame, _subsets={})

    @cached_property
    def bytes(self) -> int:
        texts = sum(len(text) + 60 for one in self.texts.values() for text in one)
        frame = 0 if self.frame is None else int(self.frame.memory_usage(deep=True).sum())
        return self.numbers.nbytes + self.categories.nbytes + texts + frame

    def only(self, names: tuple[str, ...]) -> "Features":
        if len(names) == len(self.number_names) + len(self.category_names) + len(self.texts):
            return self
        if names not in self._subsets:
            numbers, categories = np.isin(self.number_names, names), np.isin(self.category_names, names)
            self._subsets[names] = Features(
                tuple(name for name in self.number_names if name in names),
                np.ascontiguousarray(self.numbers[:, numbers]),
                tuple(name for name in self.category_names if name in names),
                np.ascontiguousarray(self.categories[:, categories]),
                self.levels[categories],
                {name: one for name, one in self.texts.items() if name in names},
                self.date_names,
            )
        return self._subsets[names]


def load_features(
    table: Table, names: Sequence[str], rows: Ints, *, text: Sequence[str] = (), framed: Sequence[str] = ()
) -> Features:
    """Numbers and dates, then categories, each in table order. `framed` are the columns that pipelines use."""
    wanted = set(names) - set(text)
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
    # A missing value's code is -1, which picks the empty string.
    free = {name: table.values(name).take(rows) for name in table.columns if name in text and name in names}
    texts = {name: np.array([*one.levels, ""], dtype=object)[one.data] for name, one in free.items()}
    dates = tuple(column.name for column in columns if column.type == "datetime")
    frame = _with_python_strings(table.frame(framed).take(rows)) if framed else None
    return Features(number_names, numbers, category_names, categories, levels, texts, dates, frame)


def _with_python_strings(frame: Any) -> Any:
    """The same `str` columns, held as shared Python objects. scikit-learn would convert Arrow's at every step."""
    import pandas as pd

    for name in [name for name, dtype in frame.dtypes.items() if dtype.name == "str"]:
        codes, levels = pd.factorize(frame[name])
        frame[name] = pd.array(levels, dtype=pd.StringDtype("python", np.nan)).take(codes, allow_fill=True)
    return frame


def within_range(values: Floats) -> Floats:
    """Rescales a column that is huge throughout, and then clips stray extremes. A finding says so."""
    size = np.abs(values)
    if not (size > EXTREME).any():
        return values
    typical = np.median(size[size > 0] / 2)
    unit = 2.0 ** np.floor(np.log2(typical)) if typical > np.sqrt(EXTREME) else 1.0
    return np.asarray(np.clip(values / unit, -EXTREME, EXTREME))
