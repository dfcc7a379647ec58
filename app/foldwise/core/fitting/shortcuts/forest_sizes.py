"""A grid of forest sizes from the largest forest. With one seed, a smaller forest is its first trees."""

import numpy as np

from foldwise.core.fitting.fit import classified, fit, threads_for
from foldwise.core.fitting.split import Split
from foldwise.core.models.libraries.sklearn_private import can_grow_trees, grow_trees
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs

# Each forest's way to split a node.
SPLITTERS = {
    **dict.fromkeys(("RandomForestClassifier", "RandomForestRegressor"), "best"),
    **dict.fromkeys(("ExtraTreesClassifier", "ExtraTreesRegressor"), "random"),
}


def varies(spec: ModelSpec) -> str | None:
    return "n_estimators" if spec.estimator.name in SPLITTERS else None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    sizes = [spec.params["n_estimators"] for spec in candidates]
    largest, classes = candidates[sizes.index(max(sizes))], len(split.classes)
    prepared = split.prepared(largest)
    plain = split.weight is None and can_grow_trees(largest.params, largest.estimator.defaults)
    if plain and threads_for(split, largest) == 1 and np.isfinite(train := np.asarray(prepared.train, "f4")).all():
        params = build(largest.params, split.training(largest))
        trees = grow_trees(train, split.y, classes, params, splitter=SPLITTERS[largest.estimator.name])
    else:
        trees = (member.tree_ for member in fit(split, largest).estimators_)
    test = np.ascontiguousarray(prepared.test, dtype=np.float32)
    votes, outputs = np.zeros((len(test), classes or 1)), {}
    for size, tree in enumerate(trees, start=1):
        votes += tree.predict(test)
        if size in sizes:
            outputs[size] = classified(split, votes / size) if classes else Outputs(votes[:, 0] / size)
    return [outputs[size] for size in sizes]
