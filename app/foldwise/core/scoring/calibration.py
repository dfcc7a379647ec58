"""Computes the calibration intercept and slope (Cox, 1958): logistic regressions of the outcome on the log-odds.

Each is fitted in all parts at once. Nothing is clipped, since the answer would then depend on where.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from foldwise.core.data.arrays import Bools, Floats
from foldwise.core.scoring.predicted_rows import PredictedRows

MOST_STEPS = 100
MOST_HALVINGS = 40
TOLERANCE = 1e-10
ROUNDING = 1e-12
# No probability that a float can hold has larger log-odds.
LARGEST_LOG_ODDS = 800.0


def intercept(rows: PredictedRows) -> Floats:
    """Find what must be added to the log-odds, for the probabilities to add up to the positive rows."""
    log_odds = _log_odds(rows)
    observed = rows.sum(rows.is_positive)
    has_root = _can_be_shifted_to(rows, log_odds, observed)

    # Newton's method. Where a step would leave the bounds on the root, the middle of those is taken.
    shift = np.zeros(rows.parts)
    low = np.full(rows.parts, -LARGEST_LOG_ODDS)
    high = np.full(rows.parts, LARGEST_LOG_ODDS)
    for _ in range(MOST_STEPS):
        shifted = expit(log_odds + shift[rows.part])
        shortfall = observed - rows.sum(shifted)
        low = np.where(shortfall > 0, shift, low)
        high = np.where(shortfall < 0, shift, high)

        proposal = shift + shortfall / rows.sum(_variance(shifted))
        is_within_bounds = (low <= proposal) & (proposal <= high)
        middle = (low + high) / 2
        new_shift = np.where(is_within_bounds, proposal, middle)
        has_settled = np.abs(new_shift - shift) < TOLERANCE
        shift = new_shift
        if has_settled[has_root].all():
            break
    return np.where(has_root & has_settled, shift, np.nan)


def derivative_of_intercept(rows: PredictedRows) -> Floats:
    shift = intercept(rows)[rows.part]
    shifted = expit(_log_odds(rows) + shift)
    residual: Floats = rows.is_positive - shifted
    return residual / rows.sum_in_own_part(_variance(shifted))


def slope(rows: PredictedRows) -> Floats:
    """Give the coefficient of the log-odds. It is under 1 where the probabilities are too extreme."""
    return _SlopeRegression(rows).fit().slope


def derivative_of_slope(rows: PredictedRows) -> Floats:
    regression = _SlopeRegression(rows)
    effects = regression.effects_of_rows(regression.fit())
    return np.where(regression.is_uncertain, effects.slope, 0)


def _log_odds(rows: PredictedRows) -> Floats:
    return np.asarray(logit(rows.positive_probability))


def _variance(probability: Floats) -> Floats:
    return probability * (1 - probability)


def _can_be_shifted_to(rows: PredictedRows, log_odds: Floats, observed: Floats) -> Bools:
    """Say for each part whether a shift can give the observed total. None moves a probability of 0 or 1."""
    lowest_total = rows.sum(log_odds == np.inf)
    highest_total = rows.sum(log_odds > -np.inf)
    rounding = ROUNDING * rows.total
    is_above_lowest = observed > lowest_total + rounding
    is_below_highest = observed < highest_total - rounding
    return is_above_lowest & is_below_highest


class _Line(NamedTuple):
    """An intercept and a slope on the scale of log-odds, or a change in them."""

    intercept: Floats
    slope: Floats

    def moved(self, step: "_Line", length: Floats) -> "_Line":
        new_intercept = self.intercept + length * step.intercept
        new_slope = self.slope + length * step.slope
        return _Line(new_intercept, new_slope)


class _SlopeRegression:
    """The logistic regression that gives the slope.

    A row with a probability of 0 or 1 is left out if it is right, since it fits any positive slope. If it is wrong it
    fits none, and its part has no slope.
    """

    def __init__(self, rows: PredictedRows) -> None:
        log_odds = _log_odds(rows)
        self.is_uncertain = np.isfinite(log_odds)
        self.rows = rows.reweighted(self.is_uncertain)
        self.outcome = rows.is_positive

        # Centring keeps the two coefficients apart, and does not change the slope.
        log_odds_or_zero = np.where(self.is_uncertain, log_odds, 0)
        self.log_odds = self.rows.deviations(log_odds_or_zero)

        is_sure_and_wrong = log_odds == np.where(self.outcome, -np.inf, np.inf)
        is_never_sure_and_wrong = rows.sum(is_sure_and_wrong) == 0
        self.has_solution = self._classes_overlap() & is_never_sure_and_wrong

    def fit(self) -> _Line:
        """Maximise the likelihood by Newton's method. The line is NaN in a part that has no maximum."""
        base_rate = self.rows.mean(self.outcome)
        line = _Line(logit(base_rate), np.zeros(self.rows.parts))
        loss = self._loss(line)

        for _ in range(MOST_STEPS):
            effects = self.effects_of_rows(line)
            step = _Line(self.rows.sum(effects.intercept), self.rows.sum(effects.slope))
            line, loss = self._descend(line, loss, step)
            size = 1 + np.abs(line.slope)
            has_settled = np.abs(step.slope) < TOLERANCE * size
            if has_settled[self.has_solution].all():
                break

        is_defined = self.has_solution & has_settled
        return _Line(np.where(is_defined, line.intercept, np.nan), np.where(is_defined, line.slope, np.nan))

    def effects_of_rows(self, line: _Line) -> _Line:
        """Give how far a unit of each row's weight pulls the line. The weighted sum of these is Newton's step."""
        rows = self.rows
        fitted = expit(self._on_line(line))
        residual = self.outcome - fitted
        variance = _variance(fitted)

        total_variance = rows.sum_in_own_part(variance)
        centre = rows.sum_in_own_part(variance * self.log_odds) / total_variance
        distance = self.log_odds - centre
        spread = rows.sum_in_own_part(variance * distance**2)

        on_slope = residual * distance / spread
        on_intercept = residual / total_variance - centre * on_slope
        return _Line(on_intercept, on_slope)

    def _descend(self, line: _Line, loss: Floats, step: _Line) -> tuple[_Line, Floats]:
        """Take the step, halved in each part until the loss there does not rise."""
        length = np.ones(self.rows.parts)
        highest_loss = loss * (1 + ROUNDING)
        for _ in range(MOST_HALVINGS):
            new_line = line.moved(step, length)
            new_loss = self._loss(new_line)
            overshoots = self.has_solution & (new_loss > highest_loss)
            if not overshoots.any():
                break
            length[overshoots] /= 2
        return new_line, new_loss

    def _on_line(self, line: _Line) -> Floats:
        row_intercept = line.intercept[self.rows.part]
        row_slope = line.slope[self.rows.part]
        fitted: Floats = row_intercept + row_slope * self.log_odds
        return fitted

    def _loss(self, line: _Line) -> Floats:
        fitted = self._on_line(line)
        against_outcome = np.where(self.outcome, -fitted, fitted)
        return self.rows.sum(np.logaddexp(0, against_outcome))

    def _classes_overlap(self) -> Bools:
        """Say for each part whether no threshold separates the classes. If one does, the slope is infinite."""
        positives = self.rows.reweighted(self.outcome)
        negatives = self.rows.reweighted(~self.outcome)
        some_negative_is_higher = negatives.largest(self.log_odds) > positives.smallest(self.log_odds)
        some_positive_is_higher = positives.largest(self.log_odds) > negatives.smallest(self.log_odds)
        return some_negative_is_higher & some_positive_is_higher
