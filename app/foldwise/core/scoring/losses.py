"""Computes the metrics of predicted numbers: first the loss of each row, then the scores of each part."""

import numpy as np
from scipy.special import xlogy

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.sorting import sort_within_parts, weight_before

# One value for each row. NaN marks a row that is outside the loss's domain.


def error(rows: PredictedRows) -> Floats:
    return np.asarray(rows.truth - rows.prediction)


def squared_error(rows: PredictedRows) -> Floats:
    return error(rows) ** 2


def absolute_error(rows: PredictedRows) -> Floats:
    return np.abs(error(rows))


def relative_error(rows: PredictedRows) -> Floats:
    relative = absolute_error(rows) / np.abs(rows.truth)
    return np.where(rows.truth != 0, relative, np.nan)


def squared_log_error(rows: PredictedRows) -> Floats:
    log_error = np.log1p(rows.truth) - np.log1p(rows.prediction)
    in_domain = np.minimum(rows.truth, rows.prediction) > -1
    return np.where(in_domain, log_error**2, np.nan)


def poisson_deviance(rows: PredictedRows) -> Floats:
    log_term = xlogy(rows.truth, rows.truth / rows.prediction)
    deviance = 2 * (log_term - rows.truth + rows.prediction)
    in_domain = (rows.truth >= 0) & (rows.prediction > 0)
    return np.where(in_domain, deviance, np.nan)


def gamma_deviance(rows: PredictedRows) -> Floats:
    ratio = rows.truth / rows.prediction
    log_ratio = np.log(ratio)
    deviance = 2 * (ratio - log_ratio - 1)
    in_domain = (rows.truth > 0) & (ratio > 0)
    return np.where(in_domain, deviance, np.nan)


def tweedie_deviance(rows: PredictedRows, *, power: float) -> Floats:
    """Give the deviance under which the variance grows as the mean to this power."""
    if power == 0:
        return squared_error(rows)
    if power == 1:
        return poisson_deviance(rows)
    if power == 2:
        return gamma_deviance(rows)

    truth = rows.truth
    mean = rows.prediction
    lower = 1 - power
    upper = 2 - power
    truth_to_upper = np.maximum(truth, 0) ** upper
    truth_term = truth_to_upper / (lower * upper)
    cross_term = truth * mean**lower / lower
    mean_term = mean**upper / upper
    deviance = 2 * (truth_term - cross_term + mean_term)

    in_domain = mean > 0
    if power > 2:
        in_domain &= truth > 0
    elif power > 1:
        in_domain &= truth >= 0
    return np.where(in_domain, deviance, np.nan)


def pinball(rows: PredictedRows, *, quantile: float) -> Floats:
    errors = error(rows)
    if_too_low = quantile * errors
    if_too_high = (quantile - 1) * errors
    return np.maximum(if_too_low, if_too_high)


def squared_deviation(rows: PredictedRows, values: Floats) -> Floats:
    """Square each value's distance from the mean of its part."""
    return rows.deviations(values) ** 2


# One value for each part


def mean_squared_error(rows: PredictedRows) -> Floats:
    """Give the mean squared error. It is undefined, not zero, where real errors are too small to square."""
    mean = rows.mean(squared_error(rows))
    if mean.all():
        return mean
    has_errors = rows.sum(absolute_error(rows)) > 0
    return np.where((mean == 0) & has_errors, np.nan, mean)


def root_mean_squared_error(rows: PredictedRows) -> Floats:
    return np.sqrt(mean_squared_error(rows))


def root_mean_squared_log_error(rows: PredictedRows) -> Floats:
    return np.sqrt(rows.mean(squared_log_error(rows)))


def wape(rows: PredictedRows) -> Floats:
    total_error = rows.sum(absolute_error(rows))
    total_target = rows.sum(np.abs(rows.truth))
    return total_error / total_target


def r2(rows: PredictedRows) -> Floats:
    unexplained = rows.mean(squared_error(rows))
    return 1 - unexplained / _target_variance(rows)


def explained_variance(rows: PredictedRows) -> Floats:
    unexplained = _variance(rows, error(rows))
    return 1 - unexplained / _target_variance(rows)


def max_error(rows: PredictedRows) -> Floats:
    return rows.largest(absolute_error(rows))


def median_absolute_error(rows: PredictedRows) -> Floats:
    """Give the weighted median of the absolute errors."""
    errors = absolute_error(rows)
    order, _ = sort_within_parts(rows, errors, key="error")
    order = order[rows.weights[order] > 0]
    if not order.size:
        return np.full(rows.parts, np.nan)

    part = rows.part[order]
    weights = rows.weights[order]
    before = weight_before(weights, part, rows.parts)
    after = before + weights
    halfway = rows.total[part] / 2

    # Either one row holds the halfway weight, or two meet at it and are averaged.
    starts_by_halfway = before <= halfway * (1 + 1e-12)
    reaches_halfway = after >= halfway * (1 - 1e-12)
    is_middle = starts_by_halfway & reaches_halfway
    sums = np.bincount(part, weights=errors[order] * is_middle, minlength=rows.parts)
    counts = np.bincount(part, weights=is_middle, minlength=rows.parts)
    return sums / counts


def _variance(rows: PredictedRows, values: Floats) -> Floats:
    return rows.mean(squared_deviation(rows, values))


def _target_variance(rows: PredictedRows) -> Floats:
    """Give the variance of the target, or NaN where the target is constant."""
    # Rounding leaves a constant target a tiny variance, so its range decides.
    varies = rows.largest(rows.truth) > rows.smallest(rows.truth)
    variance = _variance(rows, rows.truth)
    return np.where(varies & np.isfinite(variance), variance, np.nan)
