"""Turns the request's `costs` into a matrix, with a row for each actual class and a column for each predicted one."""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise_client.errors import Invalid, quoted, unknown
from foldwise_client.schemas.requests import Costs


def cost_matrix(costs: Costs, labels: tuple[str, ...], positive: int) -> Floats:
    """Make the matrix from either form of `costs`. Raise `Invalid` if they mix the forms, or miss a mistake."""
    kinds_given = sum(cost is not None for cost in (costs.false_negative, costs.false_positive))

    if costs.matrix is None and kinds_given == 2 and len(labels) == 2:
        negative = 1 - positive
        matrix = np.zeros((2, 2))
        matrix[positive, negative] = costs.false_negative
        matrix[negative, positive] = costs.false_positive
        return matrix

    if costs.matrix is not None and kinds_given == 0:
        return _from_costs_by_label(costs.matrix, labels)

    message = "Costs are a `matrix`, or for two classes both `false_negative` and `false_positive`."
    raise Invalid("conflicting_fields", message, remedy="Give exactly one of the two forms.", field="costs")


def _from_costs_by_label(costs: dict[str, dict[str, float]], labels: tuple[str, ...]) -> Floats:
    # A right answer is free unless it is given a cost. NaN marks a mistake that has none yet.
    matrix = np.full((len(labels), len(labels)), np.nan)
    np.fill_diagonal(matrix, 0)

    for actual, costs_by_predicted in costs.items():
        for predicted, cost in costs_by_predicted.items():
            matrix[_position(actual, labels), _position(predicted, labels)] = cost

    without_cost = np.argwhere(np.isnan(matrix))
    if without_cost.size:
        row, column = without_cost[0]
        message = f"Predicting {quoted(labels[column])} for {quoted(labels[row])} has no cost."
        raise Invalid("missing_field", message, remedy="Give every mistake a cost, if only 0.", field="costs.matrix")
    return matrix


def _position(label: str, labels: tuple[str, ...]) -> int:
    if label not in labels:
        raise unknown("label", label, labels, field="costs.matrix")
    return labels.index(label)
