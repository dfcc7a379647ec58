"""Deals whole groups into folds, balanced in size and class mix, and differently each time.

scikit-learn's StratifiedGroupKFold sorts the groups after shuffling them, so many seeds give it the same partition.
"""

import numpy as np

from foldwise.core.data.arrays import Floats, Ints

# Groups beyond the largest few hundred are small beside a fold, so they can be poured in without a search.
PLACED_ONE_BY_ONE = 400
# Enough noise on the sizes to mix groups of like size, while a giant still goes first.
SIZE_NOISE = 0.5
# Among folds that suit a group equally, this favours the lighter one.
LIGHTER_FOLD_BONUS = 1e-3


def deal_groups(group: Ints, strata: Ints, shares: Floats, rng: np.random.Generator | None) -> Ints:
    """Give each row its fold, so that fold f holds about `shares[f]` of every stratum.

    Without `rng`, nothing is random.
    """
    counts = _count_by_group_and_stratum(group, strata)
    sizes = counts.sum(axis=1)
    noise = 1.0 if rng is None else rng.lognormal(0, SIZE_NOISE, len(sizes))
    largest_first = np.argsort(-sizes * noise, kind="stable")

    large_count = max(PLACED_ONE_BY_ONE, len(shares))
    large_groups = largest_first[:large_count]
    small_groups = largest_first[large_count:]
    stratum_sizes = np.maximum(counts.sum(axis=0), 1)

    fold_of_group = np.empty(len(sizes), dtype=np.int64)
    fold_of_group[large_groups], held = _place(counts[large_groups], shares, stratum_sizes, len(group), rng)

    if rng is not None:
        small_groups = rng.permutation(small_groups)
    room = np.maximum(np.outer(shares, stratum_sizes) - held, 0)
    fold_of_group[small_groups] = _pour(counts[small_groups], room)
    return fold_of_group[group]


def _count_by_group_and_stratum(group: Ints, strata: Ints) -> Ints:
    groups = int(group.max()) + 1
    stratum_count = int(strata.max()) + 1
    counts = np.bincount(group * stratum_count + strata, minlength=groups * stratum_count)
    return counts.reshape(groups, stratum_count)


def _place(
    counts: Ints, shares: Floats, stratum_sizes: Ints, rows: int, rng: np.random.Generator | None
) -> tuple[Ints, Floats]:
    """Put each group in turn into the fold that it unbalances least.

    Return each group's fold, and the number of rows that each fold (rows) then holds of each stratum (columns).
    """
    folds = np.empty(len(counts), dtype=np.int64)
    held = np.zeros((len(shares), len(stratum_sizes)))

    for position, group_counts in enumerate(counts):
        fold_sizes = held.sum(axis=1)
        # How much the chi-squared distance from the wanted shares would rise.
        imbalance = (held + group_counts / 2) @ (group_counts / stratum_sizes)
        cost = (imbalance + LIGHTER_FOLD_BONUS * fold_sizes / rows) / shares

        groups_left = len(counts) - position
        empty_folds = (fold_sizes == 0).sum()
        if empty_folds >= groups_left:
            cost[fold_sizes > 0] = np.inf

        cheapest = np.flatnonzero(cost == cost.min())
        choice = 0
        if rng is not None and len(cheapest) > 1:
            choice = int(rng.integers(len(cheapest)))
        folds[position] = cheapest[choice]
        held[cheapest[choice]] += group_counts
    return folds, held


def _pour(counts: Ints, room: Floats) -> Ints:
    """Fill one fold after another with small groups, in proportion to the `room` that each has left by stratum."""
    folds = np.empty(len(counts), dtype=np.int64)
    main_stratum = counts.argmax(axis=1)

    for stratum in np.unique(main_stratum):
        in_stratum = main_stratum == stratum
        sizes = counts[in_stratum].sum(axis=1)
        midpoints = (sizes.cumsum() - sizes / 2) / sizes.sum()
        cumulative_room = room[:, stratum].cumsum()
        folds[in_stratum] = np.searchsorted(cumulative_room / cumulative_room[-1], midpoints)
    return folds
