"""The derivatives of scores by each row's weight. `influence.py` says what they are for."""

from collections.abc import Callable

import numpy as np

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.scoring import losses, ranks
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.sorting import TiedRuns


def of_mean(rows: PredictedRows, values: Floats) -> Floats:
    """Differentiate the mean of the rows' values."""
    return rows.deviations(values) / rows.total[rows.part]


def of_root_mean(row_loss: Callable[[PredictedRows], Floats], rows: PredictedRows) -> Floats:
    """Differentiate the square root of a mean loss."""
    values = row_loss(rows)
    mean = rows.mean(values)[rows.part]
    root = np.sqrt(mean)
    derivative = of_mean(rows, values) / (2 * root)
    return np.where(root == 0, 0, derivative)


def of_wape(rows: PredictedRows) -> Floats:
    return of_ratio(rows, losses.absolute_error(rows), np.abs(rows.truth))


def of_r2(rows: PredictedRows) -> Floats:
    return -of_ratio(rows, losses.squared_error(rows), losses.squared_deviation(rows, rows.truth))


def of_explained_variance(rows: PredictedRows) -> Floats:
    unexplained = losses.squared_deviation(rows, losses.error(rows))
    return -of_ratio(rows, unexplained, losses.squared_deviation(rows, rows.truth))


def of_roc_auc(rows: PredictedRows) -> Floats:
    return _of_area_under_roc(ranks.rising_runs(rows), rows.is_positive)


def of_one_against_rest(rows: PredictedRows) -> Floats:
    by_class = []
    for label in range(rows.classes):
        runs = ranks.runs_of_class(rows, label)
        by_class.append(_of_area_under_roc(runs, rows.truth == label))
    return np.asarray(np.mean(by_class, axis=0))


def of_average_precision(rows: PredictedRows) -> Floats:
    """Differentiate average precision.

    Any row lowers the precision at its own run and at all later ones, since it is flagged there. A positive row also
    raises those precisions, and adds its own to the average.
    """
    runs = ranks.falling_runs(rows)
    found, flagged = ranks.found_and_flagged(runs)
    precision = np.where(runs.positives > 0, found / flagged, 0)
    all_positives = runs.total(runs.positives)
    average = runs.total(runs.positives * precision) / all_positives

    def sum_from_here_on(terms: Floats) -> Floats:
        return runs.total(terms) - runs.before(terms)

    # How much each run's term in the average rises when one more positive is found by then.
    sensitivity = np.where(runs.positives > 0, runs.positives / flagged, 0)
    of_negative = -sum_from_here_on(sensitivity * precision)
    own_term = precision - average
    of_positive = own_term + sum_from_here_on(sensitivity) + of_negative

    as_positive = runs.for_each_row(of_positive / all_positives)
    as_negative = runs.for_each_row(of_negative / all_positives)
    return np.where(rows.is_positive, as_positive, as_negative)


def of_ks(rows: PredictedRows) -> Floats:
    """Differentiate the gap between the two positive rates, at the first threshold where it is widest."""
    runs = ranks.falling_runs(rows)
    true_rate, false_rate = ranks.positive_rates(runs)
    signed_gap = true_rate - false_rate
    gap = np.abs(signed_gap)
    is_widest = gap == runs.largest(gap)[runs.part]
    is_flagged = runs.before(is_widest.astype(float)) == 0

    flagged_rows = runs.for_each_row(is_flagged.astype(float))
    positives = rows.is_positive.astype(float)
    negatives = 1 - positives
    of_true_rate = of_ratio(rows, flagged_rows * positives, positives)
    of_false_rate = of_ratio(rows, flagged_rows * negatives, negatives)

    is_chosen = is_flagged & is_widest
    chosen_gap = runs.sum(is_chosen * signed_gap)
    direction: Floats = np.sign(chosen_gap)[rows.part]
    return direction * (of_true_rate - of_false_rate)


def of_ratio(rows: PredictedRows, numerators: Floats, denominators: Floats) -> Floats:
    """Differentiate one sum over rows, divided by another."""
    denominator = rows.sum_in_own_part(denominators)
    ratio = rows.sum_in_own_part(numerators) / denominator
    residuals = numerators - ratio * denominators
    return residuals / denominator


def _of_area_under_roc(rising: TiedRuns, is_positive: Array) -> Floats:
    """Differentiate ROC AUC by DeLong's placement values.

    A row's placement is the share of the other class that it is on the right side of.
    """
    all_positives = rising.total(rising.positives)
    all_negatives = rising.total(rising.negatives)
    negatives_below = rising.up_to_middle(rising.negatives)
    positives_below = rising.up_to_middle(rising.positives)

    positive_placement = negatives_below / all_negatives
    negative_placement = 1 - positives_below / all_positives
    area = rising.total(rising.positives * positive_placement / all_positives)

    as_positive = rising.for_each_row((positive_placement - area) / all_positives)
    as_negative = rising.for_each_row((negative_placement - area) / all_negatives)
    return np.where(is_positive, as_positive, as_negative)
