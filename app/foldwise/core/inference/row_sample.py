"""One model's predictions on one test set, and what `paired_rows` measures on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.inference.estimate import Steps
from foldwise.core.inference.small_counts import effective_count, is_of_pairs, rarest_class, steps_of
from foldwise.core.scoring.influence import has_influence, influence
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows

# With fewer timestamps, the test set is taken as one period, whose rows are independent.
FEWEST_TIMESTAMPS = 10
FEWEST_BLOCKS = 5
MOST_BLOCKS = 10
TIMESTAMPS_PER_BLOCK = 20
# Fewer series than this cannot show how far the errors of one series go together.
FEWEST_SERIES = 5

# The bootstrap draws about RESAMPLED_ROWS rows in all, so a large table gets fewer resamples.
MOST_RESAMPLES = 1000
FEWEST_RESAMPLES = 200
RESAMPLED_ROWS = 2_000_000
ROWS_SCORED_AT_ONCE = 200_000


@dataclass(frozen=True)
class Units:
    """A division of the rows into parts that are independent of each other: rows, groups, series or blocks of time."""

    unit_of_row: Ints | None
    """None means that each row is a unit."""
    shares: Floats
    """Each unit's share of the weight."""

    @classmethod
    def of(cls, codes: Ints | None, weights: Floats) -> "Units":
        """Make a unit of the rows that have the same code."""
        shares = weights / weights.sum()
        if codes is None:
            return cls(None, shares)
        _, unit_of_row = np.unique(codes, return_inverse=True)
        return cls(unit_of_row, np.bincount(unit_of_row, weights=shares).astype(float))

    @cached_property
    def count(self) -> int:
        """The number of units that have any weight."""
        return int(np.count_nonzero(self.shares))

    @cached_property
    def effective_count(self) -> float:
        return effective_count(self.shares)

    def sum(self, values: Floats) -> Floats:
        """Sum the rows' values in each unit."""
        if self.unit_of_row is None:
            return values
        return np.bincount(self.unit_of_row, weights=values).astype(float)


@dataclass(frozen=True, kw_only=True, eq=False)
class RowSample:
    """One model's predictions on one test set, to be scored by one metric.

    All that is measured on it is kept, since each model takes part in many comparisons.
    """

    metric: Metric
    predicted: PredictedRows
    """The rows with their predictions, to be scored as a whole."""
    group: Ints | None = None
    time: Ints | None = None
    """The rank of each row's timestamp."""
    present: Bools | None = None
    """False for the rows that the model did not predict. Only `own` leaves them out."""

    def take(self, rows: Ints) -> "RowSample":
        """Select some of the rows."""
        return RowSample(
            metric=self.metric,
            predicted=self.predicted.take(rows),
            group=None if self.group is None else self.group[rows],
            time=None if self.time is None else self.time[rows],
            present=None if self.present is None else self.present[rows],
        )

    @property
    def size(self) -> int:
        return len(self.predicted.truth)

    @property
    def is_whole(self) -> bool:
        """Whether the model predicted every row."""
        return self.present is None or bool(self.present.all())

    @property
    def own(self) -> "RowSample":
        """The sample of the rows that the model did predict."""
        return self if self.is_whole else self._without_absent_rows

    @cached_property
    def _without_absent_rows(self) -> "RowSample":
        assert self.present is not None
        return replace(self.take(np.flatnonzero(self.present)), present=None)

    @cached_property
    def score(self) -> float:
        """The score on the rows that the model predicted. It is NaN if the metric is undefined on them."""
        own = self.own
        if own.size == 0:
            return np.nan
        return float(self.metric.score(own.predicted)[0])

    @cached_property
    def divisions(self) -> list[Units]:
        """The ways to cut the rows into independent units: by group or row, and by series and time if possible."""
        weights = self.predicted.weights
        divisions = [Units.of(self.group, weights)]
        if self.time is None:
            return divisions

        series = self.predicted.row_data.series
        if series is not None and len(np.unique(series)) >= FEWEST_SERIES:
            # A forecast that is too high at one step is mostly too high at the next.
            divisions.append(Units.of(series, weights))

        timestamps, rank = np.unique(self.time, return_inverse=True)
        if len(timestamps) >= FEWEST_TIMESTAMPS:
            blocks = np.clip(len(timestamps) // TIMESTAMPS_PER_BLOCK, FEWEST_BLOCKS, MOST_BLOCKS)
            block_of_row = rank * blocks // len(timestamps)
            divisions.append(Units.of(block_of_row, weights))
        return divisions

    @cached_property
    def limiting_rows(self) -> float:
        """The number of rows that limit what is known of the score: for AUC those of the rarest class, or else all."""
        if is_of_pairs(self.metric, self.predicted):
            return rarest_class(self.metric, self.predicted)
        return effective_count(self.predicted.weights)

    @cached_property
    def steps(self) -> Steps:
        """How far one more row could move the score, up and down."""
        return steps_of(self.metric, self.predicted, self.score)

    @cached_property
    def influences(self) -> Floats | None:
        """How far each row moves the score. None means that the metric has no influence values."""
        if not has_influence(self.metric, self.predicted.task):
            return None
        return influence(self.metric, self.predicted)

    @cached_property
    def resampled_scores(self) -> list[Floats]:
        """The score on each bootstrap resample of each division's units. Every model gets the same resamples."""
        return [self._bootstrap(units) for units in self.divisions]

    def _bootstrap(self, units: Units) -> Floats:
        resamples = int(np.clip(RESAMPLED_ROWS // self.size, FEWEST_RESAMPLES, MOST_RESAMPLES))
        at_once = max(ROWS_SCORED_AT_ONCE // self.size, 1)
        has_weight = units.shares > 0
        rng = np.random.default_rng(0)

        scores = []
        for start in range(0, resamples, at_once):
            batch = min(at_once, resamples - start)
            times_drawn = rng.multinomial(units.count, has_weight / units.count, size=batch)
            if units.unit_of_row is not None:
                times_drawn = times_drawn[:, units.unit_of_row]

            # Rows are repeated and not reweighted, since a metric such as precision at k counts them.
            draws = np.repeat(np.arange(times_drawn.size), times_drawn.ravel())
            resample, rows = np.divmod(draws, self.size)
            in_resamples = self.predicted.take(rows).regrouped(resample, batch)
            scores.append(self.metric.score(in_resamples))
        return np.concatenate(scores)


def on_shared_rows(a: RowSample, b: RowSample) -> tuple[RowSample, RowSample]:
    """Cut two models' samples of one test set to the rows that both predicted."""
    if a.is_whole and b.is_whole:
        return a, b

    is_shared = np.ones(a.size, dtype=bool)
    for sample in (a, b):
        if sample.present is not None:
            is_shared &= sample.present
    rows = np.flatnonzero(is_shared)

    def cut(sample: RowSample) -> RowSample:
        return sample.own if sample.own.size == len(rows) else sample.take(rows)

    return cut(a), cut(b)
