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
FEWEST_EARLIER_TIMES = 12
LONGEST_NAME = 80


class Line(BaseModel):
    """Values over time. A period is given as its distance from the table's last one that has a target."""

    periods: list[int]
    values: list[float]
    low: list[float] | None = None
    high: list[float] | None = None


class Panel(BaseModel):
    """One picture: what happened in a series, or in all of them together, and what was forecast."""

    title: str
    actual: Line
    forecasts: dict[str, list[Line]]
    """By model: a line for each fold."""
    future: Line | None = None


class ForecastSample(BaseModel):
    """All that a report needs to draw an evaluation's forecasts."""

    panels: list[Panel]
    times: dict[int, str]
    """The time of each period that is drawn, as the table spells it."""
    origins: list[int]
    """The last period of each drawn fold's training rows."""
    future_model: str | None = None


def has_forecasts_to_draw(experiment: Experiment) -> bool:
    """Say whether the evaluation forecasts numbers over folds that follow each other in time."""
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
        for number, why_shown in sampler.series_to_show().items():
            title = sampler.name_of(number) + why_shown
            is_this_series = np.arange(series_count) == number
            panels.append(sampler.panel(title, is_this_series))
    return ForecastSample(
        panels=panels, times=sampler.times(), origins=sampler.origins, future_model=sampler.final_name
    )


class _Sampler:
    """Chooses the models, folds and periods to show, and makes their lines."""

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

        self.outputs: dict[str, Outputs] = {}
        for position in _best_first(predictions, positions)[:MOST_MODELS]:
            name = experiment.request.models[position].name
            self.outputs[name] = predictions.fits(position).outputs

        first_fold = max(experiment.plan.size - MOST_FOLDS, 0)
        self.folds = range(first_fold, experiment.plan.size)
        self.origins = [self._last_training_period(fold) for fold in self.folds]
        self.first_period = self._first_shown_period()

        self.future: Future | None = None
        self.future_outputs: Outputs | None = None
        self.final_name: str | None = None
        self._read_future(predictions, positions)

    def _last_training_period(self, fold: int) -> int:
        train, _ = self.experiment.plan.split(fold)
        return int(self.period[train].max())

    def _first_shown_period(self) -> int:
        """Start before the tested stretch, by half its length, to show what the first fold went by."""
        periods = np.unique(self.period)
        is_tested = periods > min(self.origins)
        tested_times = int(is_tested.sum())
        earlier_times = max(tested_times // 2, FEWEST_EARLIER_TIMES)
        shown_times = min(earlier_times + tested_times, MOST_TIMES)
        shown_periods = periods[-shown_times:]
        return int(shown_periods[0])

    def _read_future(self, predictions: Predictions, positions: Collection[int]) -> None:
        """Keep the final fit's forecast of the next periods, if it made one that is not withheld."""
        request = self.experiment.request
        if not self.experiment.forecasts or request.analyses.test_dataset_id:
            return
        all_positions = set(range(len(request.models)))
        final = read_final_fit(predictions, all_positions - set(positions))
        if not isinstance(final, Final):
            return
        future = Future(self.table, self.experiment)
        if not unknown_features(future, self.experiment, final.position):
            self.future = future
            self.future_outputs = final.outputs
            self.final_name = request.models[final.position].name

    def series_to_show(self) -> dict[int, str]:
        """Choose up to three tested series, by size. Each comes with the words that say why."""
        rows_of_shown_folds = self.tested_rows[self.split >= self.folds.start]
        tested_series = np.unique(self.series[rows_of_shown_folds])
        sizes = np.bincount(self.series, np.abs(self.experiment.targets.y))
        largest_first = np.argsort(-sizes[tested_series], kind="stable")
        by_size = tested_series[largest_first].tolist()
        if len(by_size) <= 3:
            return dict.fromkeys(by_size, "")
        middle = by_size[len(by_size) // 2]
        return {by_size[0]: " (the largest)", by_size[1]: " (the second largest)", middle: " (of middle size)"}

    def name_of(self, series: int) -> str:
        """Name a series by its cells in the `series` columns. A bare number gets its column's name, as in "store 3"."""
        first_place = np.argmax(self.series == series)
        row = self.experiment.targets.rows[first_place]
        column_names = as_list(self.experiment.request.series)
        columns = [self.table.values(column_name) for column_name in column_names]

        name = ", ".join(column.spell(column.data[row]) for column in columns)
        if len(columns) == 1 and columns[0].type == "number":
            name = f"{column_names[0]} {name}"
        return name[:LONGEST_NAME]

    def panel(self, title: str, is_chosen: Bools) -> Panel:
        """Draw the chosen series together."""
        is_shown = is_chosen[self.series] & (self.period >= self.first_period)
        actual = self._line(self.period[is_shown], {"values": self.experiment.targets.y[is_shown]})

        forecasts: dict[str, list[Line]] = {name: [] for name in self.outputs}
        is_shown_prediction = is_shown[self.tested_rows]
        for fold in self.folds:
            places = np.flatnonzero(is_shown_prediction & (self.split == fold))
            periods = self.period[self.tested_rows[places]]
            for name, outputs in self.outputs.items():
                line = self._forecast_line(periods, outputs.take(places))
                forecasts[name].append(line)
        return Panel(title=title, actual=actual, forecasts=forecasts, future=self._future_line(is_chosen))

    def _future_line(self, is_chosen: Bools) -> Line | None:
        if self.future is None or self.future_outputs is None:
            return None
        steps = self.future.step
        is_shown = is_chosen[self.future.timeline.series] & (steps <= MOST_TIMES)
        places = np.flatnonzero(is_shown)
        return self._forecast_line(steps[places], self.future_outputs.take(places))

    def _forecast_line(self, periods: Ints, outputs: Outputs) -> Line:
        arrays = {"values": outputs.prediction}
        low = outputs.get("low")
        high = outputs.get("high")
        # The intervals of several series do not add up to one of their total.
        is_one_series = len(np.unique(periods)) == len(periods)
        if low is not None and high is not None and is_one_series:
            arrays |= {"low": low, "high": high}
        return self._line(periods, arrays)

    def _line(self, periods: Ints, arrays: Mapping[str, Floats]) -> Line:
        """Combine the rows of each period into one point. `arrays` has the rows' values for each field of the line."""
        distinct_periods, point_of_row = np.unique(periods, return_inverse=True)
        divisor: Array | int = np.bincount(point_of_row) if self.combination == "Mean" else 1

        fields = {}
        for name, values in arrays.items():
            points = np.bincount(point_of_row, weights=values) / divisor
            # JSON has no infinity, which a sum or an end of an interval can reach.
            fields[name] = np.nan_to_num(points).tolist()
        return Line(periods=distinct_periods.tolist(), **fields)

    def times(self) -> dict[int, str]:
        """Spell the time of each period that is shown."""
        time_of = self.experiment.targets.time_of
        assert time_of is not None
        periods, first_rows = np.unique(self.period, return_index=True)
        times = {}
        for period, row in zip(periods.tolist(), first_rows, strict=True):
            if period >= self.first_period:
                times[period] = time_of(row)
        return times


def _best_first(predictions: Predictions, positions: Collection[int]) -> list[int]:
    """Sort the models by their mean on the primary metric. One with an undefined score comes last."""
    sign = predictions.experiment.primary.sign

    def merit(position: int) -> float:
        primary_scores = predictions.scores(position)[:, 0]
        return float(np.nan_to_num(sign * primary_scores.mean(), nan=-np.inf))

    return sorted(positions, key=merit, reverse=True)
