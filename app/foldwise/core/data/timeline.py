"""Places each row in its series and in time. Lags, seasons and steps ahead count in these periods."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.periods import in_time_order
from foldwise.core.data.role_columns import complete, joint_codes
from foldwise.core.data.table import Table
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import EvaluationRequest, as_list


@dataclass(frozen=True)
class Timeline:
    """The series and the period of each row."""

    series: Ints
    """Numbers the combinations of the `series` columns. Without any, it is 0 throughout."""
    period: Ints
    """Counts the periods of `frequency`, or else the table's distinct timestamps, or else its rows.

    A row with a blank target is counted too, so leaving it out shifts nothing.
    """

    def take(self, rows: Ints) -> "Timeline":
        """Select some rows. They keep their numbers."""
        return Timeline(self.series[rows], self.period[rows])

    @property
    def keys(self) -> Ints:
        """Give each row a number that sorts by series, and then by period."""
        period_count = self.period.max() + 1
        return np.asarray(self.series * period_count + self.period)

    def spans(self) -> Ints:
        """Count the periods from the first row of each series to its last. A series with no row gets 0."""
        series_count = self.series.max() + 1
        first = np.full(series_count, self.period.max() + 1)
        last = np.full(series_count, -1)
        np.minimum.at(first, self.series, self.period)
        np.maximum.at(last, self.series, self.period)
        return np.asarray(np.maximum(last - first + 1, 0))

    def longest_span(self) -> int:
        """Count the periods of the longest series."""
        return int(self.spans().max())

    def repeated_pair(self) -> Ints | None:
        """Find two rows that share their series and their period, if any do."""
        keys = self.keys
        order = np.argsort(keys, kind="stable")
        equal_to_next = np.flatnonzero(np.diff(keys[order]) == 0)
        if not equal_to_next.size:
            return None
        first = equal_to_next[0]
        return np.asarray(order[first : first + 2])


def read_timeline(table: Table, request: EvaluationRequest, rows: Ints) -> Timeline:
    """Place these rows of the table. Their `time` has been checked already."""
    columns = [complete(table, name, rows, field="series") for name in as_list(request.series)]
    series = joint_codes(columns)
    if series is None:
        series = np.zeros(len(rows), dtype=np.int64)
    return Timeline(series, periods_of(table, request)[rows])


def periods_of(table: Table, request: EvaluationRequest) -> Ints:
    """Give every row of the table its period, or -1 if it has no time."""
    if request.time is None:
        return np.arange(table.rows)

    columns = []
    for name in as_list(request.time):
        column = in_time_order(table.values(name))
        assert column is not None
        columns.append(column)
    lacks_time = np.any([column.missing for column in columns], axis=0)
    dated_rows = np.flatnonzero(~lacks_time)
    ranks = joint_codes([column.take(dated_rows) for column in columns])
    assert ranks is not None

    periods = np.full(table.rows, -1)
    periods[dated_rows] = ranks
    if request.frequency is not None:
        # It imports pandas, which other requests can do without.
        from foldwise.core.data.frequencies import calendar_periods

        days = distinct_days(table, request)
        if days is None:
            message = "`frequency` needs `time` to be one column of dates, or of months, quarters or weeks."
            remedy = "Leave out `frequency`. A row with a blank target can hold the place of a missing period."
            raise Invalid("not_applicable", message, remedy=remedy, field="frequency")
        period_of_rank = calendar_periods(days, request.frequency)
        periods[dated_rows] = period_of_rank[ranks]
    return periods


def distinct_days(table: Table, request: EvaluationRequest) -> Floats | None:
    """List the distinct timestamps in order, as days since 1970. None means that `time` is not one column of dates."""
    from foldwise.core.data.frequencies import days_of

    names = as_list(request.time)
    if len(names) != 1:
        return None
    days = days_of(table.values(names[0]))
    if days is None:
        return None
    return np.unique(days[~np.isnan(days)])
