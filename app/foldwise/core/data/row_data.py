"""What is known about each row besides its features, and is needed to score a prediction for it."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.data import role_columns
from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.data.events import read_events, require_durations
from foldwise.core.data.table import Table
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.requests import EvaluationRequest


@dataclass(frozen=True, kw_only=True)
class RowData:
    """Arrays with one entry for each row, which are always cut together.

    A new one is a field here. It then reaches every metric.
    """

    y: Array
    """The target, as the task encodes it: a number, or the position of a class label. With an exposure, the rate."""
    weight: Floats | None = None
    """The request's `weight` times its `exposure`, of which either may be absent."""
    cost_values: Floats | None = None
    """The row's value in each column that `costs` names."""
    series: Ints | None = None
    """The number of the row's series, if the request has `series`."""
    event: Bools | None = None
    """For survival: whether the row's duration ended in the event. Otherwise the row is censored."""

    @property
    def events(self) -> Bools:
        """The `event`, for code that only survival reaches."""
        assert self.event is not None
        return self.event

    def take(self, rows: Ints) -> "RowData":
        """Select the same rows from every array."""
        selected = {}
        for name, array in vars(self).items():
            if array is not None:
                selected[name] = array[rows]
        return RowData(**selected)


def scored_rows(table: Table, request: EvaluationRequest) -> Ints:
    """Find the rows that can be scored: those with a target, and with some exposure if the request has one."""
    rows = np.flatnonzero(~table.values(request.target).missing)
    if request.exposure is None:
        return rows

    exposure = _numbers(table, request.exposure, rows, field="exposure")
    column = f"Exposure column {quoted(request.exposure)}"
    negative_rows = rows[exposure < 0]
    if negative_rows.size:
        message = f"{column} is negative in row {negative_rows[0]} ({negative_rows.size} in all)."
        raise Invalid("invalid_exposure", message, remedy="Correct those cells or remove their rows.", field="exposure")
    if not exposure.any():
        message = f"{column} is zero in every row that has a target."
        raise Invalid("invalid_exposure", message, remedy="Name another column, or leave it out.", field="exposure")
    return rows[exposure > 0]


def read_row_data(table: Table, request: EvaluationRequest, rows: Ints, *, y: Array, weight: Floats | None) -> RowData:
    """Complete the target and the weights of some `scored_rows` with their exposure, costs and events."""
    if request.exposure is not None:
        exposure = table.values(request.exposure).data[rows]
        y = _rates(y, exposure, rows, name=request.exposure)
        weight = exposure if weight is None else weight * exposure

    event = None
    if request.event is not None:
        require_durations(request.target, y, rows)
        event = read_events(table, request.event, rows)
    return RowData(y=y, weight=weight, cost_values=read_cost_values(table, request, rows), event=event)


def read_cost_values(table: Table, request: EvaluationRequest, rows: Ints) -> Floats | None:
    """Read the columns that `costs` names, if there are any."""
    if not request.cost_columns:
        return None
    return np.column_stack([_numbers(table, name, rows, field="costs") for name in request.cost_columns])


def _numbers(table: Table, name: str, rows: Ints, *, field: str) -> Floats:
    values = role_columns.complete(table, name, rows, field=field)
    role_columns.require_finite(name, values, rows, field=field)
    return values.data


def _rates(totals: Floats, exposure: Floats, rows: Ints, *, name: str) -> Floats:
    with np.errstate(over="ignore"):
        rates = totals / exposure
    overflowing_rows = rows[np.isinf(rates)]
    if overflowing_rows.size:
        message = f"Exposure column {quoted(name)} is too small to divide by in row {overflowing_rows[0]}."
        raise Invalid("invalid_exposure", message, remedy="Write it as 0, which leaves the row out.", field="exposure")
    return rates
