"""A plan: which rows train and which are tested, in every split.

A split is one fold of one repeat. Splits are numbered repeat by repeat, so split 7 of 5-fold is fold 2 of repeat 1.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Array, Bools, Ints, pack, unpack

UNTESTED = -1


@dataclass(frozen=True)
class Plan:
    """The training and test rows of every split."""

    test_fold: Ints
    """For each repeat (rows) and each row of the table (columns): the fold that tests it, or UNTESTED."""
    folds: int
    trains: Array | None = None
    """Limits which rows may train. If it is None, a fold trains on all the rows that it does not test.

    Usually it has two rows of integers. A row of the table may train the folds from its first value up to, but not
    including, its second. A purged plan has a row of booleans for each fold instead.
    """
    tested_until: Ints | None = None
    """Where test blocks overlap: a row is tested by each fold from its `test_fold` up to, but not including, this."""

    @classmethod
    def of(cls, partitions: list[Ints], folds: int, trains: Array | None = None) -> "Plan":
        """Make a plan from one partition for each repeat. A partition gives each row's test fold."""
        # Sixteen bits keep a million-row plan small, and let numpy sort it by radix.
        dtype = np.int16 if folds < 2**15 else np.int32
        return cls(np.array(partitions, dtype=dtype), folds, trains)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Plan":
        arrays = unpack(data)
        return cls(arrays["test_fold"], int(arrays["folds"]), arrays.get("trains"), arrays.get("tested_until"))

    def to_bytes(self) -> bytes:
        arrays = {"test_fold": self.test_fold, "folds": np.array(self.folds)}
        if self.trains is not None:
            arrays["trains"] = self.trains
        if self.tested_until is not None:
            arrays["tested_until"] = self.tested_until
        return pack(arrays)

    @property
    def is_purged(self) -> bool:
        return self.trains is not None and self.trains.dtype == bool

    @property
    def repeats(self) -> int:
        return len(self.test_fold)

    @property
    def size(self) -> int:
        """The number of splits."""
        return self.repeats * self.folds

    @property
    def rows(self) -> int:
        return int(self.test_fold.shape[1])

    def split(self, index: int) -> tuple[Ints, Ints]:
        """Give one split's training rows and test rows, each in table order."""
        repeat, fold = divmod(index, self.folds)
        is_tested = self._tests(repeat, fold)
        is_trained = ~is_tested
        if self.trains is not None:
            is_trained &= self._may_train(fold)
        return np.flatnonzero(is_trained), np.flatnonzero(is_tested)

    def tested(self, start: int = 0, stop: int | None = None) -> tuple[Ints, Ints]:
        """Give the test rows of a range of splits end to end, and each one's split counted from `start`.

        Predictions are kept in this order.
        """
        if stop is None:
            stop = self.size

        rows_by_repeat = []
        first_repeat = start // self.folds
        stop_repeat = math.ceil(stop / self.folds)
        for repeat in range(first_repeat, stop_repeat):
            splits_before = repeat * self.folds
            first_fold = max(start - splits_before, 0)
            stop_fold = min(stop - splits_before, self.folds)
            if self.tested_until is None:
                rows_by_repeat.append(_rows_by_fold(self.test_fold[repeat], first_fold, stop_fold))
            else:
                rows_by_repeat += [np.flatnonzero(self._tests(repeat, fold)) for fold in range(first_fold, stop_fold)]

        splits = np.arange(stop - start)
        split_of_row = np.repeat(splits, self.test_sizes[start:stop])
        return np.concatenate(rows_by_repeat), split_of_row

    @cached_property
    def test_sizes(self) -> Ints:
        """The number of test rows of each split."""
        if self.tested_until is not None:
            return np.array([self._tests(0, fold).sum() for fold in range(self.folds)])

        sizes_by_repeat = []
        for partition in self.test_fold:
            folds_of_tested_rows = partition[partition >= 0]
            sizes = np.bincount(folds_of_tested_rows, minlength=self.folds)
            sizes_by_repeat.append(sizes)
        return np.concatenate(sizes_by_repeat)

    @cached_property
    def train_sizes(self) -> Ints:
        """The number of training rows of each split."""
        if self.trains is None:
            return self.rows - self.test_sizes
        splits = (self.split(index) for index in range(self.size))
        return np.array([len(train) for train, _ in splits])

    @property
    def test_to_train(self) -> float:
        """The mean number of test rows, over the mean number of training rows."""
        if not self.train_sizes.any():
            return math.inf
        return float(self.test_sizes.mean() / self.train_sizes.mean())

    @cached_property
    def rows_tested(self) -> int:
        """The number of rows that some split tests."""
        is_tested = (self.test_fold >= 0).any(axis=0)
        return int(is_tested.sum())

    def class_counts(self, target: Ints, classes: int, start: int = 0, stop: int | None = None) -> Ints:
        """Count the test rows of each class (columns) in each split of a range (rows)."""
        rows, split = self.tested(start, stop)
        splits = split[-1] + 1
        cell_of_row = split * classes + target[rows]
        counts = np.bincount(cell_of_row, minlength=splits * classes)
        return counts.reshape(splits, classes)

    def _tests(self, repeat: int, fold: int) -> Bools:
        if self.tested_until is None:
            return np.asarray(self.test_fold[repeat] == fold)
        first_fold = self.test_fold[repeat]
        return np.asarray((first_fold != UNTESTED) & (first_fold <= fold) & (fold < self.tested_until))

    def _may_train(self, fold: int) -> Bools:
        assert self.trains is not None
        if self.is_purged:
            return np.asarray(self.trains[fold])
        first_fold, stop_fold = self.trains
        return np.asarray((first_fold <= fold) & (fold < stop_fold))


def only_these_train(rows: Ints, table_size: int, folds: int) -> Array:
    """Make a plan's `trains`, in which these rows may train every fold and the other rows none."""
    first_fold = np.zeros(table_size, dtype=np.int32)
    stop_fold = np.zeros(table_size, dtype=np.int32)
    stop_fold[rows] = folds
    return np.array([first_fold, stop_fold])


def _rows_by_fold(partition: Ints, first_fold: int, stop_fold: int) -> Ints:
    """List the test rows of a range of folds, one fold after another."""
    is_in_range = (partition >= first_fold) & (partition < stop_fold)
    rows = np.flatnonzero(is_in_range)
    by_fold = np.argsort(partition[rows], kind="stable")
    return rows[by_fold]
