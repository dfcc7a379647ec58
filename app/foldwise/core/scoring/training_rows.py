"""The rows that each prediction's model was trained on. They scale MASE and RMSSE, and give the censoring curve."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.survival_curves import StepCurve, censoring_curve
from foldwise.core.tasks.targets import Targets


@dataclass(frozen=True)
class TrainingRows:
    """Finds the training rows behind each predicted row."""

    targets: Targets
    split: Ints
    """The split that predicted each row."""
    rows_of: Callable[[int], Ints]
    """Gives the training rows of a split."""
    _losses: dict[tuple[int, int, int], Floats] = field(default_factory=dict)
    """Each series' naive loss, by split, season and power."""
    _censoring_by_split: dict[int, StepCurve] = field(default_factory=dict)

    def take(self, chosen: Ints) -> "TrainingRows":
        """Select some of the predicted rows."""
        return TrainingRows(self.targets, self.split[chosen], self.rows_of, self._losses, self._censoring_by_split)

    def chance_of_follow_up(self, times: Floats | float) -> Floats:
        """Give each predicted row the chance of not being censored by its time, going by its training rows."""
        chance = np.empty(len(self.split))
        for split, predicted in self._predicted_by_split.items():
            split_times = times[predicted] if isinstance(times, np.ndarray) else times
            chance[predicted] = self._censoring(split).at(split_times)
        return chance

    @cached_property
    def _predicted_by_split(self) -> dict[int, Ints]:
        """The positions of the predicted rows of each split."""
        order = np.argsort(self.split, kind="stable")
        splits, starts = np.unique(self.split[order], return_index=True)
        # Cutting at the first start, which is 0, leaves an empty piece in front.
        _, *positions = np.split(order, starts)
        return dict(zip(splits.tolist(), positions, strict=True))

    def _censoring(self, split: int) -> StepCurve:
        if split not in self._censoring_by_split:
            rows = self.rows_of(split)
            # One test set has no training rows, so its own rows give the curve.
            row_data = self.targets.row_data.take(rows) if rows.size else self.targets.row_data
            self._censoring_by_split[split] = censoring_curve(row_data.y, row_data.events, row_data.weight)
        return self._censoring_by_split[split]

    def naive_loss(self, series: Ints | None, *, season: int, power: int) -> Floats:
        """Give each predicted row the naive forecast's mean absolute error, to a power, on its series' training rows.

        The naive forecast repeats the value of one season earlier. A series with no such pair of rows gets NaN.
        """
        splits, split_of_row = np.unique(self.split, return_inverse=True)
        by_split = []
        for split in splits.tolist():
            key = (split, season, power)
            if key not in self._losses:
                self._losses[key] = self._loss_by_series(split, season, power)
            by_split.append(self._losses[key])

        by_split_and_series = np.array(by_split)
        series_of_row = 0 if series is None else series
        return np.asarray(by_split_and_series[split_of_row, series_of_row])

    def _loss_by_series(self, split: int, season: int, power: int) -> Floats:
        """Average the naive forecast's loss in each series, over the training rows of one split."""
        all_series = self.targets.row_data.series
        if all_series is None:
            all_series = np.zeros(self.targets.size, dtype=int)
        rows = self.rows_of(split)
        period = self.targets.period[rows]

        # The keys of two series are more than a season apart.
        keys_per_series = period.max() + season + 1
        keys = all_series[rows] * keys_per_series + period
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        rows = rows[order]
        earlier = np.searchsorted(keys, keys - season)
        has_earlier = keys[earlier] == keys - season

        later_rows = rows[has_earlier]
        earlier_rows = rows[earlier[has_earlier]]
        errors = self.targets.y[later_rows] - self.targets.y[earlier_rows]
        losses = np.abs(errors) ** power

        series = all_series[later_rows]
        series_count = all_series.max() + 1
        sums = np.bincount(series, weights=losses, minlength=series_count)
        counts = np.bincount(series, minlength=series_count)
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
