"""Picks what a report draws of a forecast: a few series and their total, with what was forecast for them."""

from collections.abc import Collection, Mapping

import numpy as np
from pydantic import BaseModel

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_fit import Final, read_final_fit
from foldwise.core.experiment.future import Future, unknown_features
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.schemas.requests import as_list

MOST_MODELS = 6
MOST_FOLDS = 12
MOST_TIMES = 600
LONGEST_NAME = 80


class Line(BaseModel):
    """Values over time. A period is given as its distance from the table's last one that has a target."""

    periods: list[int]
    values: list[float]
    low: list[float] | None = None
    high: list[float] | None = None


class Panel(BaseModel):
    title: str
    actual: Line
    forecasts: dict[str, list[Line]]
    """By model: a line for each fold."""
    future: Line | None = None


class ForecastSample(BaseModel):
    panels: list[Panel]
    times: dict[int, str]
    """The time of each period that is drawn, as the table spells it."""
    origins: list[int]
    """The last period of each drawn fold's training rows."""
    future_model: str | None = None


def has_forecasts_to_draw(experiment: Experiment) -> bool:
    if experiment.targets.timeline is None or not experiment.targets.task.predicts_numbers:
        return False
    if experiment.is_one_test_set or experiment.plan.is_purged:
        return False
    return experiment.forecasts or experiment.uses_past_targets or experiment.request.cv.horizon is not None


def draw_forecast_sample(predictions: Predictions, positions: Collection[int]) -> ForecastSample:
    """Keep the last folds of the best of these models."""
    experiment = predictions.experiment
    sampler = _Sampler(predictions, positions)
    series = sampler.series
    series_count = int(series.max()) + 1

    everything = np.ones(series_count, dtype=bool)
    if series_count == 1:
        has_one_row_each = len(np.unique(sampler.period)) == len(series)
        title = experiment.request.target if has_one_row_each else f"{sampler.combination} of each time's rows"
        panels = [sampler.panel(title, everything)]
    else:
        panels = [sampler.panel(f"{sampler.combination} of all {series_count:,} series", everything)]
        for number, role in sampler.series_to_show().items():
            panels.append(sampler.panel(f"{sampler.name_of(number)}{role}", np.arange(series_count) == number))
    return ForecastSample(
        panels=panels, times=sampler.times(), origins=sampler.origins, future_model=sampler.final_name
    )


class _Sampler:
    def __init__(self, predictions: Predictions, positions: Collection[int]) -> None:
        experiment = predictions.experiment
        assert experiment.targets.timeline is not None
        self.experiment = experiment
        self.table = predictions.store.table
        self.series = experiment.targets.timeline.series
        self.period = experiment.targets.period - experiment.targets.period.max()
        self.tested_rows, self.split = predictions.tested
        # Rates do not add up.
        self.combination = "Total" if experiment.request.exposure is None else "Mean"

        best = _best_first(predictions, positions)[:MOST_MODELS]
        self.outputs = {experiment.request.models[place].name: predictions.fits(place).outputs for place in best}

        self.folds = range(max(experiment.plan.size - MOST_FOLDS, 0), experiment.plan.size)
        self.origins = [int(self.period[experiment.plan.split(fold)[0]].max()) for fold in self.folds]
        # Half as long again as the tested stretch shows what the first fold went by.
        periods = np.unique(self.period)
        tested_times = int((periods > min(self.origins)).sum())
        shown_times = min(max(tested_times * 3 // 2, tested_times + 12), MOST_TIMES)
        self.first_period = periods[-shown_times:][0]

        self.future: Future | None = None
        self.future_outputs: Outputs | None = None
        self.final_name: str | None = None
        self._read_future(predictions, positions)

    def _read_future(self, predictions: Predictions, positions: Collection[int]) -> None:
        request = self.experiment.request
        if not self.experiment.forecasts or request.analyses.test_dataset_id:
            return
        final = read_final_fit(predictions, set(range(len(request.models))) - set(positions))
        if not isinstance(final, Final):
            return
        future = Future(self.table, self.experiment)
        if not unknown_features(future, self.experiment, final.position):
            self.future = future
            self.future_outputs = final.outputs
            self.final_name = request.models[final.position].name

    def series_to_show(self) -> dict[int, str]:
        """Choose up to three tested series, by size. Each comes with the words that say why."""
        tested = np.unique(self.series[self.tested_rows[self.split >= self.folds.start]])
        sizes = np.bincount(self.series, np.abs(self.experiment.targets.y))
        by_size = tested[np.argsort(-sizes[tested], kind="stable")].tolist()
        if len(by_size) <= 3:
            return dict.fromkeys(by_size, "")
        middle = by_size[len(by_size) // 2]
        return {by_size[0]: " (the largest)", by_size[1]: " (the second largest)", middle: " (of middle size)"}

    def name_of(self, series: int) -> str:
        row = self.experiment.targets.rows[np.argmax(self.series == series)]
        columns = [self.table.values(name) for name in as_list(self.experiment.request.series)]
        cells = ", ".join(column.spell(column.data[row]) for column in columns)
        is_bare_number = len(columns) == 1 and columns[0].type == "number"
        name = f"{as_list(self.experiment.request.series)[0]} {cells}" if is_bare_number else cells
        return name[:LONGEST_NAME]

    def panel(self, title: str, is_chosen: Bools) -> Panel:
        """Draw the chosen series together."""
        is_shown = is_chosen[self.series] & (self.period >= self.first_period)
        actual = self._line(self.period[is_shown], {"values": self.experiment.targets.y[is_shown]})

        forecasts: dict[str, list[Line]] = {name: [] for name in self.outputs}
        is_shown_prediction = is_shown[self.tested_rows]
        for fold in self.folds:
            places = np.flatnonzero(is_shown_prediction & (self.split == fold))
            for name, outputs in self.outputs.items():
                forecasts[name].append(self._forecast(self.period[self.tested_rows[places]], outputs.take(places)))

        future = None
        if self.future is not None and self.future_outputs is not None:
            places = np.flatnonzero(is_chosen[self.future.timeline.series] & (self.future.step <= MOST_TIMES))
            future = self._forecast(self.future.step[places], self.future_outputs.take(places))
        return Panel(title=title, actual=actual, forecasts=forecasts, future=future)

    def _forecast(self, periods: Ints, outputs: Outputs) -> Line:
        arrays = {"values": outputs.prediction}
        low = outputs.get("low")
        high = outputs.get("high")
        # The intervals of several series do not add up to one of their total.
        is_one_series = len(np.unique(periods)) == len(periods)
        if low is not None and high is not None and is_one_series:
            arrays |= {"low": low, "high": high}
        return self._line(periods, arrays)

    def _line(self, periods: Ints, arrays: Mapping[str, Floats]) -> Line:
        distinct, place = np.unique(periods, return_inverse=True)
        divisor: Array | int = np.bincount(place) if self.combination == "Mean" else 1
        combined = {name: np.bincount(place, array) / divisor for name, array in arrays.items()}
        # JSON has no infinity, which a sum or an end of an interval can reach.
        finite = {name: np.nan_to_num(array).tolist() for name, array in combined.items()}
        return Line(periods=distinct.tolist(), **finite)

    def times(self) -> dict[int, str]:
        time_of = self.experiment.targets.time_of
        assert time_of is not None
        periods, first_rows = np.unique(self.period, return_index=True)
        is_shown = periods >= self.first_period
        return {int(period): time_of(row) for period, row in zip(periods[is_shown], first_rows[is_shown], strict=True)}


def _best_first(predictions: Predictions, positions: Collection[int]) -> list[int]:
    sign = predictions.experiment.primary.sign
    merits = {position: sign * predictions.scores(position)[:, 0].mean() for position in positions}
    return sorted(positions, key=lambda position: -np.nan_to_num(merits[position], nan=-np.inf))
