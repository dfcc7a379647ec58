"""Curves of survival and of censoring. The exported script holds a copy of this file, so it imports only numpy."""

from typing import Any, NamedTuple

import numpy as np


class StepCurve(NamedTuple):
    """A function of time that changes only at some times, and has its new value from each of them on."""

    times: Any
    values: Any
    """One more than `times`. The first holds before the first time."""

    def at(self, times: Any) -> Any:
        return self.values[np.searchsorted(self.times, times, side="right")]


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
    at_risk = np.cumsum((events + censored)[::-1])[::-1]
    return times, events, censored, at_risk


def _product_limit(times: Any, leaving: Any, at_risk: Any) -> StepCurve:
    is_step = leaving > 0
    share_staying = np.maximum(1 - leaving[is_step] / at_risk[is_step], 0)
    return StepCurve(times[is_step], np.cumprod(np.append(1, share_staying)))
