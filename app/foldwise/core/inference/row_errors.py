"""The standard error of `row_t`, from how much each row's out-of-fold loss adds to the mean score."""

import math

import numpy as np
from scipy.fft import dct

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.standard_errors import Estimate
from foldwise.core.scoring.influence import influence
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.targets import Targets

# More rows, groups or timestamps than this are pooled, which bounds the memory and changes the error little.
MOST_UNITS = 5000
FEWEST_UNITS = 10
FEWEST_WAVES, MOST_WAVES, VALUES_PER_WAVE = 3, 8, 6


def contributions(metric: Metric, batch: PredictedRows, rows: Ints, targets: Targets, resampling: Resampling) -> Floats:
    """How far each unit moves each repeat's mean score, by repeat and unit. `rows` are those of the batch.

    The unit is the row, the group if there are groups, or the timestamp if there is an order in time.
    """
    # A whole repeat is scored at once, since a small fold says little about a ratio such as F1.
    batch = batch.regrouped(batch.part // resampling.folds, resampling.repeats)
    moves = influence(metric, batch)
    names = targets.time if resampling.forward else targets.group
    distinct, unit = np.unique(rows if names is None else names[rows], return_inverse=True)
    units = min(len(distinct), MOST_UNITS)
    unit = unit * units // len(distinct) if resampling.forward else unit % units
    return np.bincount(batch.part * units + unit, moves, resampling.repeats * units).reshape(-1, units).astype(float)


def from_rows(scores: Floats, moves: Floats, resampling: Resampling) -> Estimate:
    """From one model's fold scores and contributions, or from the differences between two models'."""
    if resampling.forward:
        return _from_series(float(scores.mean()), moves.mean(axis=0))
    units = moves.shape[1]
    testing = float((moves.mean(axis=0) ** 2).sum()) * units / (units - 1)
    # That leaves out how training varies, which shows in how far the rows, or the mean, move between repeats.
    moved = max(moves.var(axis=0, ddof=1).sum(), scores.reshape(resampling.repeats, -1).mean(axis=1).var(ddof=1))
    # With more folds, the training sets of two repeats differ less.
    training = float(moved) * (resampling.folds - 1) / 4
    # A ratio such as R² can vary far more between small folds than the contributions to a whole repeat imply.
    implied = resampling.folds * float((moves**2).sum(axis=1).mean()) * units / (units - 1)
    testing *= max(float(scores.var(ddof=1)) / implied, 1) if implied else 1
    return Estimate(float(scores.mean()), math.sqrt(testing + testing ** (2 / 3) * training ** (1 / 3)), units - 1)


def _from_series(mean: float, moves: Floats) -> Estimate:
    """Diebold and Mariano's test, with the variance taken from the slowest cosine waves of the series."""
    moves = moves - moves.mean()
    memory = max(float(moves[1:] @ moves[:-1]) / (float(moves @ moves) or 1), 0)
    # Only waves much longer than the series' memory vary as its mean does.
    count = np.clip(len(moves) * (1 - memory) / (1 + memory) // VALUES_PER_WAVE, FEWEST_WAVES, MOST_WAVES)
    waves = dct(moves, norm="ortho")[1 : int(count) + 1]
    return Estimate(mean, math.sqrt(len(moves) * np.mean(waves**2)), len(waves))
