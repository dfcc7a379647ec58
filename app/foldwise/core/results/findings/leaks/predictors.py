"""A sampled column in the forms that the search for leaks needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.data.table import Values

# Numbers lie between 0 and 1, so a row's neighbours are of its own level wherever that is possible.
DISTANCE_BETWEEN_LEVELS = 1e3


@dataclass(frozen=True, eq=False)
class Predictor:
    """A column's values on the sampled rows, or whether they are missing."""

    column: str
    data: Floats
    is_category: bool
    is_missingness: bool = False

    @cached_property
    def position(self) -> Floats:
        """Where each row lies in the search for neighbours. Levels lie far apart, and those seen once lie together."""
        if not self.is_category:
            ranks = rankdata(self.data, nan_policy="omit")
            return np.asarray(ranks / len(self.data))

        _, codes, counts = np.unique(self.data, return_inverse=True, return_counts=True)
        is_repeated = counts[codes] > 1
        return np.where(is_repeated, codes, -1) * DISTANCE_BETWEEN_LEVELS

    @cached_property
    def flags(self) -> Bools | None:
        """Which rows hold the higher value, if this is an indicator: a column of two values, such as 0 and 1."""
        is_missing = self.data < 0 if self.is_category else np.isnan(self.data)
        present = self.data[~is_missing]
        highest = present.max()
        lowest = present.min()
        is_third_value = (present != lowest) & (present != highest)
        if is_third_value.any():
            return None
        return np.asarray(self.data == highest)


def predictors_of(name: str, values: Values) -> Iterator[Predictor]:
    """Yield the column if its values vary, and its pattern of missing values if it has one."""
    present = values.data[~values.missing]
    if present.size and present.min() < present.max():
        yield Predictor(name, values.data.astype(float), is_category=values.type == "category")
    if 0 < present.size < len(values.data):
        yield Predictor(name, values.missing.astype(float), is_category=True, is_missingness=True)


def binned(data: Array, bins: int, *, is_category: bool) -> Ints:
    """Give each row its bin. Numbers are cut at quantiles. The commonest levels get a bin each, and the rest share."""
    _, codes, counts = np.unique(data, return_inverse=True, return_counts=True)

    if is_category or len(counts) <= bins:
        commonest_first = np.argsort(-counts, kind="stable")
        place_of_value = np.argsort(commonest_first)
        bin_of_value = np.minimum(place_of_value, bins - 1)
    else:
        middle_ranks = counts.cumsum() - counts / 2
        bin_of_value = (middle_ranks * bins / len(codes)).astype(int)
    return np.asarray(bin_of_value[codes])
