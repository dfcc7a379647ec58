"""Predict for a whole grid of `n_neighbors` from one search for neighbours.

The k nearest neighbours are the first k of any longer list, so only the longest list is searched for. This holds for
uniform weights. Where some row's k-th neighbour ties with the next, the search itself decides between the two, so
that k is left to a fit of its own.
"""

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.fitting.fit import classified, fit
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

# Distances this close, relative to the size of the points, count as a tie. Brute-force search expands the square
# (a - b)², which costs half the digits of a small distance.
TIE_TOLERANCE = 1e-7


def varies(spec: ModelSpec) -> str | None:
    """Name the parameter in which candidates may differ, or give None if the shortcut does not apply."""
    is_neighbours = spec.estimator.name in ("KNeighborsClassifier", "KNeighborsRegressor")
    if is_neighbours and spec.params["weights"] in ("uniform", None):
        return "n_neighbors"
    return None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    """Predict the test rows for each candidate. A candidate that gets None must be fitted by itself."""
    counts = [spec.params["n_neighbors"] for spec in candidates]
    if len(counts) == 1 or None in counts or max(counts) >= len(split.train):
        return [None] * len(candidates)

    # One more neighbour than any candidate needs shows whether the last one is tied.
    widest = candidates[0].with_params(n_neighbors=max(counts) + 1)
    test_matrix = split.prepared(candidates[0]).test
    model = fit(split, widest)
    distances, neighbours = model.kneighbors(test_matrix)
    neighbour_targets = split.y[neighbours]

    point_sizes = np.linalg.norm(test_matrix, axis=1) + distances[:, -1]
    tolerance = TIE_TOLERANCE * point_sizes

    outputs: list[Outputs | None] = []
    for count in counts:
        gap_to_next = distances[:, count] - distances[:, count - 1]
        if np.all(gap_to_next > tolerance):
            outputs.append(_predict(split, neighbour_targets[:, :count]))
        else:
            outputs.append(None)
    return outputs


def _predict(split: Split, neighbour_targets: Array) -> Outputs:
    """Average the targets of each test row's neighbours, or count their votes."""
    if split.context.targets.task.predicts_numbers:
        return Outputs(neighbour_targets.mean(axis=1))

    class_numbers = range(len(split.classes))
    votes = [np.sum(neighbour_targets == number, axis=1) for number in class_numbers]
    neighbours = neighbour_targets.shape[1]
    return classified(split, np.column_stack(votes) / neighbours)
