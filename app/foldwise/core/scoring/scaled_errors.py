"""MASE and RMSSE: errors in units of the naive forecast's error on the same series' training rows."""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring import derivatives, losses
from foldwise.core.scoring.predicted_rows import PredictedRows


def absolute(rows: PredictedRows, *, season: int) -> Floats:
    """Give each row's scaled absolute error. Their mean is MASE."""
    return losses.absolute_error(rows) / _scale(rows, season, power=1)


def squared(rows: PredictedRows, *, season: int) -> Floats:
    return losses.squared_error(rows) / _scale(rows, season, power=2)


def _scale(rows: PredictedRows, season: int, *, power: int) -> Floats:
    """Give each row the naive forecast's loss on its series, or NaN where that is zero or unknown."""
    assert rows.training is not None
    scale = rows.training.naive_loss(rows.row_data.series, season=season, power=power)
    return np.where(scale > 0, scale, np.nan)


def rmsse(rows: PredictedRows, *, season: int) -> Floats:
    """Take the root within each series, as the M5 competition did, and weigh the series by their rows."""
    by_series = _by_part_and_series(rows)
    squares = squared(rows, season=season)
    roots = np.sqrt(by_series.mean(squares))
    return rows.mean(roots[by_series.part])


def derivative_of_rmsse(rows: PredictedRows, *, season: int) -> Floats:
    """Differentiate RMSSE. A row's weight moves its series' share of the mean, and that series' own root."""
    by_series = _by_part_and_series(rows)
    squares = squared(rows, season=season)
    root = np.sqrt(by_series.mean(squares))[by_series.part]

    through_share = derivatives.of_mean(rows, root)
    through_root = by_series.deviations(squares) / (2 * root * rows.total[rows.part])
    return np.asarray(through_share + np.where(root == 0, 0, through_root))


def _by_part_and_series(rows: PredictedRows) -> PredictedRows:
    """Divide the rows further, so that each series in each part is a part."""
    series = rows.row_data.series
    if series is None:
        return rows
    series_count = series.max() + 1
    part_and_series = rows.part * series_count + series
    pairs, pair_of_row = np.unique(part_and_series, return_inverse=True)
    return rows.regrouped(pair_of_row, len(pairs))
