"""Splits in time. Forward splits train on the past, and purged ones on all that does not overlap the test rows.

They cut between distinct timestamps, never inside one. A group is tested in the block where it starts, and trains only
the folds that begin after it has ended.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.splitting.partitions import holdout_size, too_many_folds
from foldwise.core.splitting.plan import UNTESTED, Plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid

MOST_PURGED_FOLDS = 100


class Spans(NamedTuple):
    """For each row, the first and the last timestamp of its group, or of the row itself."""

    first: Ints
    last: Ints


def time_series(
    targets: Targets,
    folds: int,
    *,
    gap: int = 0,
    window: int | None = None,
    horizon: int | None = None,
    step: int | None = None,
) -> Plan:
    """Test the last blocks of timestamps, each on what came before it.

    With distinct timestamps and no groups, these are the folds of scikit-learn's TimeSeriesSplit. The blocks start
    `step` timestamps apart, so a step below the horizon makes them overlap.
    """
    spans = _spans(targets)
    timestamps = np.unique(spans.first)
    earliest_end = spans.last.min()

    def block_size(folds: int) -> int:
        return horizon or len(timestamps) // (folds + 1)

    def leaves_training_rows(folds: int) -> bool:
        tested = block_size(folds) + (step or block_size(folds)) * (folds - 1)
        if not 0 < tested < len(timestamps):
            return False
        training_end = timestamps[-tested] - gap
        return bool(training_end > earliest_end)

    if not leaves_training_rows(folds):
        too_many = min(folds, len(timestamps))
        fewer_folds = range(too_many - 1, 0, -1)
        largest = next(filter(leaves_training_rows, fewer_folds), 0)
        if targets.group is not None and largest < 2:
            raise _groups_span_the_period()
        with_horizon = f", a horizon of {horizon}" if horizon else ""
        if step:
            with_horizon += f", a step of {step}"
        cause = f"{len(timestamps)} distinct times{with_horizon} and a gap of {gap} leave too little past"
        raise too_many_folds(folds, largest, cause)

    size = block_size(folds)
    step = step or size
    last_places = len(timestamps) - 1 - step * np.arange(folds)[::-1]
    plan = _forward_plan(spans, timestamps[last_places - size + 1], gap=gap, window=window)
    if step == size:
        return plan
    return _with_block_ends(plan, spans, timestamps[last_places], overlap=step < size and folds > 1)


def _with_block_ends(plan: Plan, spans: Spans, block_ends: Ints, *, overlap: bool) -> Plan:
    """End each test block at its own last timestamp, and not where the next begins."""
    first_fold = np.searchsorted(block_ends, spans.first)
    stop_fold = plan.test_fold[0] + 1
    test_fold = np.where(first_fold < stop_fold, first_fold, UNTESTED)
    plan = Plan.of([test_fold], plan.folds, plan.trains)
    return replace(plan, tested_until=stop_fold) if overlap else plan


def purged_k_fold(targets: Targets, folds: int, *, gap: int = 0) -> Plan:
    """Test every block of timestamps. A row trains if it ends before the block, or starts after it and the gap."""
    spans = _spans(targets)
    timestamps = np.unique(spans.first)
    most_folds = min(len(timestamps), MOST_PURGED_FOLDS)
    if folds > most_folds:
        cause = f"there are {len(timestamps)} distinct times, and at most {MOST_PURGED_FOLDS} folds"
        raise too_many_folds(folds, most_folds, cause)

    blocks = np.array_split(timestamps, folds)
    block_starts = np.array([block[0] for block in blocks])
    test_fold = _block_of_each_row(spans, block_starts)

    trains = []
    for fold, block_start in enumerate(block_starts):
        block_end = spans.last[test_fold == fold].max()
        ends_before = spans.last < block_start
        starts_after = spans.first > block_end + gap
        trains.append(ends_before | starts_after)
    return Plan.of([test_fold], folds, np.array(trains))


def last_rows(targets: Targets, test_fraction: float) -> Plan:
    """Test one set of rows, from the end of the table or of the time order."""
    spans = _spans(targets)
    test_rows = holdout_size(targets.size, test_fraction)
    test_start = np.sort(spans.first)[-test_rows]

    if targets.time is None:
        partition = np.where(spans.first >= test_start, 0, UNTESTED)
        return Plan.of([partition], folds=1)
    if targets.group is not None and spans.last.min() >= test_start:
        raise _groups_span_the_period()
    return _forward_plan(spans, np.array([test_start]))


def _spans(targets: Targets) -> Spans:
    """Find when each row starts and ends. Without `time`, rows count in table order."""
    start = np.arange(targets.size) if targets.time is None else targets.time
    end = start if targets.end is None else targets.end
    if targets.group is None:
        return Spans(start, end)

    group_start = np.full(targets.size, start.max())
    group_end = np.zeros(targets.size, dtype=start.dtype)
    np.minimum.at(group_start, targets.group, start)
    np.maximum.at(group_end, targets.group, end)
    return Spans(group_start[targets.group], group_end[targets.group])


def _block_of_each_row(spans: Spans, block_starts: Ints) -> Ints:
    """Find the block in which each row starts. A row before the first block gets -1, which is UNTESTED."""
    return np.searchsorted(block_starts, spans.first, side="right") - 1


def _forward_plan(spans: Spans, block_starts: Ints, *, gap: int = 0, window: int | None = None) -> Plan:
    """Test each block on the rows that ended at least `gap` timestamps before it, and began within the `window`."""
    folds = len(block_starts)
    training_ends = block_starts - gap

    # A row trains the folds whose training ends after the row does, as long as the window still reaches back to it.
    first_fold = np.searchsorted(training_ends, spans.last, side="right")
    if window is None:
        stop_fold = np.full(len(spans.first), folds)
    else:
        stop_fold = np.searchsorted(training_ends - window, spans.first, side="right")

    trains = np.array([first_fold, stop_fold], dtype=np.int32)
    test_fold = _block_of_each_row(spans, block_starts)
    return Plan.of([test_fold], folds, trains)


def _groups_span_the_period() -> Invalid:
    return Invalid(
        "groups_overlap_in_time",
        "No group ends before the test period begins, so groups cannot stay whole in a forward split.",
        remedy="Leave out `group` to score the future of known groups, or leave out `time` to score new groups.",
        field="group",
    )
