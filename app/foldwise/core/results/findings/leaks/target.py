"""What the search for leaks asks of the sampled target. Each task answers in a file of its own."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Values
from foldwise.core.results.findings.leaks.predictors import Predictor

# Neighbours are no longer near with more columns than this.
MOST_FOR_NEIGHBOURS = 3
# Where neighbours reach this strength, a model of the right form may be exact.
PROMISING = 0.8


class Suspicion(NamedTuple):
    """How one column gives the target away."""

    strength: float
    description: str
    """It follows the column's name in a sentence."""


@dataclass(frozen=True)
class SampledTarget(ABC):
    """The target of the sampled rows.

    Strength is the share of a guess's errors that a prediction removes: 0 for none, and 1 if it is exact.
    """

    y: Array
    classes: int = 0

    determined: ClassVar[float]
    """The strength at which a set of columns is reported."""

    def take(self, rows: Array) -> Self:
        return type(self)(self.y[rows], self.classes)

    @property
    def guess_errors(self) -> int:
        """The number of rows that do not hold the commonest value."""
        _, counts = np.unique(self.y, return_counts=True)
        return len(self.y) - int(counts.max(initial=0))

    @abstractmethod
    def rows_of_each_class(self, shuffled_rows: Ints) -> list[Ints]:
        """The rows to add to a random sample, so that a rare class can be judged."""

    @abstractmethod
    def suspect(self, values: Values) -> Suspicion | None:
        """Judge one column by itself. It need not determine the target exactly to be suspect."""

    @abstractmethod
    def signals(self) -> Floats:
        """The target as a few columns of numbers, whose variance a grid may explain."""

    @abstractmethod
    def all_signals(self) -> Floats:
        """Like `signals`, but with nothing merged."""

    @abstractmethod
    def terms_of_formula(self, matrix: Floats) -> Iterator[Ints]:
        """Propose sets of columns that are the terms of a sum or a product, the largest term first."""

    @abstractmethod
    def strength_of_models(self, predictors: Sequence[Predictor], matrix: Floats, positions: Floats) -> float:
        """The strength of the best of a few simple models. `matrix` and `positions` hold the predictors' rows."""

    @abstractmethod
    def strength_of_lookup(self, cells: Ints) -> float:
        """The strength of predicting each row from the others in its cell."""

    @abstractmethod
    def negligible(self, strength: float) -> float:
        """How much of this strength may be lost by dropping a column, for that column to count as spare."""


def largest_terms(coefficients: Floats, floor: float) -> Ints:
    """The positions of the coefficients that are larger than `floor`, the largest first."""
    sizes = np.abs(coefficients)
    largest_first = np.argsort(-sizes)
    is_above_floor = sizes[largest_first] > floor
    return np.asarray(largest_first[is_above_floor])
