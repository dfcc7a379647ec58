"""A grid of forest sizes from the largest forest. With one seed, a smaller forest is its first trees.

Applies to random forests and extra trees.
"""

import numpy as np

from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fit import classified, fit
from foldwise.core.fitting.fold import Fold
from foldwise.core.scoring.batch import Outputs


def forest_sizes(fold: Fold, candidates: list[Candidate]) -> list[Outputs | None]:
    sizes = [candidate.params["n_estimators"] for candidate in candidates]
    largest = candidates[int(np.argmax(sizes))]
    matrix = np.ascontiguousarray(fold.prepared(largest.recipe).test, dtype=np.float32)
    classes = fold.problem.sample.classes
    votes = np.zeros((len(matrix), len(fold.present)) if classes else len(matrix))
    outputs = {}
    for size, tree in enumerate(fit(fold, largest).estimators_, start=1):
        votes += (tree.predict_proba if classes else tree.predict)(matrix, check_input=False)
        if size in sizes:
            outputs[size] = classified(fold, votes / size) if classes else Outputs(votes / size)
    return [outputs[size] for size in sizes]
