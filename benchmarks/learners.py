"""Learners that fit every split of a plan at once, quick enough for thousands of simulated tables.

Each takes features, a target, and `Splits`, and returns its output for each tested row: a number, or a score
that is positive for class 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from sklearn.tree import _classes as trees


@dataclass
class Splits:
    trains: np.ndarray
    """Splits by rows: 1 where the row trains the split."""
    rows: np.ndarray
    split: np.ndarray

    @classmethod
    def of(cls, plans):
        trains = np.zeros((sum(plan.size for plan in plans), plans[0].rows))
        rows, split = [], []
        for index, (train, test) in enumerate(plan.split(one) for plan in plans for one in range(plan.size)):
            trains[index, train] = 1
            rows.append(test)
            split.append(np.full(len(test), index))
        return cls(trains, np.concatenate(rows), np.concatenate(split))

    def products(self, features):
        width = features.shape[1]
        return (self.trains @ np.einsum("ri,rj->rij", features, features).reshape(-1, width**2)).reshape(
            -1, width, width
        )

    def linear(self, features, weights):
        return (weights @ features.T)[self.split, self.rows]

    def centres(self, features, target):
        members = [self.trains[:, target == label] for label in (0, 1)]
        sizes = [one.sum(axis=1, keepdims=True) for one in members]
        return [members[label] @ features[target == label] / sizes[label] for label in (0, 1)], sizes


def discriminant(features, target, splits):
    (low, high), (lows, highs) = splits.centres(features, target)
    between = np.einsum("si,sj->sij", lows * low, low) + np.einsum("si,sj->sij", highs * high, high)
    covariance = (splits.products(features) - between) / (lows + highs - 2)[..., None]
    weights = np.linalg.solve(covariance, (high - low)[..., None])[..., 0]
    offsets = np.log(highs / lows)[:, 0] - np.einsum("si,si->s", weights, low + high) / 2
    return splits.linear(features, weights) + offsets[splits.split]


def centroid(features, target, splits):
    (low, high), _ = splits.centres(features, target)
    return splits.linear(features, high - low) - ((high**2 - low**2).sum(axis=1) / 2)[splits.split]


def ridge(features, target, splits):
    moments = splits.trains @ (features * target[:, None])
    weights = np.linalg.solve(splits.products(features) + np.eye(features.shape[1]), moments[..., None])
    return splits.linear(features, weights[..., 0])


def nearest_neighbour(features, target, splits):
    nearest = KDTree(features).query(features, 50)[1]
    scores, open_ = np.empty(len(splits.rows)), np.arange(len(splits.rows))
    for neighbours in nearest.T[1:]:
        neighbour = neighbours[splits.rows[open_]]
        scores[open_] = target[neighbour] - 0.5
        if not (open_ := open_[splits.trains[splits.split[open_], neighbour] == 0]).size:
            break
    return scores


def unpruned_tree(features, target, splits):
    """scikit-learn's own builder, without the estimator's checks."""
    features, column, two = features.astype(np.float32), target[:, None].astype(float), np.array([2], dtype=np.intp)
    gini, state = trees.CRITERIA_CLF["gini"](1, two), np.random.RandomState(0)
    scores = []
    for weight, rows in zip(
        splits.trains, np.split(splits.rows, np.flatnonzero(np.diff(splits.split)) + 1), strict=True
    ):
        tree, splitter = trees.Tree(2, two, 1), trees.DENSE_SPLITTERS["best"](gini, 2, 1, 0.0, state, None)
        trees.DepthFirstTreeBuilder(splitter, 2, 1, 0.0, 1000, 0.0).build(tree, features, column, weight, None)
        scores.append(tree.predict(features[rows])[:, 1] - 0.5)
    return np.concatenate(scores)
