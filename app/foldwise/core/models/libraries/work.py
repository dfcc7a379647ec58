"""How the work of one fit is counted. An adapter counts operations, and `prices.py` says how long each takes."""

import math
from typing import NamedTuple

from foldwise.core.models.libraries.prices import SECONDS_PER_OPERATION

Work = dict[str, float]
"""How many times each operation runs, by its name in `prices.py`."""

# A column with this many distinct values counts as continuous. It is the boosting libraries' usual number of bins.
MANY_VALUES = 255


class FitSize(NamedTuple):
    """The size of the matrix that an estimator is fitted on."""

    rows: float
    columns: float
    continuous: float
    """How many of the columns have many values. One with fewer counts in part."""
    predicts_classes: bool
    classes: int
    predicted: float
    """The rows that are then predicted."""
    density: float = 1.0
    """The share of the cells that a sparse matrix stores."""

    @property
    def outputs(self) -> int:
        """How many numbers a model learns for each row. One serves two classes."""
        return self.classes if self.classes > 2 else 1

    @property
    def cells(self) -> float:
        return self.rows * self.columns * self.density

    def bins(self, most: float) -> float:
        """Count the bins of all columns, where each may have this many."""
        bins_of_continuous = min(most, self.rows / 3)
        return 2 * self.columns + self.continuous * bins_of_continuous

    def with_columns(self, columns: float) -> "FitSize":
        """Give the size after a step that keeps this many columns, of the same mix."""
        share = columns / max(self.columns, 1)
        return self._replace(columns=columns, continuous=self.continuous * share)


def of_family(family: str, **counts: float) -> Work:
    """Name operations after the family whose prices they have."""
    return {f"{family}.{operation}": count for operation, count in counts.items()}


def seconds_of(work: Work) -> float:
    """Price work, in processor seconds on the reference core."""
    return math.fsum(count * SECONDS_PER_OPERATION[operation] for operation, count in work.items())


def binned_trees(family: str, size: FitSize, *, trees: float, leaves: float, bins: float, share: float = 1) -> Work:
    """Count the work of growing trees on binned rows. `share` is the part of the columns that a tree may split on."""
    depth = math.log2(leaves + 1)
    return of_family(
        family,
        fit=1,
        column=size.columns,
        binned_cell=size.cells,
        tree=trees,
        leaf=trees * leaves,
        leaf_column=trees * leaves * size.columns * share,
        leaf_bin=trees * leaves * bins * share,
        row_of_class=trees * size.rows * size.predicts_classes,
        row_level=trees * size.rows * depth,
        cell_level=trees * size.cells * depth * share,
    )


def rounds_run(limit: float, patience: float | None, learning_rate: float) -> float:
    """Guess how many rounds a booster runs. One that stops early has mostly learnt what it can in 10 / rate."""
    if not patience:
        return limit
    return min(limit, patience + 10 / max(learning_rate, 1e-9))
