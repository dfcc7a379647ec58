"""Estimates the standard error of `row_t`, from how much each row's out-of-fold loss adds to the mean score.

The unit of the test is the timestamp if the folds are in time, or else the group if there are groups, or else the row.
docs/methods.md gives the formulas.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.fft import dct

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.inference.estimate import Estimate
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.moments import error_and_skewness
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.resolution import repeat_means
from foldwise.core.inference.small_counts import is_of_counts, rows_per_group, steps_of_difference
from foldwise.core.inference.standard_errors import ROUNDING
from foldwise.core.scoring.influence import influence
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.targets import Targets

# More units than this are pooled, which bounds the memory and changes the error little.
MOST_UNITS = 5000
FEWEST_UNITS = 10

# Another training set shifts how readily a model predicts a label. That hardly moves accuracy, which the model
# maximises, but it moves a ratio such as F1 directly. The weight was chosen by trial on real tables.
RATIO_TRAINING_WEIGHT = 2.5

FEWEST_WAVES = 3
MOST_WAVES = 8
VALUES_PER_WAVE = 6


def contributions(
    metric: Metric, by_split: PredictedRows, rows: Ints, targets: Targets, resampling: Resampling
) -> Floats:
    """Measure how far each unit (columns) moves each repeat's score (rows). `rows` are the predicted ones."""
    # A whole repeat is scored at once, since a small fold says little about a ratio such as F1.
    repeat_of_row = by_split.part // resampling.folds
    influences = influence(metric, by_split.regrouped(repeat_of_row, resampling.repeats))

    unit_of_row, units = _units(rows, targets, forward=resampling.forward)
    cell_of_row = repeat_of_row * units + unit_of_row
    sums = np.bincount(cell_of_row, weights=influences, minlength=resampling.repeats * units)
    return sums.reshape(resampling.repeats, units).astype(float)


def score_from_rows(model: FoldScores, resampling: Resampling) -> Estimate:
    """Estimate one model's score."""
    assert model.metric is not None and model.contributions is not None
    is_ratio_of_counts = is_of_counts(model.metric, resampling.task) and model.metric.per_row is None
    estimate = _from_rows(model, resampling, training_weight=RATIO_TRAINING_WEIGHT if is_ratio_of_counts else 1)

    if estimate.error > ROUNDING * model.scale:
        return replace(estimate, steps=model.steps)
    # Where nothing varies, the rows of a group may all be one observation.
    rows_together = rows_per_group(resampling.rows_tested, resampling.independent_tested)
    return Estimate(estimate.mean, 0.0, estimate.freedom, steps=model.steps.times(rows_together))


def difference_from_rows(a: FoldScores, b: FoldScores, resampling: Resampling) -> Estimate:
    """Estimate one model's score less another's."""
    assert a.metric is not None
    estimate = _from_rows(a.minus(b), resampling, training_weight=1)
    # On real tables, the skewness of a difference was mostly noise. It cost width and caught few misses.
    return replace(estimate, skewness=0.0, steps=steps_of_difference(a.metric, a.steps, b.steps))


def _from_rows(evidence: FoldScores, resampling: Resampling, *, training_weight: float) -> Estimate:
    """Estimate the mean, with a variance that has one part from the test rows and one from training."""
    scores = evidence.scores
    contributions = evidence.contributions
    assert contributions is not None
    mean = float(scores.mean())
    mean_contributions = contributions.mean(axis=0)
    if resampling.forward:
        return _from_series(mean, mean_contributions)

    freedom = len(mean_contributions) - 1
    testing = _variance_from_test_rows(scores, contributions, resampling)
    training = _variance_from_training(scores, contributions, resampling, testing=testing)
    # This way of joining the two was chosen by trial on real tables, not derived.
    from_training = math.cbrt(testing) ** 2 * math.cbrt(training)
    variance = testing + training_weight * from_training
    if variance == 0:
        return Estimate(mean, 0.0, freedom)

    # Only the part that comes from the test rows is known to be skewed.
    _, skewness_of_testing = error_and_skewness(mean_contributions)
    skewness = skewness_of_testing * (testing / variance) ** 1.5
    return Estimate(mean, math.sqrt(variance), freedom, skewness)


def _units(rows: Ints, targets: Targets, *, forward: bool) -> tuple[Ints, int]:
    """Give each row's unit, and the number of units."""
    codes = targets.time if forward else targets.group
    distinct, rank = np.unique(rows if codes is None else codes[rows], return_inverse=True)
    units = min(len(distinct), MOST_UNITS)
    if forward:
        # Neighbours in time are pooled, so that the units are still a series.
        return rank * units // len(distinct), units
    return rank % units, units


def _variance_from_test_rows(scores: Floats, contributions: Floats, resampling: Resampling) -> float:
    """Estimate how much the mean score varies with the rows that happen to be tested."""
    mean_contributions = contributions.mean(axis=0)
    units = len(mean_contributions)
    correction = units / (units - 1)
    variance = float(mean_contributions @ mean_contributions) * correction

    # A ratio such as R² can vary far more between small folds than the contributions to a whole repeat imply.
    sums_of_squares_by_repeat = (contributions**2).sum(axis=1)
    sum_of_squares = float(sums_of_squares_by_repeat.mean())
    implied_fold_variance = resampling.folds * sum_of_squares * correction
    if implied_fold_variance == 0:
        return variance
    excess = float(scores.var(ddof=1)) / implied_fold_variance
    return variance * max(excess, 1)


def _variance_from_training(scores: Floats, contributions: Floats, resampling: Resampling, *, testing: float) -> float:
    """Estimate how much training varies. That shows in how far the rows, or the mean, move between repeats."""
    if resampling.repeats > 1:
        movement_of_rows = contributions.var(axis=0, ddof=1).sum()
        movement_of_mean = repeat_means(scores, resampling.folds).var(ddof=1)
        movement = float(max(movement_of_rows, movement_of_mean))
    else:
        # One repeat cannot show movement, so its upper bound stands in: the whole variance from the test rows.
        movement = testing
    # With more folds, the training sets of two repeats differ less.
    return movement * (resampling.folds - 1) / 4


def _from_series(mean: float, series: Floats) -> Estimate:
    """Estimate as Diebold and Mariano's test does, with the variance from the slowest cosine waves of the series."""
    series = series - series.mean()

    # Only waves much longer than the series' memory vary as its mean does.
    memory = max(_autocorrelation(series), 0)
    independent_values = len(series) * (1 - memory) / (1 + memory)
    waves = int(np.clip(independent_values // VALUES_PER_WAVE, FEWEST_WAVES, MOST_WAVES))

    # The first coefficient is the mean itself.
    amplitudes = dct(series, norm="ortho")[1 : waves + 1]
    variance = len(series) * np.mean(amplitudes**2)
    return Estimate(mean, math.sqrt(variance), freedom=len(amplitudes))


def _autocorrelation(centred: Floats) -> float:
    """Correlate each value with the next."""
    sum_of_squares = float(centred @ centred)
    if sum_of_squares == 0:
        return 0.0
    return float(centred[1:] @ centred[:-1]) / sum_of_squares
