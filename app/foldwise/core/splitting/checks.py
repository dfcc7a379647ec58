"""What must hold of every plan before anything is fitted."""

import numpy as np

from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid


def check_plan(plan: Plan, targets: Targets) -> None:
    for side, sizes in (("test", plan.test_sizes), ("training", plan.train_sizes)):
        if not sizes.all():
            raise Invalid(
                "empty_fold",
                f"Fold {int(sizes.argmin()) % plan.folds} would have no {side} rows.",
                remedy="Use fewer folds, a more even test_fraction, a wider window, or more rows or groups.",
                field="cv",
            )
    if targets.group is not None:
        _require_whole_groups(plan, targets)
    if targets.time is not None and not plan.is_purged:
        for index in range(plan.size):
            train, test = plan.split(index)
            if targets.time[train].max() >= targets.time[test].min():
                raise Invalid(
                    "scheme_leaks",
                    f"Fold {index % plan.folds} would train on rows that are no earlier than its test rows.",
                    remedy="Use the time_series scheme, or mark only earlier rows as train.",
                    field="cv.scheme",
                )


def _require_whole_groups(plan: Plan, targets: Targets) -> None:
    group = targets.clusters
    member = np.empty(int(group.max()) + 1, dtype=np.int64)
    member[group] = np.arange(targets.size)
    for partition in plan.test_fold:
        if (cut := np.flatnonzero(partition != partition[member[group]])).size:
            one, other = targets.rows[cut[0]], targets.rows[member[group[cut[0]]]]
            raise Invalid(
                "scheme_leaks",
                f"Rows {one} and {other} are in one group but in different folds.",
                remedy="Give every row of a group the same fold, or let kfold make the folds.",
                field="cv",
            )
