"""Row losses, and the regression metrics that are more than a mean of them. NaN marks a row outside a loss's domain."""

import numpy as np
from scipy.special import xlogy

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.ranks import sort_within_parts, weight_before

EPSILON = float(np.finfo(float).eps)


def log_loss(batch: PredictedRows) -> Floats:
    if batch.classes == 2:
        # scikit-learn's scorer sees only the later label's probability, and near 1 the complement has lost digits.
        given = np.where(batch.truth == 1, batch.probability[:, 1], 1 - batch.probability[:, 1])
    else:
        given = batch.probability[np.arange(len(batch.truth)), batch.truth]
    return np.asarray(-np.log(np.clip(given, EPSILON, 1 - EPSILON)))


def brier(batch: PredictedRows) -> Floats:
    """For more than two classes, the sum over classes, as in scikit-learn."""
    if batch.classes == 2:
        return np.asarray((batch.probability[:, batch.positive] - (batch.truth == batch.positive)) ** 2)
    return np.asarray(((batch.probability - (batch.truth[:, None] == np.arange(batch.classes))) ** 2).sum(axis=1))


def error(batch: PredictedRows) -> Floats:
    return np.asarray(batch.truth - batch.outputs.prediction)


def squared_error(batch: PredictedRows) -> Floats:
    return error(batch) ** 2


def mean_squared_error(batch: PredictedRows) -> Floats:
    """The mean squared error. It is undefined, not zero, where real errors are too small to square."""
    mean = batch.mean(squared_error(batch))
    return mean if mean.all() else np.where((mean == 0) & (batch.sum(absolute_error(batch)) > 0), np.nan, mean)


def absolute_error(batch: PredictedRows) -> Floats:
    return np.abs(error(batch))


def relative_error(batch: PredictedRows) -> Floats:
    return np.where(batch.truth != 0, absolute_error(batch) / np.abs(batch.truth), np.nan)


def squared_log_error(batch: PredictedRows) -> Floats:
    truth, prediction = batch.truth, batch.outputs.prediction
    return np.where(np.minimum(truth, prediction) > -1, (np.log1p(truth) - np.log1p(prediction)) ** 2, np.nan)


def poisson_deviance(batch: PredictedRows) -> Floats:
    truth, prediction = batch.truth, batch.outputs.prediction
    deviance = 2 * (xlogy(truth, truth / prediction) - truth + prediction)
    return np.where((truth >= 0) & (prediction > 0), deviance, np.nan)


def gamma_deviance(batch: PredictedRows) -> Floats:
    ratio = batch.truth / batch.outputs.prediction
    return np.where((batch.truth > 0) & (ratio > 0), 2 * (ratio - np.log(ratio) - 1), np.nan)


def r2(batch: PredictedRows) -> Floats:
    return 1 - batch.mean(squared_error(batch)) / _target_variance(batch)


def explained_variance(batch: PredictedRows) -> Floats:
    return 1 - _variance(batch, error(batch)) / _target_variance(batch)


def max_error(batch: PredictedRows) -> Floats:
    return _largest(batch, absolute_error(batch))


def median_absolute_error(batch: PredictedRows) -> Floats:
    errors = absolute_error(batch)
    order, _ = sort_within_parts(batch, errors, "error")
    order = order[batch.weights[order] > 0]
    if not order.size:
        return np.full(batch.parts, np.nan)
    part, weights = batch.part[order], batch.weights[order]
    before, half = weight_before(weights, part, batch.parts), batch.total[part] / 2
    # One row holds the halfway weight, or two meet at it.
    middle = (before <= half * (1 + 1e-12)) & (before + weights >= half * (1 - 1e-12))
    return np.bincount(part, errors[order] * middle, batch.parts) / np.bincount(part, middle, batch.parts)


def _variance(batch: PredictedRows, values: Floats) -> Floats:
    return batch.mean((values - batch.mean(values)[batch.part]) ** 2)


def _target_variance(batch: PredictedRows) -> Floats:
    # Rounding leaves a constant target a tiny variance, so its range decides.
    varies = _largest(batch, batch.truth) > -_largest(batch, -batch.truth)
    variance = _variance(batch, batch.truth)
    return np.where(varies & np.isfinite(variance), variance, np.nan)


def _largest(batch: PredictedRows, values: Floats) -> Floats:
    largest = np.full(batch.parts, -np.inf)
    np.maximum.at(largest, batch.part, np.where(batch.weights > 0, values, -np.inf))
    return largest


def wape(batch: PredictedRows) -> Floats:
    return batch.sum(absolute_error(batch)) / batch.sum(np.abs(batch.truth))


def scaled_error(batch: PredictedRows, season: int = 1) -> Floats:
    assert batch.training is not None
    return absolute_error(batch) / batch.training.naive_error(season)


def pinball(batch: PredictedRows, quantile: float = 0.5) -> Floats:
    error: Floats = batch.truth - batch.outputs.prediction
    return np.maximum(quantile * error, (quantile - 1) * error)


def calibration_error(batch: PredictedRows) -> Floats:
    """Over ten equal bins of the positive label's probability, or with more classes that of the likeliest one."""
    asked = np.full(len(batch.truth), batch.positive) if batch.classes == 2 else batch.probability.argmax(axis=1)
    said = batch.probability[np.arange(len(asked)), asked]
    # Rounded, so that 0.3 is in one bin however it was computed.
    bins = np.minimum(np.round(said * 10, 9).astype(int), 9)
    gaps = batch.regrouped(batch.part * 10 + bins, batch.parts * 10).sum(said - (batch.truth == asked))
    return np.asarray(np.abs(gaps).reshape(-1, 10).sum(axis=1) / batch.total)
