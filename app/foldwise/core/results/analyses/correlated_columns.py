"""Finds sets of strongly correlated columns, which share or hide each other's importance."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from foldwise.core.data.arrays import Floats
from foldwise.core.data.table import Values

STRONG_CORRELATION = 0.8
FEWEST_ROWS = 20
# A level counts if it has at least one in this many rows.
RAREST_LEVEL = 20


def correlated_sets(columns: Mapping[str, Values]) -> list[list[str]]:
    """Group the columns that are linked by a rank correlation, or by one between indicators of their levels."""
    all_series = []
    column_of_series = []
    for position, values in enumerate(columns.values()):
        for series in _numeric_series(values):
            all_series.append(series)
            column_of_series.append(position)
    if len(all_series) < 2 or len(all_series[0]) < FEWEST_ROWS:
        return []

    correlations = np.abs(np.corrcoef(all_series))
    first_series, second_series = np.nonzero(correlations >= STRONG_CORRELATION)
    first_columns = np.take(column_of_series, first_series)
    second_columns = np.take(column_of_series, second_series)

    are_linked = np.zeros((len(columns), len(columns)), dtype=bool)
    are_linked[first_columns, second_columns] = True
    set_count, set_of_column = connected_components(are_linked, directed=False)

    sets: list[list[str]] = [[] for _ in range(set_count)]
    for name, number in zip(columns, set_of_column, strict=True):
        sets[number].append(name)
    return [names for names in sets if len(names) > 1]


def _numeric_series(values: Values) -> list[Floats]:
    """Turn a column into its ranks, or into an indicator for each common level. Constant series are left out."""
    if values.type == "category":
        codes, counts = np.unique(values.data, return_counts=True)
        is_common = counts >= len(values.data) / RAREST_LEVEL
        candidates = [values.data == code for code in codes[is_common]]
    else:
        middle_rank = np.sum(~values.missing) / 2
        ranks = rankdata(values.data, nan_policy="omit")
        candidates = [np.nan_to_num(ranks, nan=middle_rank)]

    varying = [series for series in candidates if (series != series[0]).any()]
    return [series.astype(float) for series in varying]
