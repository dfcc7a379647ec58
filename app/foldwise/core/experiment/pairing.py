"""Pairs the tested rows of two evaluations of different tables, such as two versions of one."""

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Conflict

# A target that changed in more rows is another target, and the rows that are left are no fair sample.
LEAST_AGREEMENT = 0.9


def paired_rows(a: Experiment, b: Experiment) -> tuple[Ints, Ints]:
    """Find the rows of each experiment that match: by `key`, or else row for row.

    A row whose target changed has no match. Experiments whose scores cannot be paired raise `Conflict`.
    """
    if a.targets.task.name != b.targets.task.name or a.targets.task.bounds != b.targets.task.bounds:
        raise _differ("they have other tasks, or scores on other scales")
    if a.targets.labels != b.targets.labels or a.targets.positive != b.targets.positive:
        raise _differ("their targets have other labels, or another positive label")

    if a.targets.task.survival_times != b.targets.task.survival_times:
        message = "The two evaluations' scores cannot be paired: they have other `survival_times`."
        raise Conflict("plans_differ", message, remedy="Give both the same `survival_times`.")

    same_counts = a.plan.folds == b.plan.folds and a.plan.repeats == b.plan.repeats
    if not same_counts or a.resampling.forward != b.resampling.forward:
        raise _differ("they have other folds")

    if a.targets.key is not None and b.targets.key is not None:
        rows_a, rows_b = _paired_by_key(a.targets, b.targets)
    else:
        rows_a = rows_b = _paired_by_position(a, b)

    if not np.array_equal(a.plan.test_fold[:, rows_a], b.plan.test_fold[:, rows_b]):
        raise _differ("they have other folds")
    if not np.array_equal(_times_tested(a, rows_a), _times_tested(b, rows_b)):
        raise _differ("they have other folds")
    if not np.array_equal(_weights(a.targets, rows_a), _weights(b.targets, rows_b)):
        raise _differ("their rows have other weights")
    if _have_other_cost_values(a, b, rows_a, rows_b):
        raise _differ("their rows have other values in a cost column")
    return rows_a, rows_b


def _times_tested(experiment: Experiment, rows: Ints) -> Ints:
    """Count the splits that test each row. Only overlapping test blocks make that more than one in a repeat."""
    tested_rows, _ = experiment.plan.tested(0, experiment.plan.folds)
    return np.bincount(tested_rows, minlength=experiment.targets.size)[rows]


def places_of(experiment: Experiment, rows: Ints) -> Ints:
    """Find these rows among the predictions: split by split, and within each split in the order given."""
    tested_rows, split = experiment.plan.tested()
    rank_of_row = np.full(experiment.targets.size, -1)
    rank_of_row[rows] = np.arange(len(rows))

    ranks = rank_of_row[tested_rows]
    order = np.lexsort((ranks, split))
    is_wanted = ranks[order] >= 0
    return order[is_wanted]


def _paired_by_key(a: Targets, b: Targets) -> tuple[Ints, Ints]:
    assert a.key is not None and b.key is not None
    _, rows_a, rows_b = np.intersect1d(a.key, b.key, assume_unique=True, return_indices=True)
    same_target = a.y[rows_a] == b.y[rows_b]
    if a.task.predicts_survival:
        same_target &= a.row_data.events[rows_a] == b.row_data.events[rows_b]
    if same_target.size == 0 or same_target.mean() < LEAST_AGREEMENT:
        raise _differ("they share no keys, or over a tenth of the shared rows have another target")
    return rows_a[same_target], rows_b[same_target]


def _paired_by_position(a: Experiment, b: Experiment) -> Ints:
    same_events = not a.targets.task.predicts_survival or np.array_equal(
        a.targets.row_data.events, b.targets.row_data.events
    )
    if not np.array_equal(a.targets.y, b.targets.y) or not same_events:
        raise _differ("their targets do not agree row for row")
    if a.partitions != b.partitions:
        raise _differ("they have other folds")
    return np.arange(a.targets.size)


def _have_other_cost_values(a: Experiment, b: Experiment, rows_a: Ints, rows_b: Ints) -> bool:
    """Say whether two evaluations with the same `costs` would still price the same row differently."""
    values_a = a.targets.cost_values_of(rows_a)
    values_b = b.targets.cost_values_of(rows_b)
    if values_a is None or values_b is None or a.costs != b.costs:
        return False
    return not np.array_equal(values_a, values_b)


def _weights(targets: Targets, rows: Ints) -> Floats:
    if targets.weight is None:
        return np.ones(len(rows))
    return targets.weight[rows]


def _differ(cause: str) -> Conflict:
    remedy = "Use the same target, `cv` and seed in both. If rows came or went, give both the same `key`."
    return Conflict("plans_differ", f"The two evaluations' scores cannot be paired: {cause}.", remedy=remedy)
