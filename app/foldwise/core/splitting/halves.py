"""Makes plans inside random halves of the table. The strict tests measure their error on those."""

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.request import ResolvedCV
from foldwise.core.splitting.plan import UNTESTED, Plan, only_these_train
from foldwise.core.splitting.schemes import draw_plan
from foldwise.core.tasks.targets import Targets

# How many times the table is cut in two.
HALVINGS = 10
# Keeps these random numbers apart from others that come from the same seed.
HALVING_STREAM = 1


def half_repeats(cv: ResolvedCV) -> int:
    """Give the number of repeats inside each half.

    One pass over the rows is enough. That is one repeat of k-fold, but all the repeats of a holdout.
    """
    return cv.repeats if cv.folds == 1 else 1


def half_plan(targets: Targets, cv: ResolvedCV, number: int) -> Plan:
    """Run the scheme inside one half of the table. Numbers 2j and 2j + 1 are the two halves of one random cut."""
    halving, side = divmod(number, 2)
    rng = np.random.default_rng([cv.seed, HALVING_STREAM, halving])

    clusters = targets.clusters
    cluster_count = int(clusters.max()) + 1
    side_of_cluster = rng.permutation(cluster_count) % 2
    rows = np.flatnonzero(side_of_cluster[clusters] == side)

    new_seed = int(rng.integers(2**32))
    reseeded = cv.model_copy(update={"seed": new_seed})
    plan_inside = draw_plan(targets.take(rows), reseeded, half_repeats(cv))
    return _as_plan_of_whole_table(plan_inside, rows, targets.size)


def _as_plan_of_whole_table(plan: Plan, rows: Ints, table_size: int) -> Plan:
    """Widen the plan of some rows to the whole table. The other rows neither train nor are tested."""
    test_fold = np.full((plan.repeats, table_size), UNTESTED, dtype=plan.test_fold.dtype)
    test_fold[:, rows] = plan.test_fold

    trains = only_these_train(rows, table_size, plan.folds)
    return Plan(test_fold, plan.folds, trains)
