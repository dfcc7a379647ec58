"""Turns the scores and errors of segments into intervals that still hold in a small segment.

The form follows the metric's range. Between two ends it is the interval of a proportion. With one end, as for a loss,
it is symmetric in the logarithm of the distance from that end. With none it is symmetric.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtri, stdtrit

from foldwise.core.data.arrays import Bools, Floats
from foldwise.core.inference.standard_errors import ROUNDING
from foldwise.core.scoring.ranges import Range
from foldwise_client.schemas.common import Reason

FEWEST_ROWS = 10
FEWEST_CLUSTERS = 3
# The error is taken as if this much of one further row had gone the other way.
FURTHER_ROW = 0.5


@dataclass(frozen=True, kw_only=True)
class SegmentEstimates:
    """One model's score on one metric in each segment. NaN stands for undefined."""

    value: Floats
    covariance: Floats
    one_row_effect: Floats
    """How far one further row could move the score."""
    noise_bias: Floats | None = None
    """How far noise alone raises the score, for a metric such as a distance."""
    mixes_gains_and_losses: bool = False
    """Whether the score is a mean of rows on both sides of zero, whose range says nothing of how it is skewed."""
    rows: Floats
    effective_rows: Floats
    """The number of equally weighted rows that would be as precise."""
    clusters: Floats
    """The number of independent observations: rows, groups or blocks of time."""
    effective_clusters: Floats
    possible: Range

    @cached_property
    def has_interval(self) -> Bools:
        _, variance = self.on_normal_scale
        is_large_enough = (self.rows >= FEWEST_ROWS) & (self.clusters >= FEWEST_CLUSTERS)
        has_variance = np.isfinite(variance) & (variance > 0)
        return np.asarray(is_large_enough & np.isfinite(self.value) & has_variance)

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of each segment's error."""
        return np.maximum(self.effective_clusters - 1, 1)

    def why_no_interval(self, segment: int) -> Reason:
        """Explain a segment that has a score and no interval."""
        if self.rows[segment] < FEWEST_ROWS:
            message = f"An interval needs {FEWEST_ROWS} rows, and this segment has {self.rows[segment]:.0f}."
            return Reason(code="too_small", message=message)
        if self.clusters[segment] < FEWEST_CLUSTERS:
            message = f"An interval needs {FEWEST_CLUSTERS} groups, and this segment has {self.clusters[segment]:.0f}."
            return Reason(code="too_few_groups", message=message)
        if self._variance[segment] == 0:
            return Reason(code="no_variance", message="These rows all score alike, so there is no error to go by.")
        return Reason(code="no_interval", message="The error of this score cannot be estimated from these rows.")

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        """Give the low and the high end of each segment's interval, at confidence 1 - alpha."""
        with np.errstate(all="ignore"):
            quantile = stdtrit(self.freedom, 1 - alpha / 2)
            if self._has_two_ends:
                low, high = self._bounds_of_proportion(alpha, quantile)
            else:
                low, high = self._bounds_from_normal_scale(quantile)

        if self.noise_bias is not None:
            low = np.maximum(low - self.noise_bias, self.possible.low)
        low = np.where(self.has_interval, np.minimum(low, self.value), np.nan)
        high = np.where(self.has_interval, np.maximum(high, self.value), np.nan)
        return low, high

    @cached_property
    def correlation(self) -> Floats:
        """How the segments' scores move together, as they do when a group has rows in several."""
        error = np.sqrt(self._variance)
        # The further row is each segment's own, and so weakens the correlation.
        whole_error = np.sqrt(error**2 + FURTHER_ROW * self.one_row_effect**2)
        with np.errstate(all="ignore"):
            correlation = self.covariance / np.outer(whole_error, whole_error)
        return np.asarray(np.clip(np.nan_to_num(correlation), -1, 1))

    # The scale on which a score's error is about normal: the logit, the logarithm, or the score itself.

    @property
    def normal_scale_is_relative(self) -> bool:
        """Whether a difference on that scale is the logarithm of a ratio, and so has no unit."""
        return bool(np.isfinite(self.possible.low) or np.isfinite(self.possible.high))

    @cached_property
    def on_normal_scale(self) -> tuple[Floats, Floats]:
        """Each score and its variance. The order of the scores is kept."""
        with np.errstate(all="ignore"):
            if self._has_two_ends:
                # Half a trial each way keeps the logit of a perfect score finite.
                trials = self._trials(FURTHER_ROW)
                share = (self._share * trials + 0.5) / (trials + 1)
                variance_of_logit = 1 / (trials * share * (1 - share))
                return logit(share), variance_of_logit

            variance = self._variance + FURTHER_ROW * self.one_row_effect**2
            if not self.normal_scale_is_relative:
                return self.value, variance

            end, direction = self._finite_end
            distance = direction * (self.value - end)
            relative_variance = self._at_least_typical(variance / distance**2)
            return direction * np.log(distance), relative_variance

    def from_normal_scale(self, position: Floats) -> Floats:
        """Turn positions on that scale back into scores."""
        if self._has_two_ends:
            return self._score_at(expit(position))
        if not self.normal_scale_is_relative:
            return position
        end, direction = self._finite_end
        with np.errstate(over="ignore"):
            distance = np.exp(direction * position)
            return np.asarray(end + direction * distance)

    def _bounds_from_normal_scale(self, quantile: Floats) -> tuple[Floats, Floats]:
        centre, variance = self.on_normal_scale
        reach = quantile * np.sqrt(variance)
        low = centre - reach
        high = centre + reach

        # The logarithm of a mean loss tends to fall short, by up to its variance, so the far end reaches further.
        if np.isfinite(self.possible.low):
            high = high + variance
        elif np.isfinite(self.possible.high):
            low = low - variance
        return self.from_normal_scale(low), self.from_normal_scale(high)

    @cached_property
    def _variance(self) -> Floats:
        variance = np.diag(self.covariance)
        is_rounding = np.sqrt(variance) <= ROUNDING * np.abs(self.value)
        return np.where(is_rounding, 0, variance)

    # A range with one end

    @property
    def _finite_end(self) -> tuple[float, int]:
        """The end, and the direction in which the scores lie from it."""
        if np.isfinite(self.possible.low):
            return self.possible.low, 1
        return self.possible.high, -1

    def _at_least_typical(self, relative_variance: Floats) -> Floats:
        """Raise each relative variance to what a typical row of the table would give a segment of that size.

        Most of a skewed loss lies in a few rows. A small segment that has none of them looks both good and certain.
        """
        is_known = np.isfinite(relative_variance) & (self.clusters >= FEWEST_CLUSTERS)
        if not is_known.any():
            return relative_variance
        of_one_row = relative_variance * self.effective_rows
        typical = np.average(of_one_row[is_known], weights=self.effective_rows[is_known])
        return np.asarray(np.maximum(relative_variance, typical / self.effective_rows))

    # A range with two ends

    @property
    def _has_two_ends(self) -> bool:
        return bool(np.isfinite(self.possible.width))

    @property
    def _share(self) -> Floats:
        """How far along its range each score is."""
        share = (self.value - self.possible.low) / self.possible.width
        return np.asarray(np.clip(share, 0, 1))

    def _score_at(self, share: Floats) -> Floats:
        """Give the scores that lie so far along the range. This undoes `_share`."""
        return np.asarray(self.possible.low + self.possible.width * share)

    def _trials(self, further_rows: float) -> Floats:
        """The number of trials at which a proportion would be as precise. For a recall, it is the positive rows."""
        share = self._share
        variance = self._variance / self.possible.width**2
        effect = np.minimum(self.one_row_effect / self.possible.width, 0.5)
        # One further row among k has an effect of 1/(k + 1). This makes it 1/k.
        effect = effect / (1 - effect)
        variance_of_one_trial = share * (1 - share) + further_rows * effect
        variance_of_score = variance + further_rows * effect**2
        trials = variance_of_one_trial / variance_of_score

        # Where no error shows, the rows of a group may all be one observation.
        at_most = np.where(variance == 0, self.effective_clusters, np.inf)
        return np.where(np.isfinite(trials), np.minimum(trials, at_most), np.nan)

    def _bounds_of_proportion(self, alpha: float, quantile: Floats) -> tuple[Floats, Floats]:
        """Make Jeffreys' interval, from fewer trials where the error itself rests on few clusters."""
        normal_quantile = ndtri(1 - alpha / 2)
        # A few large gains can be missing in the middle of the range too. Agresti and Coull's further rows cover that.
        further_rows = normal_quantile**2 / 2 if self.mixes_gains_and_losses else FURTHER_ROW
        share_of_trials_kept = (normal_quantile / quantile) ** 2
        trials = self._trials(further_rows) * share_of_trials_kept
        hits = self._share * trials
        misses = trials - hits

        # Jeffreys adds half a hit and half a miss. A perfect score needs the whole one of the exact interval.
        more_hits = hits + 0.5
        more_misses = misses + 0.5
        low = betaincinv(more_hits, np.maximum(more_misses, 1), alpha / 2)
        high = betaincinv(np.maximum(more_hits, 1), more_misses, 1 - alpha / 2)
        return self._score_at(low), self._score_at(high)
