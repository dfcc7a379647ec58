"""Which of several rivals are too far behind the leader to catch up."""

import numpy as np
from scipy.special import ndtr, stdtrit

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.scoring.influence import has_influence, influence
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.targets import Targets

# Two standard errors.
LEVEL = float(ndtr(2))
# Rows or groups are pooled into this many sets at most, which bounds what a race keeps and loses little precision.
MOST_SETS = 256
FEWEST_SETS = FEWEST_ROWS = 10
BLOCKS_IN_TIME = 12


def independent_sets(targets: Targets, rows: Ints, *, forward: bool) -> Ints:
    """For each of these rows, a set that is nearly independent of the others: by group, or by block in time."""
    if forward:
        moments, place = np.unique(rows if targets.time is None else targets.time[rows], return_inverse=True)
        return np.asarray(place * min(BLOCKS_IN_TIME, len(moments)) // len(moments))
    return np.asarray(
        np.unique(rows if targets.group is None else targets.group[rows], return_inverse=True)[1] % MOST_SETS
    )


def influence_by_set(metric: Metric, batch: PredictedRows, sets: Ints) -> Floats:
    """Empty where the rows can say nothing, so that fold scores must decide."""
    if not has_influence(metric, batch.classes) or len(sets) < FEWEST_ROWS * (batch.part[-1] + 1):
        return np.zeros(0)
    return np.bincount(sets, influence(metric, batch)).astype(float)


def leader_of(merits: Floats) -> int:
    """`merits` holds scores by rival and fold, signed so that higher is better."""
    return int(np.nan_to_num(merits.mean(axis=1), nan=-np.inf).argmax())


def behind(merits: Floats, influences: Floats) -> Bools:
    """Compares row by row if there are `influences` on the sum of the folds' scores, by rival and set."""
    if (sets := influences.shape[1]) < FEWEST_SETS:
        return behind_by_folds(merits)
    leader = leader_of(merits)
    errors = np.sqrt(((influences - influences[leader]) ** 2).sum(axis=1) * sets / (sets - 1))
    gaps = (merits[leader] - merits).sum(axis=1)
    return np.asarray(gaps > stdtrit(sets - 1, LEVEL) * errors + 1e-12 * np.abs(merits[leader]).sum())


def behind_by_folds(merits: Floats, share_left: float = 1) -> Bools:
    """By a paired t test over the columns. `share_left` of all the columns that there will be are yet to come."""
    if (count := merits.shape[1]) < 2:
        return np.zeros(len(merits), dtype=bool)
    gaps = merits[leader_of(merits)] - merits
    errors = gaps.std(axis=1, ddof=1) * np.sqrt(share_left / count)
    return np.asarray(
        (errors > 1e-12 * np.abs(merits).max(axis=1)) & (gaps.mean(axis=1) > stdtrit(count - 1, LEVEL) * errors)
    )
