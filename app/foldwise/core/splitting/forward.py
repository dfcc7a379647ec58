"""Splits in time: forward ones train on the past, and purged ones on all that does not overlap the test rows.

They cut between distinct timestamps, never inside one. A group is tested in the block where it starts,
and trains only the folds that begin after it has ended.
"""

import math

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.splitting.partitions import too_many_folds
from foldwise.core.splitting.plan import UNTESTED, Plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid

MOST_PURGED_FOLDS = 100


def time_series(
    targets: Targets, folds: int, *, gap: int = 0, window: int | None = None, horizon: int | None = None
) -> Plan:
    """With distinct timestamps and no groups, these are the folds of scikit-learn's TimeSeriesSplit."""
    first, last = _spans(targets)
    steps = np.unique(first)

    def block(k: int) -> int:
        return horizon or len(steps) // (k + 1)

    def openings(k: int) -> Ints:
        return steps[len(steps) - block(k) * np.arange(k, 0, -1)]

    def works(k: int) -> bool:
        return 0 < block(k) * k < len(steps) and bool(steps[len(steps) - block(k) * k] - gap > earliest_end)

    earliest_end = last.min()
    if not works(folds):
        largest = next((k for k in range(min(folds, len(steps)) - 1, 0, -1) if works(k)), 0)
        if targets.group is not None and largest < 2:
            raise _groups_span_the_period()
        asked = f"{len(steps)} distinct times{f', a horizon of {horizon}' if horizon else ''} and a gap of {gap}"
        raise too_many_folds(folds, largest, f"{asked} leave too little past")
    return _forward(first, last, openings(folds), gap, window)


def purged_k_fold(targets: Targets, folds: int, *, gap: int = 0) -> Plan:
    """Blocks of distinct timestamps. A row trains if it ends before the block, or starts after it and the gap."""
    first, last = _spans(targets)
    steps = np.unique(first)
    if folds > (most := min(len(steps), MOST_PURGED_FOLDS)):
        raise too_many_folds(
            folds, most, f"there are {len(steps)} distinct times, and at most {MOST_PURGED_FOLDS} folds"
        )
    openings = np.array([block[0] for block in np.array_split(steps, folds)])
    test_fold = np.searchsorted(openings, first, side="right") - 1
    trains = [(last < start) | (first > last[test_fold == fold].max() + gap) for fold, start in enumerate(openings)]
    return Plan.of([test_fold], folds, np.array(trains))


def last_rows(targets: Targets, test_fraction: float) -> Plan:
    """One test set, from the end of the table or of the time order."""
    first, last = _spans(targets)
    opening = np.sort(first)[-math.ceil(round(targets.size * test_fraction, 9))]
    if targets.time is None:
        return Plan.of([np.where(first >= opening, 0, UNTESTED)], 1)
    if targets.group is not None and last.min() >= opening:
        raise _groups_span_the_period()
    return _forward(first, last, np.array([opening]), 0, None)


def _spans(targets: Targets) -> tuple[Ints, Ints]:
    """For each row, the first and last time of its group, or of itself."""
    time = np.arange(targets.size) if targets.time is None else targets.time
    end = time if targets.end is None else targets.end
    if targets.group is None:
        return time, end
    first, last = np.full(targets.size, time.max()), np.zeros(targets.size, dtype=time.dtype)
    np.minimum.at(first, targets.group, time)
    np.maximum.at(last, targets.group, end)
    return first[targets.group], last[targets.group]


def _forward(first: Ints, last: Ints, openings: Ints, gap: int, window: int | None) -> Plan:
    test_fold = np.searchsorted(openings, first, side="right") - 1
    trains_from = np.searchsorted(openings - gap, last, side="right")
    trains_until = np.full(len(first), len(openings))
    if window is not None:
        trains_until = np.searchsorted(openings - gap - window, first, side="right")
    return Plan.of([test_fold], len(openings), np.array([trains_from, trains_until], dtype=np.int32))


def _groups_span_the_period() -> Invalid:
    return Invalid(
        "groups_overlap_in_time",
        "No group ends before the test period begins, so groups cannot stay whole in a forward split.",
        remedy="Leave out `group` to score the future of known groups, or leave out `time` to score new groups.",
        field="group",
    )
