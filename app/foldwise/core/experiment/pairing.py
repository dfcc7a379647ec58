"""Pairs the tested rows of two evaluations of different tables, such as two versions of one."""

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise_client.errors import Conflict


def paired_rows(a: Experiment, b: Experiment) -> tuple[Ints, Ints]:
    """The rows of each that match: by `key`, or else row for row. A row whose target changed has no match."""
    ours, theirs = a.targets, b.targets
    if (ours.labels, ours.positive) != (theirs.labels, theirs.positive):
        raise _differ("their targets have other labels, or another positive label")
    if (a.plan.folds, a.plan.repeats) != (b.plan.folds, b.plan.repeats) or a.resampling.forward != b.resampling.forward:
        raise _differ("they have other folds")
    if ours.key is not None and theirs.key is not None:
        _, left, right = np.intersect1d(ours.key, theirs.key, assume_unique=True, return_indices=True)
        same = ours.y[left] == theirs.y[right]
        # A target that changed in most rows is another target, and the rows that are left are no fair sample.
        if same.mean() < 0.9 if same.size else True:
            raise _differ("they share no keys, or over a tenth of the shared rows have another target")
        left, right = left[same], right[same]
    elif not np.array_equal(ours.y, theirs.y):
        raise _differ("their targets do not agree row for row")
    elif a.partitions != b.partitions:
        raise _differ("they have other folds")
    else:
        left = right = np.arange(ours.size)
    if not np.array_equal(a.plan.test_fold[:, left], b.plan.test_fold[:, right]):
        raise _differ("they have other folds")
    weights = [
        np.ones(len(rows)) if one.weight is None else one.weight[rows] for one, rows in ((ours, left), (theirs, right))
    ]
    if not np.array_equal(weights[0], weights[1]):
        raise _differ("their rows have other weights")
    return left, right


def places_of(experiment: Experiment, rows: Ints) -> Ints:
    """Where the predictions of these rows stand: split by split, and within each in the order given."""
    tested, split = experiment.plan.tested()
    rank = np.full(experiment.targets.size, -1)
    rank[rows] = np.arange(len(rows))
    order = np.lexsort((rank[tested], split))
    return order[rank[tested][order] >= 0]


def _differ(cause: str) -> Conflict:
    remedy = "Use the same target, `cv` and seed in both. If rows came or went, give both the same `key`."
    return Conflict("plans_differ", f"The two evaluations' scores cannot be paired: {cause}.", remedy=remedy)
