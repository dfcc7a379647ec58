"""Draws random partitions, without end. A partition gives each row the fold that tests it.

A stream of partitions depends on its seed alone, so asking for more repeats keeps the earlier ones.
"""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from foldwise.core.data.arrays import Bools, Ints
from foldwise.core.splitting.groups import deal_groups
from foldwise.core.splitting.plan import UNTESTED
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid


def too_many_folds(folds: int, largest: int, cause: str) -> Invalid:
    """Make the refusal of a number of folds. `largest` is the most that can be made."""
    if largest >= 2:
        remedy = f"The largest number of folds that works is {largest}."
    else:
        remedy = "Not even two such folds can be made. Add data, or split the rows in another way."
    return Invalid("too_many_folds", f"{folds} folds cannot be made: {cause}.", remedy=remedy, field="cv.folds")


def k_folds(targets: Targets, folds: int, *, stratify: bool, seed: int | None) -> Iterator[Ints]:
    """Draw k-fold partitions. Without groups, they are scikit-learn's. With a seed of None, nothing is shuffled."""
    _require_enough_rows(targets, folds, stratify=stratify)
    strata: Ints = np.zeros(targets.size, dtype=np.int64)
    if stratify:
        strata = targets.task.strata(targets.row_data, folds)

    if targets.group is None:
        return _k_folds_of_rows(strata, folds, seed, stratify=stratify)
    return _k_folds_of_groups(targets.group, strata, folds, seed)


def holdouts(targets: Targets, test_fraction: float, *, seed: int) -> Iterator[Ints]:
    """Draw random test sets, stratified if the task has strata."""
    strata = targets.task.default_strata(targets.row_data)
    test_rows = holdout_size(targets.size, test_fraction)
    shares = np.array([1 - test_fraction, test_fraction])

    for repeat in count():
        rng = np.random.default_rng([seed, repeat])
        if targets.group is None:
            is_tested = _stratified_sample(strata, test_rows, rng)
        else:
            side = deal_groups(targets.group, strata, shares, rng)
            is_tested = side == 1
        yield np.where(is_tested, 0, UNTESTED)


def holdout_size(rows: int, test_fraction: float) -> int:
    """Give the number of rows to test, rounded up."""
    # Without the rounding, 0.07 of 100 rows would be a hair over 7, and so 8.
    return math.ceil(round(rows * test_fraction, 9))


def _require_enough_rows(targets: Targets, folds: int, *, stratify: bool) -> None:
    if targets.groups is not None:
        if folds > targets.groups:
            raise too_many_folds(folds, targets.groups, f"there are only {targets.groups} groups")
    elif stratify and targets.task.predicts_classes:
        largest_class = np.bincount(targets.y).max()
        if folds > largest_class:
            raise too_many_folds(folds, largest_class, f"the largest class has only {largest_class} rows")
    elif folds > targets.size:
        raise too_many_folds(folds, targets.size, f"there are only {targets.size} rows")


def _k_folds_of_groups(group: Ints, strata: Ints, folds: int, seed: int | None) -> Iterator[Ints]:
    equal_shares = np.full(folds, 1 / folds)
    for repeat in count():
        rng = None if seed is None else np.random.default_rng([seed, repeat])
        yield deal_groups(group, strata, equal_shares, rng)


def _k_folds_of_rows(strata: Ints, folds: int, seed: int | None, *, stratify: bool) -> Iterator[Ints]:
    """Draw the same random numbers as scikit-learn's splitters, which spend most of their time validating."""
    random_state = None if seed is None else np.random.RandomState(seed)
    dealt = _deal_folds_to_strata(strata, folds)

    while True:
        partition = np.empty(len(strata), dtype=np.int64)
        for rows, their_folds in dealt:
            if random_state is None:
                partition[rows] = their_folds
            elif stratify:
                # StratifiedKFold shuffles the fold numbers, and KFold shuffles the rows.
                partition[rows] = random_state.permutation(their_folds)
            else:
                partition[random_state.permutation(rows)] = their_folds
        yield partition


def _deal_folds_to_strata(strata: Ints, folds: int) -> list[tuple[Ints, Ints]]:
    """Pair each stratum's rows with as many fold numbers, in rising order.

    The numbers are dealt round like cards, and the strata take their turn in the order in which they first appear.
    """
    present_strata = np.flatnonzero(np.bincount(strata))
    rows_by_stratum = [np.flatnonzero(strata == stratum) for stratum in present_strata]
    rows_by_stratum.sort(key=lambda rows: rows[0])

    dealt: list[tuple[Ints, Ints]] = []
    start = 0
    for rows in rows_by_stratum:
        stop = start + len(rows)
        fold_numbers = np.arange(start, stop) % folds
        dealt.append((rows, np.sort(fold_numbers)))
        start = stop
    return dealt


def _stratified_sample(strata: Ints, size: int, rng: np.random.Generator) -> Bools:
    """Pick rows at even steps from an order that is shuffled within strata, which gives each stratum its share."""
    rows = len(strata)
    order = np.lexsort((rng.random(rows), strata))
    steps = np.arange(size) + rng.random()
    picks = (steps * rows / size).astype(int)

    is_picked = np.zeros(rows, dtype=bool)
    is_picked[order[picks]] = True
    return is_picked
