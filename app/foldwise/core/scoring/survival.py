"""Computes the metrics of survival. Censored rows are made up for by the censoring curve of the training rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.scoring.pairs import PairSums, pair_sums
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.training_rows import TrainingRows

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Pairs:
    """The pairs that a metric of ranking judges. In each, a row with an event is outlasted by another row."""

    rows: PredictedRows
    stage: Ints
    """A row outlasts those whose stage is lower."""
    as_event: Floats
    """The factor by which a row counts as the earlier one of a pair. It is 0 if the row cannot be that."""
    can_outlast: Bools | bool = True

    def share_in_order(self) -> Floats:
        """Give the share of each part's pairs in which the row with the event has the higher risk."""
        sums = self._as_earlier_row()
        pairs_in_order = self.rows.sum(sums.less_risky)
        all_pairs = self.rows.sum(sums.later)
        return np.clip(pairs_in_order / all_pairs, 0, 1)

    def derivative(self) -> Floats:
        """Differentiate that share by each row's weight, which counts on both sides of a pair."""
        rows = self.rows
        as_earlier = self._as_earlier_row()
        as_later = self._as_later_row()
        all_pairs = rows.sum_in_own_part(as_earlier.later)
        share = rows.sum_in_own_part(as_earlier.less_risky) / all_pairs

        own_pairs = as_earlier.later + as_later.later
        own_pairs_in_order = as_earlier.less_risky + as_later.less_risky
        return (own_pairs_in_order - share * own_pairs) / all_pairs

    def sides(self) -> list[Bools]:
        """Mark the rows that can be the earlier one of a pair, and those that can be the later one."""
        return [self.as_event > 0, np.broadcast_to(self.can_outlast, self.stage.shape)]

    def _as_earlier_row(self) -> PairSums:
        """Sum the pairs in which each row is the one with the event."""
        weight = self.rows.weights * self.can_outlast
        return self._sums(self.stage, self.rows.prediction, own_factor=self.as_event, other_weight=weight)

    def _as_later_row(self) -> PairSums:
        """Sum the pairs in which each row is the later one. With time and risk turned round, it is the earlier."""
        weight = self.rows.weights * self.as_event
        own_factor = np.ones(len(weight)) * self.can_outlast
        reversed_stage = self.stage.max(initial=0) - self.stage
        return self._sums(reversed_stage, -self.rows.prediction, own_factor=own_factor, other_weight=weight)

    def _sums(self, stage: Ints, risk: Floats, *, own_factor: Floats, other_weight: Floats) -> PairSums:
        """Give each row's sums over the rows that outlast it, times its factor. A row whose factor is 0 is skipped."""
        asked = np.flatnonzero(own_factor != 0)
        of_asked = pair_sums(part=self.rows.part, stage=stage, risk=risk, weight=other_weight, asked=asked)
        of_all = np.zeros((2, len(stage)))
        of_all[:, asked] = own_factor[asked] * np.array(of_asked)
        return PairSums(*of_all)


def harrell_pairs(rows: PredictedRows) -> Pairs:
    """Pair each event with every row that lasted longer, or that was censored at the same time."""
    return Pairs(rows, _stage_in_time(rows), as_event=rows.row_data.events.astype(float))


def uno_pairs(rows: PredictedRows) -> Pairs:
    """Make Harrell's pairs for the events before the last survival time, weighted for the pairs that censoring hid."""
    last_time = rows.task.survival_times[-1]
    is_counted = rows.row_data.events & (rows.truth < last_time)
    event_weights = _event_weights(rows, is_counted)
    # Censoring could have hidden either row of a pair, so the weight is squared.
    return Pairs(rows, _stage_in_time(rows), as_event=event_weights**2)


def pairs_at(rows: PredictedRows, *, time: float) -> Pairs:
    """Pair each event up to the time with every row that lasted beyond it."""
    lasts = rows.truth > time
    is_case = rows.row_data.events & ~lasts
    return Pairs(rows, lasts.astype(np.int64), as_event=_event_weights(rows, is_case), can_outlast=lasts)


def of_pairs(make_pairs: Callable[..., Pairs], method: Callable[[Pairs], Answer]) -> Callable[..., Answer]:
    """Make a function of predicted rows and a metric's arguments, from a method of their `Pairs`."""

    def function(rows: PredictedRows, **arguments: float) -> Answer:
        return method(make_pairs(rows, **arguments))

    return function


def _stage_in_time(rows: PredictedRows) -> Ints:
    """Number the rows by their duration. Of two with the same one, a censored row comes after an event."""
    _, rank = np.unique(rows.truth, return_inverse=True)
    is_censored = ~rows.row_data.events
    return np.asarray(2 * rank + is_censored)


# The Brier score


def brier_loss(rows: PredictedRows, *, time: float) -> Floats:
    """Give each row's weighted squared error. A row that was censored by the time has no weight."""
    return _brier_loss(rows, time, _event_weights(rows, rows.row_data.events))


def brier_at(rows: PredictedRows, *, time: float) -> Floats:
    return _where_followed(rows, time, rows.mean(brier_loss(rows, time=time)))


def integrated_brier_loss(rows: PredictedRows) -> Floats:
    """Average each row's loss over the survival times, by the trapezoid rule."""
    times = np.array(rows.task.survival_times)
    half_gaps = np.diff(times) / 2
    before = np.append(0, half_gaps)
    after = np.append(half_gaps, 0)
    shares = (before + after) / np.ptp(times)

    event_weights = _event_weights(rows, rows.row_data.events)
    loss = np.zeros(len(rows.truth))
    for time, share in zip(times, shares, strict=True):
        loss += share * _brier_loss(rows, time, event_weights)
    return loss


def integrated_brier(rows: PredictedRows) -> Floats:
    last_time = rows.task.survival_times[-1]
    return _where_followed(rows, last_time, rows.mean(integrated_brier_loss(rows)))


def _brier_loss(rows: PredictedRows, time: float, event_weights: Floats) -> Floats:
    survival = rows.task.survival_at(rows.outputs, time)
    chance = _training(rows).chance_of_follow_up(time)
    if_lasting = (1 - survival) ** 2 * _inverse(chance)
    if_ended = survival**2 * event_weights
    return np.where(rows.truth > time, if_lasting, if_ended)


def _where_followed(rows: PredictedRows, time: float, scores: Floats) -> Floats:
    """Withhold the score of a part in which no row was followed beyond the time. It would look too good."""
    weight_beyond_time = rows.sum(rows.truth > time)
    return np.where(weight_beyond_time > 0, scores, np.nan)


# Censoring


def _event_weights(rows: PredictedRows, is_counted: Bools) -> Floats:
    """Give each counted event the number of events that it stands for, of which the others were censored first."""
    chance = _training(rows).chance_of_follow_up(rows.truth)
    return np.where(is_counted, _inverse(chance), 0)


def _inverse(chance: Floats) -> Floats:
    """Give the weight for a chance of being followed. It is NaN where no training row was followed so long."""
    return 1 / np.where(chance > 0, chance, math.nan)


def _training(rows: PredictedRows) -> TrainingRows:
    assert rows.training is not None
    return rows.training
