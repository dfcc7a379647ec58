"""The scores of a guess that ignores the features: the training rows' mean, or their class shares. It needs no fit."""

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.tasks.outputs import Outputs


def guessing(predictions: Predictions) -> FoldScores:
    targets, plan, metric = predictions.experiment.targets, predictions.experiment.plan, predictions.experiment.primary
    if metric.score_of_guessing is not None:
        return FoldScores("guessing", np.full(plan.size, metric.score_of_guessing))

    weight = np.ones(targets.size) if targets.weight is None else targets.weight
    width = targets.classes or 2

    def sums(rows: Ints, split: Array, splits: int) -> Floats:
        """Per split: the weight of each class; or the weighted sum of the target, and the weight."""
        if targets.classes:
            flat = np.bincount(split * width + targets.y[rows], weight[rows], splits * width)
            return flat.reshape(splits, width).astype(float)
        return np.column_stack([np.bincount(split, one[rows], splits) for one in (weight * targets.y, weight)])

    rows, split = predictions.tested
    if plan.trains is None:
        trained = sums(np.arange(targets.size), np.zeros(targets.size, dtype=int), 1) - sums(rows, split, plan.size)
    else:
        trains = (plan.split(index)[0] for index in range(plan.size))
        trained = np.vstack([sums(train, np.zeros_like(train), 1) for train in trains])
    with np.errstate(all="ignore"):
        if targets.classes:
            shares = trained / trained.sum(axis=1, keepdims=True)
            best = (shares @ targets.costs).argmin(axis=1) if metric.needs_costs else shares.argmax(axis=1)
            outputs = Outputs(best[split], probability=None if metric.needs == "prediction" else shares[split])
        else:
            outputs = Outputs((trained[:, 0] / trained[:, 1])[split])
    return FoldScores("guessing", metric.score(predictions.by_split(outputs)))
