"""Forecasts to beat."""

from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.data.parameters import COLUMN, COLUMNS, NULL, number
from foldwise.core.models.libraries.adapter import Adapter, adapts, aliases_of
from foldwise.core.models.libraries.estimator import Estimator

# The columns of the matrix that a forecast gets.
TIME = 0
SERIES = 1


class SeasonalNaive(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Repeats the last training value of the same series from a whole number of seasons earlier.

    Without one, it takes the series' last earlier value, or else the training mean. The matrix holds each row's
    period and the number of its series.
    """

    def __init__(self, season_length: int = 1, series: str | list[str] | None = None) -> None:
        self.season_length = season_length
        self.series = series

    def fit(self, matrix: Array, y: Floats, sample_weight: Floats | None = None) -> Self:
        self.matrix_ = matrix
        self.y_ = y
        self.mean_ = np.average(y, weights=sample_weight)
        return self

    def predict(self, matrix: Array) -> Floats:
        last_known = self.matrix_[:, TIME].max()
        last_wanted = matrix[:, TIME].max()
        timestamps = max(last_known, last_wanted) + 1

        forecast = np.full(len(matrix), self.mean_)
        # A season of 1 gives the last earlier value. The real season then overwrites it wherever it finds one.
        for season in (1, min(self.season_length, timestamps)):
            known_keys = _sort_keys(self.matrix_, season, timestamps)
            wanted_keys = _sort_keys(matrix, season, timestamps)
            order = np.argsort(known_keys)
            sorted_keys = known_keys[order]
            sorted_y = self.y_[order]

            previous = np.searchsorted(sorted_keys, wanted_keys) - 1
            # Dividing a key drops its time, and leaves its series and its place in the season.
            same_series_and_place = sorted_keys[previous] // timestamps == wanted_keys // timestamps
            has_value = (previous >= 0) & same_series_and_place
            forecast[has_value] = sorted_y[previous[has_value]]
        return forecast


def _sort_keys(matrix: Array, season: int, timestamps: int) -> Array:
    """Give each row a number that sorts by series, then by place in the season, then by time."""
    place_in_season = matrix[:, TIME] % season
    series_and_place = matrix[:, SERIES] * season + place_in_season
    return np.asarray(series_and_place * timestamps + matrix[:, TIME])


@adapts("forecast")
class Forecast(Adapter):
    takes_time = True
    aliases: ClassVar = aliases_of(season_length=["period", "season", "sp"])


PARAMETERS = {"season_length": [number(1, 10**6, whole=True)], "series": [COLUMN, COLUMNS, NULL]}
ESTIMATORS = [Estimator("SeasonalNaive", __name__, "forecast", constraints=PARAMETERS)]
