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
    largest_first = _largest_first(sizes, rng)

    large_count = max(PLACED_ONE_BY_ONE, len(shares))
    large_groups = largest_first[:large_count]
    small_groups = largest_first[large_count:]

    stratum_sizes = np.maximum(counts.sum(axis=0), 1)
    folds_of_large, held = _place(counts[large_groups], shares, stratum_sizes, len(group), rng)

    if rng is not None:
        small_groups = rng.permutation(small_groups)
    wanted = np.outer(shares, stratum_sizes)
    room = np.maximum(wanted - held, 0)
    folds_of_small = _pour(counts[small_groups], room)

    fold_of_group = np.empty(len(sizes), dtype=np.int64)
    fold_of_group[large_groups] = folds_of_large
    fold_of_group[small_groups] = folds_of_small
    return fold_of_group[group]


def _largest_first(sizes: Ints, rng: np.random.Generator | None) -> Ints:
    """Order the groups by falling size. With `rng`, the order is only rough."""
    if rng is None:
        return np.argsort(-sizes, kind="stable")
    noise = rng.lognormal(0, SIZE_NOISE, len(sizes))
    return np.argsort(-sizes * noise, kind="stable")


def _count_by_group_and_stratum(group: Ints, strata: Ints) -> Ints:
    groups = int(group.max()) + 1
    stratum_count = int(strata.max()) + 1
    cell_of_row = group * stratum_count + strata
    counts = np.bincount(cell_of_row, minlength=groups * stratum_count)
    return counts.reshape(groups, stratum_count)


def _place(
    counts: Ints, shares: Floats, stratum_sizes: Ints, rows: int, rng: np.random.Generator | None
) -> tuple[Ints, Floats]:
    """Put each group in turn into the fold that it unbalances least.

    Return each group's fold, and the number of rows that each fold (rows) then holds of each stratum (columns).
    """
    folds = np.empty(len(counts), dtype=np.int64)
    fold_count = len(shares)
    held = np.zeros((fold_count, len(stratum_sizes)))
    fold_sizes = np.zeros(fold_count)

    group_sizes = counts.sum(axis=1)
    half_counts = counts / 2
    shares_of_strata = counts / stratum_sizes

    for group, group_counts in enumerate(counts):
        # How much the chi-squared distance from the wanted shares would rise.
        imbalance = (held + half_counts[group]) @ shares_of_strata[group]
        tie_breaker = LIGHTER_FOLD_BONUS * fold_sizes / rows
        cost = (imbalance + tie_breaker) / shares

        # The last groups must go to any folds that are still empty.
        groups_left = len(counts) - group
        empty_folds = fold_count - np.count_nonzero(fold_sizes)
        if empty_folds >= groups_left:
            cost[fold_sizes > 0] = np.inf

        fold = _cheapest(cost, rng)
        folds[group] = fold
        held[fold] += group_counts
        fold_sizes[fold] += group_sizes[group]
    return folds, held


def _cheapest(cost: Floats, rng: np.random.Generator | None) -> int:
    """Find the fold that costs least. A tie goes to a random one, or without `rng` to the first."""
    first = int(cost.argmin())
    [tied] = (cost == cost[first]).nonzero()
    if rng is None or len(tied) == 1:
        return first
    choice = rng.integers(len(tied))
    return int(tied[choice])


def _pour(counts: Ints, room: Floats) -> Ints:
    """Fill one fold after another with small groups, in proportion to the `room` that each has left by stratum."""
    folds = np.empty(len(counts), dtype=np.int64)
    main_stratum = counts.argmax(axis=1)

    for stratum in np.unique(main_stratum):
        in_stratum = main_stratum == stratum
        sizes = counts[in_stratum].sum(axis=1)

        # Lay the groups end to end on a line from 0 to 1, and the folds too. A group joins the fold at its middle.
        group_middles = sizes.cumsum() - sizes / 2
        group_middles /= sizes.sum()
        fold_ends = room[:, stratum].cumsum()
        fold_ends = fold_ends / fold_ends[-1]
        folds[in_stratum] = np.searchsorted(fold_ends, group_middles)
    return folds
