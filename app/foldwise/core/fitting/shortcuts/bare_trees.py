"""A forest's trees straight from scikit-learn's compiled builder, with the seeds that the forest would give them.

On a small table, three quarters of a forest's time goes to cloning and validating each tree.
Applies without weights, gaps, pruning, or limits given as fractions or leaf counts.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.tree import _classes as trees

from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fit import THREADED_ROWS
from foldwise.core.fitting.fold import Fold

LARGEST = np.iinfo(np.int32).max
HANDLED = {
    *("n_estimators", "criterion", "max_depth", "max_features", "bootstrap", "random_state"),
    *("min_samples_leaf", "min_samples_split", "min_impurity_decrease"),
}


def applies(fold: Fold, candidate: Candidate) -> bool:
    params, defaults = candidate.estimator.defaults | candidate.params, candidate.estimator.defaults
    return (
        all(name in HANDLED or value == defaults[name] for name, value in params.items())
        and params["criterion"] in ("gini", "entropy", "log_loss", "squared_error")
        and isinstance(params["min_samples_leaf"] + params["min_samples_split"], int)
        and fold.weight is None
        and candidate.recipe.impute != "none"
        and (len(fold.train) < THREADED_ROWS or fold.problem.threads() == 1)
    )


def grow(fold: Fold, candidate: Candidate) -> Iterator[Any]:
    params = candidate.estimator.defaults | candidate.params
    matrix = np.asarray(fold.prepared(candidate.recipe).train, dtype=np.float32)
    if not np.isfinite(matrix).all():
        raise ValueError("A preprocessing step gave values that are too large for a tree.")
    target = np.ascontiguousarray(fold.target[:, None], dtype=float)
    (rows, width), leaf = matrix.shape, params["min_samples_leaf"]
    classes = np.array([len(fold.present) if fold.problem.sample.classes else 1], dtype=np.intp)
    criterion = (
        trees.CRITERIA_CLF[params["criterion"]](1, classes)
        if fold.problem.sample.classes
        else trees.CRITERIA_REG[params["criterion"]](1, rows)
    )
    kind = trees.DENSE_SPLITTERS["random" if candidate.estimator.name.startswith("Extra") else "best"]
    limits = max(params["min_samples_split"], 2 * leaf), leaf, 0.0, params["max_depth"] or LARGEST
    seeds = np.random.RandomState(fold.seed if params["random_state"] is None else params["random_state"])
    state = np.random.RandomState(0)
    for _ in range(params["n_estimators"]):
        seed, drawn = seeds.randint(LARGEST), None
        if params["bootstrap"]:
            state.seed(seed)
            drawn = np.bincount(state.randint(0, rows, rows), minlength=rows).astype(float)
        state.seed(seed)
        splitter = kind(criterion, _features(params["max_features"], width), leaf, 0.0, state, None)
        tree = trees.Tree(width, classes, 1)
        trees.DepthFirstTreeBuilder(splitter, *limits, params["min_impurity_decrease"]).build(
            tree, matrix, target, drawn, None
        )
        yield tree


def _features(wanted: str | float | None, width: int) -> int:
    if isinstance(wanted, str):
        return max(int(np.sqrt(width) if wanted == "sqrt" else np.log2(width)), 1)
    if isinstance(wanted, float):
        return max(int(wanted * width), 1)
    return wanted or width
