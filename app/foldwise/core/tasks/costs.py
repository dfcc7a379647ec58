"""What each decision costs. A cost is a fixed number, or a multiple of a row's value in a column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.row_data import RowData
from foldwise_client.errors import Invalid, quoted, unknown
from foldwise_client.schemas.requests import ColumnCost, Costs

# The positions of the actual label and of the predicted one.
Cell = tuple[int, int]


@dataclass(frozen=True, eq=False)
class CostMatrix:
    """The request's `costs`. Each matrix here has a row for each actual class and a column for each predicted one."""

    fixed: Floats
    """The part of each cost that is the same in every row."""
    factors: tuple[Floats, ...] = ()
    """For each of the request's cost columns: how many times a row's value in it is added."""
    has_negative_values: bool = True
    """Whether a cost column may hold a value below zero."""

    @classmethod
    def of(cls, costs: Costs, labels: tuple[str, ...], positive: int) -> "CostMatrix":
        """Read either form of `costs`. Raise `Invalid` if they mix the forms, or miss a mistake."""
        fixed = np.zeros((len(labels), len(labels)))
        factors = {name: np.zeros_like(fixed) for name in costs.columns}
        for cell, cost in _cells(costs, labels, positive).items():
            if isinstance(cost, ColumnCost):
                factors[cost.column][cell] = 1 if cost.times is None else cost.times
            else:
                fixed[cell] = cost
        return cls(fixed, tuple(factors.values()))

    def for_values(self, cost_values: Floats | None) -> "CostMatrix":
        """Copy the matrix with what the table's cost columns show of its range, if they are at hand."""
        if cost_values is None:
            return self
        return replace(self, has_negative_values=bool((cost_values < 0).any()))

    @property
    def depends_on_row(self) -> bool:
        return bool(self.factors)

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest cost that any row could have."""
        low = float(self.fixed.min())
        high = float(self.fixed.max())
        if not self.depends_on_row:
            return low, high
        has_gains = self.has_negative_values or np.min(self.factors) < 0
        return -np.inf if has_gains else low, np.inf

    @property
    def favours_one_half(self) -> bool:
        """For two classes: whether both mistakes lose as much, so that 0.5 is the best threshold."""
        regret = self.fixed[[0, 1], [1, 0]] - self.fixed.diagonal()
        return not self.depends_on_row and bool(regret[0] == regret[1])

    def of_predictions(self, row_data: RowData, prediction: Ints) -> Floats:
        """Give what each row's prediction costs."""
        costs = self.fixed[row_data.y, prediction]
        for factor, values in self._with_values(row_data.cost_values):
            costs = costs + factor[row_data.y, prediction] * values
        return np.asarray(costs)

    def cheapest_labels(self, probability: Floats, cost_values: Floats | None) -> Ints:
        """Find each row's label of least expected cost. Of equally cheap ones, take the first."""
        expected_costs = probability @ self.fixed
        for factor, values in self._with_values(cost_values):
            expected_costs += (probability @ factor) * values[:, None]
        return np.asarray(expected_costs.argmin(axis=1), dtype=np.int32)

    def _with_values(self, cost_values: Floats | None) -> Iterator[tuple[Floats, Floats]]:
        """Pair each column's factors with the rows' values in that column."""
        for position, factor in enumerate(self.factors):
            assert cost_values is not None
            yield factor, cost_values[:, position]


def _cells(costs: Costs, labels: tuple[str, ...], positive: int) -> dict[Cell, float | ColumnCost]:
    """Give the cost of every mistake, and of each right answer that has one."""
    negative = 1 - positive
    by_kind = {
        (positive, negative): costs.false_negative,
        (negative, positive): costs.false_positive,
        (positive, positive): costs.true_positive,
        (negative, negative): costs.true_negative,
    }
    given = {cell: cost for cell, cost in by_kind.items() if cost is not None}
    has_both_mistakes = costs.false_negative is not None and costs.false_positive is not None

    if costs.matrix is None and has_both_mistakes and len(labels) == 2:
        return given
    if costs.matrix is not None and not given:
        return _cells_by_label(costs.matrix, labels)

    message = "Costs are a `matrix`, or for two classes both `false_negative` and `false_positive`."
    remedy = "Give exactly one of the two forms. A mistake may cost 0."
    raise Invalid("conflicting_fields", message, remedy=remedy, field="costs")


def _cells_by_label(
    matrix: dict[str, dict[str, float | ColumnCost]], labels: tuple[str, ...]
) -> dict[Cell, float | ColumnCost]:
    cells = {}
    for actual, costs_by_predicted in matrix.items():
        for predicted, cost in costs_by_predicted.items():
            cells[_position(actual, labels), _position(predicted, labels)] = cost

    for row, column in np.ndindex(len(labels), len(labels)):
        if row != column and (row, column) not in cells:
            message = f"Predicting {quoted(labels[column])} for {quoted(labels[row])} has no cost."
            remedy = "Give every mistake a cost, if only 0."
            raise Invalid("missing_field", message, remedy=remedy, field="costs.matrix")
    return cells


def _position(label: str, labels: tuple[str, ...]) -> int:
    if label not in labels:
        raise unknown("label", label, labels, field="costs.matrix")
    return labels.index(label)
