"""The request's `costs` as a matrix."""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise_client.errors import Invalid, quoted, unknown
from foldwise_client.schemas.requests import Costs


def cost_matrix(costs: Costs, labels: tuple[str, ...], positive: int) -> Floats:
    """Actual classes by predicted ones."""
    matrix, pair = np.where(np.eye(len(labels)), 0.0, np.nan), (costs.false_negative, costs.false_positive)
    if costs.matrix is None and None not in pair and len(labels) == 2:
        matrix[positive, 1 - positive], matrix[1 - positive, positive] = pair
        return matrix
    if costs.matrix is None or pair != (None, None):
        message = "Costs are a `matrix`, or for two classes both `false_negative` and `false_positive`."
        raise Invalid("conflicting_fields", message, remedy="Give exactly one of the two forms.", field="costs")
    for actual, by_predicted in costs.matrix.items():
        for predicted, cost in by_predicted.items():
            if stray := [label for label in (actual, predicted) if label not in labels]:
                raise unknown("label", stray[0], labels, field="costs.matrix")
            matrix[labels.index(actual), labels.index(predicted)] = cost
    if (absent := np.argwhere(np.isnan(matrix))).size:
        message = f"Predicting {quoted(labels[absent[0, 1]])} for {quoted(labels[absent[0, 0]])} has no cost."
        raise Invalid("missing_field", message, remedy="Give every mistake a cost, if only 0.", field="costs.matrix")
    return matrix
