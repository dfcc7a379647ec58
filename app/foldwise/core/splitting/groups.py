"""Deals whole groups into folds, balanced in size and class mix, and differently each time.

scikit-learn's StratifiedGroupKFold sorts groups after shuffling them, so many seeds give one partition.
"""

import numpy as np

from foldwise.core.data.arrays import Floats, Ints

# Groups beyond the largest few hundred are small beside a fold, so they can be poured in without a search.
PLACED_ONE_BY_ONE = 400
# Enough noise on the sizes to mix groups of like size, while a giant still goes first.
SIZE_NOISE = 0.5


def deal_groups(group: Ints, strata: Ints, shares: Floats, rng: np.random.Generator | None) -> Ints:
    """Each row's fold, where fold f should hold `shares[f]` of every stratum. Without `rng` nothing is random."""
    groups, width = int(group.max()) + 1, int(strata.max()) + 1
    counts = np.bincount(group * width + strata, minlength=groups * width).reshape(groups, width)
    sizes = counts.sum(axis=1)
    noise = 1.0 if rng is None else rng.lognormal(0, SIZE_NOISE, groups)
    order = np.argsort(-sizes * noise, kind="stable")
    placed = max(PLACED_ONE_BY_ONE, len(shares))

    fold = np.empty(groups, dtype=np.int64)
    load = np.zeros((len(shares), width))
    totals = np.maximum(counts.sum(axis=0), 1)
    for position, one in enumerate(order[:placed]):
        # The rise in the chi-squared distance from the wanted shares; among equals, the lighter fold.
        held = load.sum(axis=1)
        cost = ((load + counts[one] / 2) @ (counts[one] / totals) + 1e-3 * held / len(group)) / shares
        if (held == 0).sum() >= min(groups, placed) - position:
            cost[held > 0] = np.inf
        best = np.flatnonzero(cost == cost.min())
        fold[one] = best[0 if rng is None or len(best) == 1 else rng.integers(len(best))]
        load[fold[one]] += counts[one]

    rest = order[placed:] if rng is None else rng.permutation(order[placed:])
    main_stratum = counts[rest].argmax(axis=1)
    for stratum in np.unique(main_stratum):
        poured = rest[main_stratum == stratum]
        room = np.maximum(shares * totals[stratum] - load[:, stratum], 0).cumsum()
        filled = (sizes[poured].cumsum() - sizes[poured] / 2) / sizes[poured].sum()
        fold[poured] = np.searchsorted(room / room[-1], filled)
    return fold[group]
