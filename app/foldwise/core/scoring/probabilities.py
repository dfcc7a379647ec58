"""Computes the metrics of predicted probabilities."""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.scoring.predicted_rows import PredictedRows

EPSILON = float(np.finfo(float).eps)
CALIBRATION_BINS = 10


def log_loss(rows: PredictedRows) -> Floats:
    """Give each row's log loss."""
    if rows.task.is_binary:
        # scikit-learn's scorer sees only the later label's probability, and near 1 the complement has lost digits.
        of_later_label = rows.probability[:, 1]
        of_truth = np.where(rows.truth == 1, of_later_label, 1 - of_later_label)
    else:
        of_truth = rows.probability[np.arange(len(rows.truth)), rows.truth]
    clipped = np.clip(of_truth, EPSILON, 1 - EPSILON)
    return np.asarray(-np.log(clipped))


def brier(rows: PredictedRows) -> Floats:
    """Give each row's Brier score. With more than two classes it is the sum over classes, as in scikit-learn."""
    if rows.task.is_binary:
        gaps = rows.positive_probability - rows.is_positive
        return np.asarray(gaps**2)
    has_class = rows.truth[:, None] == np.arange(rows.classes)
    gaps = rows.probability - has_class
    return np.asarray((gaps**2).sum(axis=1))


def net_benefit(rows: PredictedRows, *, threshold: float) -> Floats:
    """Give each row's net benefit (Vickers and Elkin, 2006), if rows are treated from this probability up.

    Treating a positive row gains 1. Treating a negative one loses the odds of the threshold.
    """
    is_treated = rows.positive_probability >= threshold
    odds = threshold / (1 - threshold)
    gain_if_treated = np.where(rows.is_positive, 1, -odds)
    return np.where(is_treated, gain_if_treated, 0.0)


def calibration_error(rows: PredictedRows) -> Floats:
    """Give each part's mean gap between probability and outcome, over ten bins of equal width.

    The probability is that of the positive label. With more than two classes, it is that of the likeliest class.
    """
    size = len(rows.truth)
    judged_class = np.full(size, rows.positive) if rows.task.is_binary else rows.probability.argmax(axis=1)
    probability = rows.probability[np.arange(size), judged_class]
    outcome = rows.truth == judged_class

    # Rounded, so that 0.3 is in the same bin however it was computed.
    position = np.round(probability * CALIBRATION_BINS, 9)
    bin_of_row = np.minimum(position.astype(int), CALIBRATION_BINS - 1)
    part_and_bin = rows.part * CALIBRATION_BINS + bin_of_row
    by_bin = rows.regrouped(part_and_bin, rows.parts * CALIBRATION_BINS)

    gaps = by_bin.sum(probability - outcome).reshape(rows.parts, CALIBRATION_BINS)
    total_gap: Floats = np.abs(gaps).sum(axis=1)
    return total_gap / rows.total


def noise_bias_of_calibration_error(rows: PredictedRows) -> Floats:
    """Give the most that perfectly calibrated probabilities would score on average, on each part's number of rows."""
    probability = rows.probability.max(axis=1)
    variance_of_sum = rows.sum(rows.weights * probability * (1 - probability))
    # The mean size of a normal error is its deviation times the root of 2/pi. Equal bins make the sum largest.
    total_gap = np.sqrt(2 / np.pi * CALIBRATION_BINS * variance_of_sum)
    return np.asarray(total_gap / rows.total)
