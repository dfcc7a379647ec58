"""The rows that each prediction's model was trained on. MASE is scaled by them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.tasks.targets import Targets


@dataclass(frozen=True)
class TrainingRows:
    """Finds the training rows behind each predicted row."""

    targets: Targets
    split: Ints
    """The split that predicted each row."""
    rows_of: Callable[[int], Ints]
    """Gives the training rows of a split."""
    _errors_by_season: dict[int, Floats] = field(default_factory=dict)

    def take(self, chosen: Ints) -> "TrainingRows":
        """Select some of the predicted rows."""
        return TrainingRows(self.targets, self.split[chosen], self.rows_of)

    def naive_error(self, season: int) -> Floats:
        """Give each predicted row the mean error of the naive forecast on its training rows.

        The naive forecast repeats the value of one season earlier.
        """
        if season not in self._errors_by_season:
            splits, split_of_row = np.unique(self.split, return_inverse=True)
            errors = [self._naive_error_of_split(int(split), season) for split in splits]
            self._errors_by_season[season] = np.array(errors)[split_of_row]
        return self._errors_by_season[season]

    def _naive_error_of_split(self, split: int, season: int) -> float:
        rows = self.rows_of(split)
        timestamps = rows if self.targets.time is None else self.targets.time[rows]
        series = np.full(self.targets.size + season, np.nan)
        series[timestamps] = self.targets.y[rows]

        actual = series[season:]
        forecast = series[:-season]
        errors = np.abs(actual - forecast)
        known_errors = errors[~np.isnan(errors)]
        if not known_errors.size:
            return np.nan
        return float(known_errors.mean())
