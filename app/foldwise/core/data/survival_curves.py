"""Curves of survival and of censoring. The exported script holds a copy of this file, so it imports only numpy."""

from typing import Any, NamedTuple

import numpy as np


class StepCurve(NamedTuple):
    """A function of time that changes only at some times, and has its new value from each of them on."""

    times: Any
    values: Any
    """Holds one entry more than `times`. The first is the value before the first time."""

    def at(self, times: Any) -> Any:
        """Read the curve at these times."""
        steps_taken = np.searchsorted(self.times, times, side="right")
        return self.values[steps_taken]


def kaplan_meier(duration: Any, event: Any, weight: Any = None) -> StepCurve:
    """Estimate the probability of lasting beyond each time without the event."""
    times, events, _, at_risk = _counts_by_time(duration, event, weight)
    return _product_limit(times, events, at_risk)


def censoring_curve(duration: Any, event: Any, weight: Any = None) -> StepCurve:
    """Estimate the probability of being followed beyond each time. At one time, events come before censoring."""
    times, events, censored, at_risk = _counts_by_time(duration, event, weight)
    return _product_limit(times, censored, at_risk - events)


def _counts_by_time(duration: Any, event: Any, weight: Any) -> tuple[Any, Any, Any, Any]:
    """Give the distinct durations, and at each the weight of the events, the censored rows and the rows at risk."""
    weight = np.ones(len(duration)) if weight is None else np.asarray(weight, dtype=float)
    times, time_of_row = np.unique(duration, return_inverse=True)
    events = np.bincount(time_of_row, weights=weight * event)
    censored = np.bincount(time_of_row, weights=weight * ~event)

    # A row is at risk until it leaves, so those at risk are summed from the last time back.
    leaving = events + censored
    at_risk = np.cumsum(leaving[::-1])[::-1]
    return times, events, censored, at_risk


def _product_limit(times: Any, leaving: Any, at_risk: Any) -> StepCurve:
    """Make the curve that starts at 1, and at each time keeps the share of those at risk who do not leave."""
    is_step = leaving > 0
    share_leaving = leaving[is_step] / at_risk[is_step]
    share_staying = np.maximum(1 - share_leaving, 0)
    remaining = np.cumprod(np.append(1, share_staying))
    return StepCurve(times[is_step], remaining)
