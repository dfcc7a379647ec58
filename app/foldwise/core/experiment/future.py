"""The rows that a forecast's final fit predicts: the next periods of each series, or else those of a test table."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.data.conforming import FIELD, JoinedTable
from foldwise.core.data.role_columns import complete, time_columns
from foldwise.core.data.table import Table
from foldwise.core.data.timeline import Timeline, periods_of, read_timeline
from foldwise.core.experiment.experiment import Experiment
from foldwise_client.errors import Invalid, listed
from foldwise_client.schemas.requests import as_list

NO_ROW = -1
GIVE_THE_FUTURE = "Or give the future values, in rows with a blank target or in a test dataset."


def future_steps(experiment: Experiment) -> int:
    """Count the periods to forecast: the gap and the horizon. Without a horizon, the last fold's length stands in."""
    cv = experiment.request.cv
    _, test = experiment.plan.split(experiment.plan.size - 1)
    horizon = cv.horizon or len(np.unique(experiment.targets.period[test]))
    return (cv.gap or 0) + horizon


class Future(Table):
    """A table with a row for each series and each step after the last target.

    A cell comes from the table's own row for that series and time, which has a blank target. Without one, a column
    that never changes within a series keeps its value, and the time goes on by its frequency. Other cells are unknown.
    """

    is_small = False

    def __init__(self, table: Table, experiment: Experiment) -> None:
        self._table = table
        self._request = experiment.request
        self._targets = experiment.targets
        assert self._targets.timeline is not None
        self._known = self._targets.timeline

        self._series_count = int(self._known.series.max()) + 1
        self._steps = future_steps(experiment)
        self.step = np.tile(np.arange(1, self._steps + 1), self._series_count)
        series = np.repeat(np.arange(self._series_count), self._steps)
        self._origin = int(self._known.period.max())
        self.timeline = Timeline(series, self._origin + self.step)

        self.columns = table.columns
        self.rows = len(self.step)

    def cells(self, name: str) -> pa.Array:
        """Give a column. The series' last value stands in for an unknown cell."""
        cells = self._table.cells(name)
        last_values = cells.take(self._last_rows[self.timeline.series])
        if name in as_list(self._request.time):
            return pc.coalesce(self._times(name), last_values)
        is_given = pa.array(self._given_rows != NO_ROW)
        given_values = cells.take(_with_nulls(self._given_rows))
        return pc.if_else(is_given, given_values, last_values)

    def unknown(self, names: Sequence[str]) -> list[str]:
        """List those of these columns whose future is not wholly known."""
        return [name for name in names if not self._is_known(name)]

    def labels(self) -> dict[str, Array | pa.Array]:
        """Give the columns that say which row is which: the series, and the time where it is known."""
        labels: dict[str, Array | pa.Array] = {}
        last_rows = self._last_rows[self.timeline.series]
        for name in as_list(self._request.series):
            column = self._table.typed_cells([name]).column(0)
            labels[name] = column.take(last_rows).combine_chunks()
        for name in as_list(self._request.time):
            labels[name] = self._times(name)
        return labels

    def _is_known(self, name: str) -> bool:
        if name in as_list(self._request.time):
            return not self._times(name).null_count
        is_all_given = (self._given_rows != NO_ROW).all()
        return bool(is_all_given) or self._is_constant_in_each_series(name)

    def _is_constant_in_each_series(self, name: str) -> bool:
        values = self._table.values(name).data
        last_row_of_series = self._last_rows[self._known.series]
        return np.array_equal(values[self._targets.rows], values[last_row_of_series], equal_nan=True)

    @cached_property
    def _last_rows(self) -> Ints:
        """For each series, its latest row of the table that has a target."""
        order = np.argsort(self._known.keys)
        sorted_series = self._known.series[order]
        sorted_rows = self._targets.rows[order]
        series_ends = np.searchsorted(sorted_series, np.arange(self._series_count), side="right")
        return np.asarray(sorted_rows[series_ends - 1])

    @cached_property
    def _later_rows(self) -> tuple[Ints, Ints]:
        """The rows of the table whose time is one of the future steps, and the step of each."""
        step = periods_of(self._table, self._request) - self._origin
        rows = np.flatnonzero((step >= 1) & (step <= self._steps))
        return rows, step[rows]

    @cached_property
    def _given_rows(self) -> Ints:
        """For each future row, the row of the table that has its series and time, or NO_ROW."""
        later_rows, steps = self._later_rows
        if not later_rows.size:
            return np.full(self.rows, NO_ROW)

        columns = [self._table.values(name).data for name in as_list(self._request.series)]

        def series_cells(row: int) -> tuple[object, ...]:
            return tuple(column[row] for column in columns)

        series_of_cells = {series_cells(row): series for series, row in enumerate(self._last_rows)}
        given_rows = np.full((self._series_count, self._steps), NO_ROW)
        for row, step in zip(later_rows, steps, strict=True):
            series = series_of_cells.get(series_cells(row))
            if series is not None:
                given_rows[series, step - 1] = row
        return given_rows.ravel()

    def _times(self, name: str) -> pa.Array:
        """Give a time column, with nulls where nothing says what time a step will be."""
        from foldwise.core.data.later_times import later_times

        later_rows, steps = self._later_rows
        row_of_step = np.full(self._steps, NO_ROW)
        row_of_step[steps - 1] = later_rows
        times = self._table.cells(name).take(_with_nulls(row_of_step))

        if times.null_count and len(as_list(self._request.time)) == 1:
            last_row = int(self._targets.rows[self._known.period.argmax()])
            values = self._table.values(name)
            continued = later_times(values, last_row, self._steps, self._request.frequency)
            if continued is not None:
                times = pc.coalesce(times, continued.cast(times.type))
        return times.take(self.step - 1)


def _with_nulls(rows: Ints) -> pa.Array:
    return pa.array(rows, mask=rows == NO_ROW)


def unknown_features(future: Future, experiment: Experiment, position: int) -> list[str]:
    """List the columns that a model uses and whose future is unknown. With any, its forecasts are withheld."""
    model = experiment.request.models[position]
    members = experiment.members_of(model).values() or [model]
    used = {name for member in members for name in experiment.candidates[member.name][0].features}
    return future.unknown([name for name in experiment.features if name in used])


def no_forecast_message(model: str, unknown: list[str]) -> str:
    return f"{model} cannot forecast the next periods, because it uses {listed(unknown)}, whose future is unknown."


def timeline_with(experiment: Experiment, table: Table, predicted: Table) -> Timeline:
    """Place the rows that have a target, and after them all the rows that the final fit predicts."""
    targets = experiment.targets
    assert targets.timeline is not None
    if isinstance(predicted, Future):
        series = np.concatenate([targets.timeline.series, predicted.timeline.series])
        period = np.concatenate([targets.timeline.period, predicted.timeline.period])
        return Timeline(series, period)

    rows = np.concatenate([targets.rows, table.rows + np.arange(predicted.rows)])
    return read_timeline(JoinedTable(table, predicted), experiment.request, rows)


def check_rows_to_forecast(experiment: Experiment, table: Table, test_table: Table) -> None:
    """Refuse a test table whose rows are not all placed after the last target, one for each series and time."""
    request = experiment.request
    all_rows = np.arange(test_table.rows)
    for name in as_list(request.series):
        complete(test_table, name, all_rows, field="series")
    time_columns(test_table, request, all_rows)
    time_columns(JoinedTable(table, test_table), request, table.rows + all_rows)

    timeline = timeline_with(experiment, table, test_table)
    if not experiment.uses_past_targets:
        return
    known_rows = experiment.targets.size
    last_known_period = timeline.period[:known_rows].max()
    test_periods = timeline.period[known_rows:]
    early_rows = np.flatnonzero(test_periods <= last_known_period)
    if early_rows.size:
        message = f"Row {early_rows[0]} is no later than the training table's last target ({early_rows.size} in all)."
        raise Invalid("not_applicable", message, remedy="Keep only the later rows.", field=FIELD)

    pair = timeline.repeated_pair()
    if pair is not None:
        first, second = pair - known_rows
        message = f"Rows {first} and {second} have the same series and time."
        raise Invalid("several_series", message, remedy="Keep one row for each.", field=FIELD)
