"""Which rows train and test each fold. A split is one fold of one repeat, numbered repeat by repeat."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Array, Ints, pack, unpack

UNTESTED = -1


@dataclass(frozen=True)
class Plan:
    test_fold: Ints
    """Repeats by rows: the fold that tests the row, or UNTESTED."""
    folds: int
    trains: Array | None = None
    """Two by rows: a row may train only the folds from the first value up to, but without, the second.
    A purged plan has booleans here, folds by rows."""

    @property
    def is_purged(self) -> bool:
        return self.trains is not None and self.trains.dtype == bool

    @property
    def repeats(self) -> int:
        return len(self.test_fold)

    @property
    def size(self) -> int:
        return self.repeats * self.folds

    @property
    def rows(self) -> int:
        return int(self.test_fold.shape[1])

    def split(self, index: int) -> tuple[Ints, Ints]:
        """Training rows and test rows, each in table order."""
        repeat, fold = divmod(index, self.folds)
        tested = self.test_fold[repeat] == fold
        trained = ~tested
        if self.trains is not None:
            trained &= self.trains[fold] if self.is_purged else (self.trains[0] <= fold) & (fold < self.trains[1])
        return np.flatnonzero(trained), np.flatnonzero(tested)

    def tested(self, start: int = 0, stop: int | None = None) -> tuple[Ints, Ints]:
        """The test rows of a range of splits end to end, and each one's split counted from `start`.

        Predictions are kept in this order.
        """
        stop = self.size if stop is None else stop
        rows = []
        for repeat in range(start // self.folds, -(-stop // self.folds)):
            fold = self.test_fold[repeat]
            offset = repeat * self.folds
            chosen = np.flatnonzero((fold >= max(start - offset, 0)) & (fold < min(stop - offset, self.folds)))
            rows.append(chosen[np.argsort(fold[chosen], kind="stable")])
        return np.concatenate(rows), np.repeat(np.arange(stop - start), self.test_sizes[start:stop])

    @cached_property
    def test_sizes(self) -> Ints:
        return np.concatenate([np.bincount(fold[fold >= 0], minlength=self.folds) for fold in self.test_fold])

    @cached_property
    def train_sizes(self) -> Ints:
        if self.trains is None:
            return self.rows - self.test_sizes
        return np.array([len(self.split(index)[0]) for index in range(self.size)])

    @property
    def test_to_train(self) -> float:
        return float(self.test_sizes.mean() / self.train_sizes.mean())

    @cached_property
    def rows_tested(self) -> int:
        return int((self.test_fold >= 0).any(axis=0).sum())

    def class_counts(self, target: Ints, classes: int, start: int = 0, stop: int | None = None) -> Ints:
        """The number of test rows of each class (columns) in each split (rows)."""
        rows, split = self.tested(start, stop)
        return np.bincount(split * classes + target[rows], minlength=(split[-1] + 1) * classes).reshape(-1, classes)

    def to_bytes(self) -> bytes:
        arrays = {"test_fold": self.test_fold, "folds": np.array(self.folds)}
        return pack(arrays if self.trains is None else {**arrays, "trains": self.trains})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Plan":
        arrays = unpack(data)
        return cls(arrays["test_fold"], int(arrays["folds"]), arrays.get("trains"))

    @classmethod
    def of(cls, partitions: list[Ints], folds: int, trains: Array | None = None) -> "Plan":
        # Sixteen bits keep a million-row plan small and let numpy sort it by radix.
        return cls(np.array(partitions, dtype=np.int16 if folds < 2**15 else np.int32), folds, trains)
