"""Finds which rivals in a race are too far behind the leader to catch up.

A `merits` array holds scores by rival (rows) and fold (columns), signed so that higher is better.
"""

import numpy as np
from scipy.special import ndtr, stdtrit

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.inference.standard_errors import ROUNDING
from foldwise.core.scoring.influence import has_influence, influence
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.targets import Targets

# The confidence that goes with two standard errors.
LEVEL = float(ndtr(2))
# Rows or groups are pooled into this many sets at most, which bounds what a race keeps and loses little precision.
MOST_SETS = 256
FEWEST_SETS = 10
FEWEST_ROWS_PER_FOLD = 10
BLOCKS_IN_TIME = 12


def independent_sets(targets: Targets, rows: Ints, *, forward: bool) -> Ints:
    """Put each of these rows in a set that is nearly independent of the other sets: by group, or by block in time."""
    if forward:
        times = rows if targets.time is None else targets.time[rows]
        distinct_times, time_rank = np.unique(times, return_inverse=True)
        blocks = min(BLOCKS_IN_TIME, len(distinct_times))
        return np.asarray(time_rank * blocks // len(distinct_times))

    clusters = rows if targets.group is None else targets.group[rows]
    _, cluster_number = np.unique(clusters, return_inverse=True)
    return np.asarray(cluster_number % MOST_SETS)


def influence_by_set(metric: Metric, predicted: PredictedRows, sets: Ints) -> Floats:
    """Sum the rows' influences in each set. The result is empty where rows say nothing, and fold scores must decide."""
    last_fold = predicted.part[-1]
    folds = last_fold + 1
    if not has_influence(metric, predicted.task) or len(sets) < FEWEST_ROWS_PER_FOLD * folds:
        return np.zeros(0)
    return np.bincount(sets, weights=influence(metric, predicted)).astype(float)


def leader_of(merits: Floats) -> int:
    """Find the rival with the best mean. One with an undefined score comes last."""
    means = np.nan_to_num(merits.mean(axis=1), nan=-np.inf)
    return int(means.argmax())


def behind(merits: Floats, influences: Floats) -> Bools:
    """Say for each rival whether it is two standard errors behind the leader.

    `influences` holds each set's influence (columns) on the sum of each rival's fold scores (rows). With too few sets,
    the fold scores decide.
    """
    sets = influences.shape[1]
    if sets < FEWEST_SETS:
        return behind_by_folds(merits)

    leader = leader_of(merits)
    # Both have a row for each rival. `merits` has a column for each fold, and `influences` one for each set of rows.
    gaps = (merits[leader] - merits).sum(axis=1)
    influences_on_gaps = influences - influences[leader]
    sums_of_squares = (influences_on_gaps**2).sum(axis=1)
    errors = np.sqrt(sums_of_squares * sets / (sets - 1))
    rounding_noise = ROUNDING * np.abs(merits[leader]).sum()
    critical_value = stdtrit(sets - 1, LEVEL)
    return np.asarray(gaps > critical_value * errors + rounding_noise)


def behind_by_folds(merits: Floats, share_left: float = 1) -> Bools:
    """Say for each rival whether it is behind the leader, by a paired t test over the columns.

    `share_left` is the share of all the race's columns that are yet to come. The fewer, the less can still change.
    """
    rivals, columns = merits.shape
    if columns < 2:
        return np.zeros(rivals, dtype=bool)

    gaps = merits[leader_of(merits)] - merits
    errors = gaps.std(axis=1, ddof=1) * np.sqrt(share_left / columns)
    has_variance = errors > ROUNDING * np.abs(merits).max(axis=1)
    critical_value = stdtrit(columns - 1, LEVEL)
    is_far_behind = gaps.mean(axis=1) > critical_value * errors
    return np.asarray(has_variance & is_far_behind)
