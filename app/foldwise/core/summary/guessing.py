"""The scores of a guess that ignores the features: the training rows' mean, or their class shares. It needs no fit."""

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.inference.design import Evidence
from foldwise.core.scoring.batch import Outputs
from foldwise.core.summary.record import Record


def guessing(record: Record) -> Evidence:
    sample, plan, metric = record.setup.sample, record.setup.plan, record.setup.primary
    if metric.orders_rows and metric.name != "average_precision":
        return Evidence("guessing", np.full(plan.size, 0.5))
    if metric.name == "mcc":
        return Evidence("guessing", np.zeros(plan.size))

    weight = np.ones(sample.size) if sample.weight is None else sample.weight
    width = sample.classes or 2

    def sums(rows: Ints, split: Array, splits: int) -> Floats:
        """Per split: the weight of each class; or the weighted sum of the target, and the weight."""
        if sample.classes:
            flat = np.bincount(split * width + sample.target[rows], weight[rows], splits * width)
            return flat.reshape(splits, width).astype(float)
        return np.column_stack([np.bincount(split, one[rows], splits) for one in (weight * sample.target, weight)])

    rows, split = record.tested
    if plan.trains is None:
        trained = sums(np.arange(sample.size), np.zeros(sample.size, dtype=int), 1) - sums(rows, split, plan.size)
    else:
        trains = (plan.split(index)[0] for index in range(plan.size))
        trained = np.vstack([sums(train, np.zeros_like(train), 1) for train in trains])
    with np.errstate(all="ignore"):
        if sample.classes:
            shares = trained / trained.sum(axis=1, keepdims=True)
            outputs = Outputs(shares.argmax(axis=1)[split], None if metric.needs == "prediction" else shares[split])
        else:
            outputs = Outputs((trained[:, 0] / trained[:, 1])[split])
    return Evidence("guessing", metric.score(record.by_split(outputs)))
