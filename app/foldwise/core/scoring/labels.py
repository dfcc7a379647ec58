"""Computes the metrics of predicted labels. A ratio of 0 to 0 is undefined, never zero."""

from collections.abc import Callable

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.scoring.predicted_rows import PredictedRows

# Takes the weight of a class's rows that are correct, that actually have the class, and that are predicted as it.
Ratio = Callable[[Floats, Floats, Floats], Floats]


def precision(correct: Floats, actual: Floats, predicted: Floats) -> Floats:
    return correct / predicted


def recall(correct: Floats, actual: Floats, predicted: Floats) -> Floats:
    return correct / actual


def f1(correct: Floats, actual: Floats, predicted: Floats) -> Floats:
    return 2 * correct / (actual + predicted)


def jaccard(correct: Floats, actual: Floats, predicted: Floats) -> Floats:
    return correct / (actual + predicted - correct)


def of_positive(ratio: Ratio, rows: PredictedRows) -> Floats:
    """Give the ratio of the positive label."""
    by_class = ratio(rows.correct, rows.actual, rows.predicted)
    return by_class[:, rows.positive]


def micro(ratio: Ratio, rows: PredictedRows) -> Floats:
    """Give the ratio of the counts of all classes together."""
    return ratio(rows.correct.sum(axis=1), rows.total, rows.total)


def macro(ratio: Ratio, rows: PredictedRows) -> Floats:
    """Average the ratio over the classes that occur or are predicted in the part, as scikit-learn does."""
    by_class = ratio(rows.correct, rows.actual, rows.predicted)
    is_seen = np.sign(rows.actual + rows.predicted)
    return average_columns(by_class, weights=is_seen)


def weighted(ratio: Ratio, rows: PredictedRows) -> Floats:
    """Average the ratio over the classes, each weighted by its size."""
    by_class = ratio(rows.correct, rows.actual, rows.predicted)
    return average_columns(by_class, weights=rows.actual)


def hits(rows: PredictedRows) -> Floats:
    """Give 1 for each row that is predicted rightly, and 0 for each other."""
    return np.asarray(rows.truth == rows.prediction, dtype=float)


def cost(rows: PredictedRows) -> Floats:
    """Give the cost of each row's prediction."""
    costs = rows.task.costs
    assert costs is not None
    return costs.of_predictions(rows.row_data, rows.prediction)


def balanced_accuracy(rows: PredictedRows) -> Floats:
    is_present = np.sign(rows.actual)
    mean_recall = average_columns(rows.correct / rows.actual, weights=is_present)
    return np.where(_classes_present(rows.actual) > 1, mean_recall, np.nan)


def fbeta(rows: PredictedRows, *, beta: float) -> Floats:
    weight_of_recall = beta**2
    weighted_hits = (1 + weight_of_recall) * rows.correct
    weighted_sizes = weight_of_recall * rows.actual + rows.predicted
    by_class = weighted_hits / weighted_sizes
    return by_class[:, rows.positive]


def specificity(rows: PredictedRows) -> Floats:
    negative = 1 - rows.positive
    return rows.correct[:, negative] / rows.actual[:, negative]


def false_positive_rate(rows: PredictedRows) -> Floats:
    is_false_positive = selected(rows) * ~rows.is_positive
    negative = 1 - rows.positive
    return rows.sum(is_false_positive) / rows.actual[:, negative]


def selected(rows: PredictedRows) -> Floats:
    """Give 1 for each row that is predicted as positive, and 0 for each other."""
    return np.asarray(rows.prediction == rows.positive, dtype=float)


def mcc(rows: PredictedRows) -> Floats:
    actual_shares = rows.as_shares(rows.actual)
    predicted_shares = rows.as_shares(rows.predicted)
    covariance = _agreement(rows) - _agreement_by_chance(actual_shares, predicted_shares)

    actual_variance = 1 - _agreement_by_chance(actual_shares, actual_shares)
    predicted_variance = 1 - _agreement_by_chance(predicted_shares, predicted_shares)
    correlation = covariance / np.sqrt(actual_variance * predicted_variance)

    truth_varies = _classes_present(actual_shares) > 1
    prediction_varies = _classes_present(predicted_shares) > 1
    return np.where(truth_varies & prediction_varies, correlation, np.nan)


def kappa(rows: PredictedRows) -> Floats:
    by_chance = _agreement_by_chance(rows.actual, rows.predicted) / rows.total**2
    beyond_chance = _agreement(rows) - by_chance
    at_best = 1 - by_chance
    classes_seen = _classes_present(rows.actual + rows.predicted)
    return np.where(classes_seen > 1, beyond_chance / at_best, np.nan)


def quadratic_kappa(rows: PredictedRows) -> Floats:
    """Give Cohen's kappa, where a mistake counts as the square of how many places apart the two labels are."""
    places = np.arange(rows.classes)
    penalty = np.subtract.outer(places, places) ** 2
    observed = rows.mean(penalty[rows.truth, rows.prediction])

    actual_shares = rows.as_shares(rows.actual)
    predicted_shares = rows.as_shares(rows.predicted)
    penalty_by_prediction = actual_shares @ penalty
    by_chance = (penalty_by_prediction * predicted_shares).sum(axis=1)
    return np.asarray(1 - observed / by_chance)


def average_columns(values: Floats, *, weights: Floats) -> Floats:
    """Average each row of a matrix. A value without weight does not count, even if it is undefined."""
    weighted_values = np.where(weights > 0, values * weights, 0)
    sums: Floats = weighted_values.sum(axis=1)
    total_weights: Floats = weights.sum(axis=1)
    return sums / total_weights


def _agreement(rows: PredictedRows) -> Floats:
    """Give the share of each part that is predicted rightly."""
    return np.asarray(rows.correct.sum(axis=1) / rows.total)


def _agreement_by_chance(first_shares: Floats, second_shares: Floats) -> Floats:
    """Give the chance, in each part, that two labels agree if they are drawn with these shares."""
    by_class = first_shares * second_shares
    return np.asarray(by_class.sum(axis=1))


def _classes_present(weight_by_class: Floats) -> Ints:
    """Count the classes that have any weight in each part."""
    return np.asarray((weight_by_class > 0).sum(axis=1))
