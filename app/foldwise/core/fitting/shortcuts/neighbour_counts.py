"""A grid of k from one neighbour search.

Applies to uniformly weighted neighbours. Steps aside for each k at which some row's last neighbour ties with
the next, since the search itself then decides between them.
"""

import numpy as np

from foldwise.core.fitting.fit import classified, fit
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs

# Brute-force search expands the square, which costs half the digits of a small distance.
TIE = 1e-7


def varies(spec: ModelSpec) -> str | None:
    is_neighbours = spec.estimator.name in ("KNeighborsClassifier", "KNeighborsRegressor")
    return "n_neighbors" if is_neighbours and spec.params["weights"] != "distance" else None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    counts = [candidate.params["n_neighbors"] for candidate in candidates]
    first = candidates[0]
    if len(counts) == 1 or None in counts or max(counts) >= len(split.train):
        return [None] * len(candidates)
    matrix = split.prepared(first).test
    widest = first.with_params(n_neighbors=max(counts) + 1)
    distances, neighbours = fit(split, widest).kneighbors(matrix)
    tolerance = TIE * (np.linalg.norm(matrix, axis=1) + distances[:, -1])
    targets = split.y[neighbours]

    def at(k: int) -> Outputs | None:
        if not (distances[:, k] - distances[:, k - 1] > tolerance).all():
            return None
        if not split.context.targets.classes:
            return Outputs(targets[:, :k].mean(axis=1))
        votes = [(targets[:, :k] == label).sum(axis=1) for label in range(len(split.classes))]
        return classified(split, np.column_stack(votes) / k)

    return [at(k) for k in counts]
