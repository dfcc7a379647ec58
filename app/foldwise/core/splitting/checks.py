"""Checks a plan before anything is fitted: no fold is empty, no group is divided, and nothing trains on the future."""

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid


def check_plan(plan: Plan, targets: Targets) -> None:
    """Raise `Invalid` if the plan cannot be fitted, or would leak."""
    for side, sizes in (("test", plan.test_sizes), ("training", plan.train_sizes)):
        if not sizes.all():
            fold = int(sizes.argmin()) % plan.folds
            message = f"Fold {fold} would have no {side} rows."
            raise Invalid("empty_fold", message, remedy=_remedy_for_empty_fold(plan, targets), field="cv")

    if targets.group is not None:
        _require_whole_groups(plan, targets.group, targets.rows)
    # A purged plan is meant to train on later rows too.
    if targets.time is not None and not plan.is_purged:
        _require_earlier_training_rows(plan, targets.time)


def _remedy_for_empty_fold(plan: Plan, targets: Targets) -> str:
    """Name only the options that this kind of plan has."""
    if targets.given_fold is not None:
        return "Give cv.column at least two values, such as train and test."
    if plan.folds == 1 and plan.trains is None:
        return "Use a test_fraction nearer to one half, or more rows or groups."
    if plan.is_purged:
        return "Use more folds or a smaller gap, so that fewer rows overlap each test block."
    if plan.trains is not None:
        return "Leave more of the past to train on: test fewer timestamps, or widen any window."
    return "Use fewer folds, or more rows or groups."


def _require_whole_groups(plan: Plan, group: Ints, dataset_rows: Ints) -> None:
    # Each row must be in the same fold as one chosen member of its group.
    member_of_group = np.empty(int(group.max()) + 1, dtype=np.int64)
    member_of_group[group] = np.arange(len(group))
    companion = member_of_group[group]

    for partition in plan.test_fold:
        parted_rows = np.flatnonzero(partition != partition[companion])
        if parted_rows.size:
            row = parted_rows[0]
            raise Invalid(
                "scheme_leaks",
                f"Rows {dataset_rows[row]} and {dataset_rows[companion[row]]} are in one group but in different folds.",
                remedy="Give every row of a group the same fold, or leave out `cv` to have the folds made for you.",
                field="cv",
            )


def _require_earlier_training_rows(plan: Plan, time: Ints) -> None:
    for index in range(plan.size):
        train, test = plan.split(index)
        if time[train].max() >= time[test].min():
            raise Invalid(
                "scheme_leaks",
                f"Fold {index % plan.folds} would train on rows that are no earlier than its test rows.",
                remedy="Mark only earlier rows as train, or leave out `cv` to get folds in time.",
                field="cv.scheme",
            )
