"""Forecasts to beat."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.data.parameters import COLUMN, COLUMNS, NULL, number
from foldwise.core.models.libraries.adapter import Adapter
from foldwise.core.models.libraries.estimator import Estimator


class SeasonalNaive(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Repeats the last training value of the same series from a whole number of seasons earlier.

    Without one, it takes the series' last earlier value, or else the training mean. The matrix holds the rank of each
    row's timestamp and the number of its series.
    """

    def __init__(self, season_length: int = 1, series: Any = None) -> None:
        self.season_length, self.series = season_length, series

    def fit(self, matrix: Array, y: Floats, sample_weight: Floats | None = None) -> Self:
        self.matrix_, self.y_, self.mean_ = matrix, y, np.average(y, weights=sample_weight)
        return self

    def predict(self, matrix: Array) -> Floats:
        forecast, steps = np.full(len(matrix), self.mean_), max(matrix[:, 0].max(), self.matrix_[:, 0].max()) + 1
        for season in (1, min(self.season_length, steps)):
            # Sorted by series, then by place in the season, then by time.
            known, wanted = (
                (one[:, 1] * season + one[:, 0] % season) * steps + one[:, 0] for one in (self.matrix_, matrix)
            )
            order = np.argsort(known)
            before = np.searchsorted(known[order], wanted) - 1
            found = (before >= 0) & (known[order][before] // steps == wanted // steps)
            forecast[found] = self.y_[order][before[found]]
        return forecast


class Forecast(Adapter, families="forecast"):
    takes_time = True
    aliases: ClassVar = {"period": "season_length", "season": "season_length", "sp": "season_length"}


PARAMETERS = {"season_length": [number(1, 10**6, whole=True)], "series": [COLUMN, COLUMNS, NULL]}
ESTIMATORS = [Estimator("SeasonalNaive", __name__, "forecast", constraints=PARAMETERS)]
