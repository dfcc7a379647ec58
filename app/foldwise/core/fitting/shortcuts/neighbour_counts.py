"""A grid of k from one neighbour search.

Applies to uniformly weighted neighbours. Steps aside for each k at which some row's last neighbour ties with
the next, since the search itself then decides between them.
"""

from dataclasses import replace

import numpy as np

from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fit import classified, fit
from foldwise.core.fitting.fold import Fold
from foldwise.core.scoring.batch import Outputs

# Brute-force search expands the square, which costs half the digits of a small distance.
TIE = 1e-7


def neighbour_counts(fold: Fold, candidates: list[Candidate]) -> list[Outputs | None]:
    counts = [candidate.params["n_neighbors"] for candidate in candidates]
    first = candidates[0]
    if None in counts or max(counts) >= len(fold.train) or first.params.get("weights") == "distance":
        return [None] * len(candidates)
    matrix = fold.prepared(first.recipe).test
    widest = replace(first, params={**first.params, "n_neighbors": max(counts) + 1})
    distances, neighbours = fit(fold, widest).kneighbors(matrix)
    tolerance = TIE * (np.linalg.norm(matrix, axis=1) + distances[:, -1])
    targets = fold.target[neighbours]

    def at(k: int) -> Outputs | None:
        if not (distances[:, k] - distances[:, k - 1] > tolerance).all():
            return None
        if not fold.problem.sample.classes:
            return Outputs(targets[:, :k].mean(axis=1))
        votes = [(targets[:, :k] == label).sum(axis=1) for label in range(len(fold.present))]
        return classified(fold, np.column_stack(votes) / k)

    return [at(k) for k in counts]
