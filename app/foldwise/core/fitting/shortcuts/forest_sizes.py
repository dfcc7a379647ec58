"""A grid of forest sizes from the largest forest. With one seed, a smaller forest is its first trees.

Applies to random forests and extra trees.
"""

import numpy as np

from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fit import classified, fit
from foldwise.core.fitting.fold import Fold
from foldwise.core.fitting.shortcuts import bare_trees
from foldwise.core.scoring.batch import Outputs


def forest_sizes(fold: Fold, candidates: list[Candidate]) -> list[Outputs | None]:
    sizes = [(candidate.estimator.defaults | candidate.params)["n_estimators"] for candidate in candidates]
    largest = candidates[int(np.argmax(sizes))]
    if bare_trees.applies(fold, largest):
        trees = bare_trees.grow(fold, largest)
    else:
        trees = (member.tree_ for member in fit(fold, largest).estimators_)
    matrix = np.ascontiguousarray(fold.prepared(largest.recipe).test, dtype=np.float32)
    classes = fold.problem.sample.classes
    votes = np.zeros((len(matrix), len(fold.present) if classes else 1))
    outputs = {}
    for size, tree in enumerate(trees, start=1):
        votes += tree.predict(matrix)
        if size in sizes:
            outputs[size] = classified(fold, votes / size) if classes else Outputs(votes[:, 0] / size)
    return [outputs[size] for size in sizes]
