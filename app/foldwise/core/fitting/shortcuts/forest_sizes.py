"""Predict for a whole grid of forest sizes from one forest.

With the same seed, a smaller forest is the first trees of a larger one. Only the largest forest is grown. Each
candidate gets the mean prediction of as many trees as it asks for.
"""

from collections.abc import Iterable

import numpy as np

from foldwise.core.fitting.fit import classified, fit, threads_for
from foldwise.core.fitting.split import Split
from foldwise.core.models.libraries.sklearn_private import CompiledTree, can_grow_trees, grow_trees
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

# How each forest's trees choose where to split a node.
SPLITTERS = {
    "RandomForestClassifier": "best",
    "RandomForestRegressor": "best",
    "ExtraTreesClassifier": "random",
    "ExtraTreesRegressor": "random",
}


def varies(spec: ModelSpec) -> str | None:
    """Name the parameter in which candidates may differ, or give None if the shortcut does not apply."""
    return "n_estimators" if spec.estimator.name in SPLITTERS else None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    """Predict the test rows for each candidate."""
    sizes = [spec.params["n_estimators"] for spec in candidates]
    largest = candidates[sizes.index(max(sizes))]
    trees = _trees(split, largest)

    # Trees compute in single precision.
    prepared = split.prepared(largest)
    test_matrix = np.ascontiguousarray(prepared.test, dtype=np.float32)
    predicts_numbers = split.context.targets.task.predicts_numbers
    values_per_row = 1 if predicts_numbers else len(split.classes)
    total = np.zeros((len(test_matrix), values_per_row))

    outputs_by_size = {}
    for size, tree in enumerate(trees, start=1):
        total += tree.predict(test_matrix)
        if size not in sizes:
            continue
        mean = total / size
        if predicts_numbers:
            outputs_by_size[size] = Outputs(mean[:, 0])
        else:
            outputs_by_size[size] = classified(split, mean)
    return [outputs_by_size[size] for size in sizes]


def _trees(split: Split, spec: ModelSpec) -> Iterable[CompiledTree]:
    """Grow the forest's trees: directly where that is quicker and gives the same trees, or else through its `fit`."""
    is_plain_forest = split.weight is None and can_grow_trees(spec.params, spec.estimator.defaults)
    if is_plain_forest and threads_for(split, spec) == 1:
        train_matrix = np.asarray(split.prepared(spec).train, dtype=np.float32)
        if np.isfinite(train_matrix).all():
            params = build(spec.params, split.training(spec))
            splitter = SPLITTERS[spec.estimator.name]
            return grow_trees(train_matrix, split.y, len(split.classes), params, splitter=splitter)

    forest = fit(split, spec)
    return [member.tree_ for member in forest.estimators_]
