"""The feature columns: by position for default preprocessing, and as a data frame for a caller's pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.data.role_columns import joint_codes
from foldwise.core.data.table import Values
from foldwise.core.fitting.column_parts import ColumnParts
from foldwise.core.models.recoding import Recoding

MILLISECONDS_PER_DAY = 86_400e3
# Roughly what a Python string takes, besides its characters.
BYTES_PER_STRING = 60
BYTES_PER_CELL = 8


@dataclass(frozen=True)
class Prepared:
    """The training and test rows as a step or model takes them: arrays, sparse matrices or data frames."""

    train: Any
    test: Any
    numbers: int = 0
    """How many of the first columns are numbers that may yet be standardised."""
    y: Array | None = None
    """The training rows' target, if a sampler has changed the rows."""
    steps: tuple[Any, ...] = ()
    """The fitted transformers that the test rows went through. A shortcut leaves out those that it replaces."""
    feature_of_column: Array | None = None
    """The name of the one feature that each column comes from, where that is known."""

    @cached_property
    def is_finite_matrix(self) -> bool:
        return _is_finite_matrix(self.train) and _is_finite_matrix(self.test)

    def usable(self) -> "Prepared":
        """Stand in one constant column if every feature is missing in the training rows, so the model still fits."""
        if self.train.shape[1]:
            return self
        return Prepared.constant(len(self.train), len(self.test))

    @classmethod
    def constant(cls, train_size: int, test_size: int) -> "Prepared":
        """Make rows that have one column of zeros."""
        return cls(np.zeros((train_size, 1)), np.zeros((test_size, 1)))


def _is_finite_matrix(rows: Any) -> bool:
    is_float_array = isinstance(rows, np.ndarray) and rows.dtype == float
    return is_float_array and bool(np.isfinite(rows).all())


@dataclass(frozen=True, kw_only=True)
class Features:
    """The feature columns of all the rows, kept by kind: numbers, categories and text."""

    number_names: tuple[str, ...]
    numbers: Floats
    """A column for each of `number_names`. Dates are among them, as days since 1970."""
    date_names: tuple[str, ...] = ()
    category_names: tuple[str, ...]
    categories: Ints
    """Codes into each column's sorted levels. A missing value has the code after the last level."""
    level_names: Mapping[str, Sequence[str]]
    """The sorted levels of each category."""
    texts: Mapping[str, Array] = field(default_factory=dict)
    frame: Any = None
    """The columns that callers' pipelines use, with their uploaded types."""
    test_frame: Any = None
    """The rows that come after those of `frame`. They stay apart, so that they cannot change its types."""
    _subsets: dict[tuple[object, ...], "Features"] = field(default_factory=dict)

    @cached_property
    def levels(self) -> Ints:
        """How many levels each category has."""
        return np.array([len(self.level_names[name]) for name in self.category_names], dtype=np.int32)

    @cached_property
    def has_missing(self) -> Bools:
        """For each number, whether any row lacks it."""
        return np.asarray(np.isnan(self.numbers).any(axis=0))

    @cached_property
    def column_parts(self) -> ColumnParts:
        """Runs callers' `ColumnTransformer`s on `frame`, and keeps what their encoders have made of it."""
        return ColumnParts(self.frame)

    @property
    def bytes(self) -> int:
        """Roughly how much memory the columns take, with what is kept of their encodings."""
        return self._bytes_of_columns + BYTES_PER_CELL * self.column_parts.known_encodings.kept_cells

    @cached_property
    def _bytes_of_columns(self) -> int:
        total = self.numbers.nbytes + self.categories.nbytes
        for documents in [*self.texts.values(), *self.level_names.values()]:
            total += sum(len(document) + BYTES_PER_STRING for document in documents)
        if self.frame is not None:
            total += int(self.frame.memory_usage(deep=True).sum())
        return total

    # Selecting

    def only(self, names: tuple[str, ...], recodings: tuple[Recoding, ...] = ()) -> "Features":
        """Select some columns. Categories that have a recoding become numbers, after the other numbers."""
        column_count = len(self.number_names) + len(self.category_names) + len(self.texts)
        if len(names) == column_count and not recodings:
            return self

        key = (names, recodings)
        if key not in self._subsets:
            self._subsets[key] = self._subset(names, recodings)
        return self._subsets[key]

    def _subset(self, names: tuple[str, ...], recodings: tuple[Recoding, ...]) -> "Features":
        recoded = {recoding.column: recoding for recoding in recodings if recoding.column in names}
        number_names = [name for name in self.number_names if name in names]
        category_names = [name for name in self.category_names if name in names and name not in recoded]
        periods = [name for name, recoding in recoded.items() if recoding.period_format]

        keeps_number = np.isin(self.number_names, number_names)
        keeps_category = np.isin(self.category_names, category_names)
        number_columns = [self.numbers[:, keeps_number]]
        number_columns += [self._as_numbers(recoding) for recoding in recoded.values()]
        return Features(
            number_names=(*number_names, *recoded),
            numbers=np.ascontiguousarray(np.column_stack(number_columns)),
            date_names=(*self.date_names, *periods),
            category_names=tuple(category_names),
            categories=np.ascontiguousarray(self.categories[:, keeps_category]),
            level_names=self.level_names,
            texts={name: documents for name, documents in self.texts.items() if name in names},
        )

    def _as_numbers(self, recoding: Recoding) -> Floats:
        """Turn a category into the numbers that its levels stand for."""
        levels = self.level_names[recoding.column]
        number_of_code = np.array([*recoding.numbers_of(levels), np.nan])

        column = self.category_names.index(recoding.column)
        codes = self.categories[:, column]
        return number_of_code[codes]

    def take(self, rows: Ints, sources: Mapping[str, Ints]) -> "Features":
        """Select some rows. Each column in `sources` gets its values from the rows given there instead."""
        numbers = self.numbers[rows]
        categories = self.categories[rows]
        frame = None if self.frame is None else self.frame.take(rows).reset_index(drop=True)
        texts = {name: documents[sources.get(name, rows)] for name, documents in self.texts.items()}

        for name, source_rows in sources.items():
            if name in self.number_names:
                column = self.number_names.index(name)
                numbers[:, column] = self.numbers[source_rows, column]
            if name in self.category_names:
                column = self.category_names.index(name)
                categories[:, column] = self.categories[source_rows, column]
            if frame is not None and name in frame:
                frame[name] = self.frame[name].take(source_rows).reset_index(drop=True)
        return replace(self, numbers=numbers, categories=categories, texts=texts, frame=frame, _subsets={})

    # What a model's first step gets

    def positions(self, train: Ints) -> tuple[list[int], list[int]]:
        """Find the columns of `prepared` that are numbers with a value in some training row, and the categories."""
        incomplete = np.flatnonzero(self.has_missing)
        empty = {column for column in incomplete if np.isnan(self.numbers[train, column]).all()}

        number_count = len(self.number_names)
        column_count = number_count + len(self.category_names)
        numbers = [column for column in range(number_count) if column not in empty]
        categories = list(range(number_count, column_count))
        return numbers, categories

    def dates(self, numbers: list[int]) -> list[int]:
        """Pick the dates among these positions."""
        return [column for column in numbers if self.number_names[column] in self.date_names]

    def prepared(self, train: Ints, test: Ints, *, date_parts: bool = False) -> Prepared:
        """Lay out the rows for default preprocessing: the numbers, and then the category codes, with NaN if missing.

        Text, and dates that are to be taken apart, come last. They make it a data frame.
        """
        numbers, categories = self.positions(train)
        if not (numbers or categories or self.texts):
            return Prepared.constant(len(train), len(test))

        dates = self.dates(numbers) if date_parts else []
        return Prepared(self._laid_out(train, dates), self._laid_out(test, dates))

    def _laid_out(self, rows: Ints, dates: list[int]) -> Any:
        codes = self.categories[rows]
        matrix = np.hstack([self.numbers[rows], np.where(codes == self.levels, np.nan, codes)])
        if not dates and not self.texts:
            return matrix

        import pandas as pd

        texts = [pd.Series(documents[rows], dtype=object) for documents in self.texts.values()]
        timestamps = []
        for column in dates:
            milliseconds = np.round(matrix[:, column] * MILLISECONDS_PER_DAY)
            timestamps.append(pd.to_datetime(milliseconds, unit="ms"))

        columns = [*matrix.T, *texts, *timestamps]
        return pd.DataFrame(dict(enumerate(columns)))

    def in_series(self, period: Ints, train: Ints, test: Ints) -> Prepared:
        """Lay out the rows for a forecast: each row's period, and a number for its combination of these columns."""
        rows = np.concatenate([train, test])
        matrix = np.column_stack([period[rows], self._series_of(rows)])

        train_size = len(train)
        return Prepared(matrix[:train_size], matrix[train_size:])

    def _series_of(self, rows: Ints) -> Ints:
        """Number the rows so that those that agree in every column share a number."""
        columns = [Values("number", column) for column in [*self.numbers[rows].T, *self.categories[rows].T]]
        series = joint_codes(columns)
        return np.zeros(len(rows), dtype=np.int64) if series is None else series

    def framed(self, names: tuple[str, ...], train: Ints, test: Ints) -> Prepared:
        """Give the rows as data frames, for a caller's pipeline."""
        frame = self.frame[list(names)]
        if test[0] < len(frame):
            return Prepared(frame.take(train), frame.take(test))

        # The rows of `test_frame` are numbered on from those of `frame`.
        test_frame = self.test_frame[list(names)]
        rows_of_test_frame = test - len(frame)
        return Prepared(frame.take(train), test_frame.take(rows_of_test_frame))
