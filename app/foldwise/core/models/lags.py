"""Features made from the target's past. The reproduction script holds a copy of `LagTable`'s source."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise_client.schemas.requests import Lags


class LagSpec(NamedTuple):
    """A model's `lags`."""

    steps: tuple[int, ...]
    means: tuple[int, ...]

    @classmethod
    def of(cls, lags: Lags | None) -> "LagSpec | None":
        return None if lags is None else cls(tuple(lags.steps), tuple(lags.means))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns that the model gains."""
        lag_names = [f"lag_{step}" for step in self.steps]
        mean_names = [f"mean_{window}" for window in self.means]
        return (*lag_names, *mean_names)

    @property
    def longest(self) -> int:
        """How many periods they reach back."""
        return max(*self.steps, *self.means, 1)


class LagTable:
    """Makes lags and means of the target for some rows, and forecasts the last of them one period after another.

    `known` is the target of the first rows. The other rows are to be forecast, and their targets are never given.

    Where the value k periods back is absent, lag k takes the one 2k back, then 3k, and so on. A mean is over the
    values that its window has. If no value is found, both fall back to the series' latest value, and then to the mean
    of `known`.
    """

    def __init__(self, steps: Sequence[int], means: Sequence[int], series: Any, period: Any, known: Any) -> None:
        self.steps = steps
        self.means = means
        self.period = period
        self.known_rows = len(known)
        self.overall_mean = np.mean(known)

        # A row's key rises by one with each period. Series are so far apart that no lag can reach another's keys.
        longest = max(*steps, *means, 1)
        keys_per_series = period.max() + longest + 1
        self.key = series * keys_per_series + period

        # The target's values are kept in the order of the keys. A row's place is its position in that order.
        order = np.argsort(self.key)
        self.place = np.empty(len(order), dtype=int)
        self.place[order] = np.arange(len(order))
        self.sorted_keys = self.key[order]
        self.values = np.zeros(len(order))
        known_places = self.place[: self.known_rows]
        self.values[known_places] = known

        # For each row: the place at which its series begins, and how many periods ago that was.
        self.first_place = np.searchsorted(series[order], series)
        age = self.key - self.sorted_keys[self.first_place]
        self.has_full_past = age >= longest

    def features(self, rows: Any) -> Any:
        """Make a column for each lag, and then for each mean."""
        place = self.place[rows]
        has_past = place > self.first_place[rows]
        latest = np.where(has_past, self.values[place - 1], self.overall_mean)

        columns = [self._lag(rows, step, latest) for step in self.steps]
        columns += [self._mean(rows, window, latest) for window in self.means]
        return np.column_stack(columns)

    def _lag(self, rows: Any, step: int, fallback: Any) -> Any:
        """Give each row the value `step` periods back, or else the latest one that is a whole number of steps back."""
        lag = fallback.copy()
        pending = np.arange(len(rows))
        wanted_key = self.key[rows] - step
        while pending.size:
            # This is the place of the wanted key, or else of the last key before it.
            place = np.searchsorted(self.sorted_keys, wanted_key, side="right") - 1
            in_series = place >= self.first_place[rows[pending]]
            distance = wanted_key - self.sorted_keys[place]
            is_found = in_series & (distance == 0)
            lag[pending[is_found]] = self.values[place[is_found]]

            # The others go back by whole steps, far enough to cross the hole that they met.
            in_hole = in_series & ~is_found
            jumps = np.ceil(distance[in_hole] / step).astype(int)
            wanted_key = wanted_key[in_hole] - jumps * step
            pending = pending[in_hole]
        return lag

    def _mean(self, rows: Any, window: int, fallback: Any) -> Any:
        """Give each row the mean of the values in the `window` periods before it."""
        stop = self.place[rows]
        start = np.searchsorted(self.sorted_keys, self.key[rows] - window)
        count = stop - start

        # `reduceat` gives by turns the sum of a window and that of the stretch up to the next, so every second sum is
        # kept. Sorting the windows keeps those stretches short.
        order = np.argsort(stop)
        bounds = np.column_stack([start[order], stop[order]]).ravel()
        sums = np.empty(len(rows))
        sums[order] = np.add.reduceat(self.values, bounds)[::2]
        return np.where(count > 0, sums / np.maximum(count, 1), fallback)

    def forecast(self, predict: Callable[[Any, Any], Any]) -> Any:
        """Forecast the rows after the known ones. Each forecast then serves as the past of the later rows.

        `predict` is given some of these rows, counted from the first of them, and their `features`.
        """
        periods = self.period[self.known_rows :]
        by_period = np.argsort(periods, kind="stable")
        period_starts = np.flatnonzero(np.diff(periods[by_period])) + 1

        forecasts = np.empty(len(periods))
        for rows in np.split(by_period, period_starts):
            table_rows = self.known_rows + rows
            features = self.features(table_rows)
            forecasts[rows] = np.ravel(predict(rows, features))
            if not np.isfinite(forecasts[rows]).all():
                raise ValueError("The forecasts grew without bound, or hold NaN, as they were fed back as lags.")
            self.values[self.place[table_rows]] = forecasts[rows]
        return forecasts
