"""Streams of partitions. A stream depends on its seed alone, so asking for more repeats keeps the earlier ones."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.splitting.groups import deal_groups
from foldwise.core.splitting.plan import UNTESTED
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid


def too_many_folds(folds: int, largest: int, cause: str) -> Invalid:
    remedy = f"The largest number of folds that works is {largest}."
    return Invalid(
        "too_many_folds",
        f"{folds} folds cannot be made: {cause}.",
        remedy=remedy if largest >= 2 else "No number of folds works here. Choose another scheme or add data.",
        field="cv.folds",
    )


def k_folds(targets: Targets, folds: int, *, stratify: bool, seed: int | None) -> Iterator[Ints]:
    """Draws k-fold partitions, without groups as scikit-learn does. A seed of None does not shuffle."""
    if targets.groups is not None and folds > targets.groups:
        raise too_many_folds(folds, targets.groups, f"there are only {targets.groups} groups")
    if targets.group is None and stratify and targets.classes and folds > (most := np.bincount(targets.y).max()):
        raise too_many_folds(folds, most, f"the largest class has only {most} rows")
    if folds > targets.size:
        raise too_many_folds(folds, targets.size, f"there are only {targets.size} rows")

    strata = targets.task.strata(targets.y, folds) if stratify else np.zeros(targets.size, dtype=np.int64)
    if targets.group is None:
        return _rows_dealt(strata, folds, seed, stratify=stratify)
    rngs = (None if seed is None else np.random.default_rng([seed, repeat]) for repeat in count())
    return (deal_groups(targets.clusters, strata, np.full(folds, 1 / folds), rng) for rng in rngs)


def _rows_dealt(strata: Ints, folds: int, seed: int | None, *, stratify: bool) -> Iterator[Ints]:
    """Draws the same random numbers as scikit-learn's splitters, which spend most of their time validating."""
    state = None if seed is None else np.random.RandomState(seed)
    # Strata take their turn in the order they first appear, and the folds are dealt round them like cards.
    members = sorted(
        (np.flatnonzero(strata == one) for one in np.flatnonzero(np.bincount(strata))), key=lambda rows: rows[0]
    )
    hands = np.split(np.arange(len(strata)) % folds, np.cumsum([len(rows) for rows in members[:-1]], dtype=int))
    hands = [np.sort(hand) for hand in hands]
    while True:
        partition = np.empty(len(strata), dtype=np.int64)
        for rows, hand in zip(members, hands, strict=True):
            if state is None:
                partition[rows] = hand
            elif stratify:
                partition[rows] = state.permutation(hand)
            else:
                partition[state.permutation(rows)] = hand
        yield partition


def holdouts(targets: Targets, test_fraction: float, *, seed: int) -> Iterator[Ints]:
    """Random test sets, stratified for classes."""
    strata = targets.y if targets.classes else np.zeros(targets.size, dtype=np.int64)
    wanted = math.ceil(round(targets.size * test_fraction, 9))
    for repeat in count():
        rng = np.random.default_rng([seed, repeat])
        if targets.group is not None:
            tested = deal_groups(targets.group, strata, np.array([1 - test_fraction, test_fraction]), rng) == 1
        else:
            # Evenly spaced picks from rows shuffled within strata give each stratum its share.
            order = np.lexsort((rng.random(targets.size), strata))
            tested = np.zeros(targets.size, dtype=bool)
            tested[order[((np.arange(wanted) + rng.random()) * targets.size / wanted).astype(int)]] = True
        yield np.where(tested, 0, UNTESTED)
