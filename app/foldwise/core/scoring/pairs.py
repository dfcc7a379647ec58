"""Sums over all pairs of rows in which one row outlasts the other, in n log n steps for n rows."""

from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Bools, Floats, Ints

# Risks that are this close count as equal, since rounding can part the predictions for two equal rows.
TIED = 1e-8


class PairSums(NamedTuple):
    """For each row, two sums of the weights of the rows of its part that outlast it."""

    later: Floats
    """Of all of them."""
    less_risky: Floats
    """Of those with a lower risk. One with an equal risk counts half."""


def pair_sums(*, part: Ints, stage: Ints, risk: Floats, weight: Floats, asked: Ints) -> PairSums:
    """Give the sums for the rows at the `asked` positions. A row outlasts those whose `stage` is lower."""
    # A row's place sorts it by part, and then by stage.
    stages = int(stage.max(initial=0)) + 1
    place = part.astype(np.int64) * stages + stage
    counted = np.flatnonzero(weight > 0)
    counted = counted[np.argsort(place[counted])]
    sorted_places = place[counted]
    sorted_weights = weight[counted]

    # The rows that outlast one row now lie side by side, up to the end of its part.
    start = np.searchsorted(sorted_places, place[asked], side="right")
    next_part = part[asked].astype(np.int64) + 1
    stop = np.searchsorted(sorted_places, next_part * stages)
    running_weight = _running_sum(sorted_weights)
    later = running_weight[stop] - running_weight[start]

    risks, rank = np.unique(risk[counted], return_inverse=True)
    first_tied = np.searchsorted(risks, risk[asked] - TIED)
    first_higher = np.searchsorted(risks, risk[asked] + TIED, side="right")
    bounds = np.stack([first_tied, first_higher])
    lower, not_higher = _weight_below(rank, sorted_weights, start, stop, bounds)
    # The mean of the two counts an equal risk half.
    return PairSums(later=later, less_risky=(lower + not_higher) / 2)


def _weight_below(rank: Ints, weight: Floats, start: Ints, stop: Ints, bound: Ints) -> Floats:
    """For each range from `start` up to `stop`, sum the weight of its entries whose rank is below its `bound`.

    This is a wavelet matrix. For each bit of the ranks, from the highest down, the entries with a 0 move to the front.
    A range follows the entries that still agree with its bound.

    `bound` may have several rows, each with one bound for every range.
    """
    total = np.zeros(bound.shape)
    highest_bound = int(rank.max(initial=0)) + 1
    bits = highest_bound.bit_length()
    for bit in reversed(range(bits)):
        has_zero = _bit_of(rank, bit) == 0
        zeros_before = np.append(0, np.cumsum(has_zero))
        weight_before = _running_sum(weight * has_zero)

        # Where the bound has a 1, the entries with a 0 are below it whatever their later bits.
        bound_has_one = _bit_of(bound, bit) == 1
        weight_of_zeros = weight_before[stop] - weight_before[start]
        total += bound_has_one * weight_of_zeros
        start = _moved(start, zeros_before, among_ones=bound_has_one)
        stop = _moved(stop, zeros_before, among_ones=bound_has_one)

        order = np.argsort(~has_zero, kind="stable")
        rank = rank[order]
        weight = weight[order]
    return total


def _bit_of(numbers: Ints, bit: int) -> Ints:
    return (numbers >> bit) & 1


def _moved(position: Ints, zeros_before: Ints, *, among_ones: Bools) -> Ints:
    """Find where a position lies, among the zeros or among the ones, once the zeros are in front."""
    zeros = zeros_before[position]
    ones = position - zeros
    return np.where(among_ones, zeros_before[-1] + ones, zeros)


def _running_sum(values: Floats) -> Floats:
    return np.append(0, np.cumsum(values))
