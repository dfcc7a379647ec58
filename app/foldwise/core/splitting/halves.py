"""Plans inside random halves of the table, on which the strict tests measure their error."""

import numpy as np

from foldwise.core.data.request import ResolvedCV
from foldwise.core.splitting.plan import UNTESTED, Plan
from foldwise.core.splitting.schemes import draw_plan
from foldwise.core.tasks.targets import Targets

HALVINGS = 10


def half_repeats(cv: ResolvedCV) -> int:
    """The repeats inside each half. One pass over the rows is enough, and a holdout needs all its repeats for one."""
    return cv.repeats if cv.folds == 1 else 1


def half_plan(targets: Targets, cv: ResolvedCV, number: int) -> Plan:
    """The scheme run inside one half of the table. Numbers 2j and 2j + 1 are the two halves of one random cut."""
    halving, side = divmod(number, 2)
    rng = np.random.default_rng([cv.seed, 1, halving])
    clusters = targets.clusters
    chosen = np.flatnonzero((rng.permutation(int(clusters.max()) + 1) % 2 == side)[clusters])
    half = targets.take(chosen)
    inside = draw_plan(half, cv.model_copy(update={"seed": int(rng.integers(2**32))}), half_repeats(cv))
    test_fold = np.full((inside.repeats, targets.size), UNTESTED, dtype=inside.test_fold.dtype)
    test_fold[:, chosen] = inside.test_fold
    trains = np.zeros((2, targets.size), dtype=np.int32)
    trains[1, chosen] = inside.folds
    return Plan(test_fold, inside.folds, trains)
