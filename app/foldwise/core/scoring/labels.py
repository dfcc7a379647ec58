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
    by_class = (1 + beta**2) * rows.correct / (beta**2 * rows.actual + rows.predicted)
    return by_class[:, rows.positive]


def specificity(rows: PredictedRows) -> Floats:
    negative = 1 - rows.positive
    return rows.correct[:, negative] / rows.actual[:, negative]


def false_positive_rate(rows: PredictedRows) -> Floats:
    is_false_positive = selected(rows) * ~rows.is_positive
    return rows.sum(is_false_positive) / rows.actual[:, 1 - rows.positive]


def selected(rows: PredictedRows) -> Floats:
    """Give 1 for each row that is predicted as positive, and 0 for each other."""
    return np.asarray(rows.prediction == rows.positive, dtype=float)


def mcc(rows: PredictedRows) -> Floats:
    actual_shares = rows.actual / rows.total[:, None]
    predicted_shares = rows.predicted / rows.total[:, None]
    chance_agreement = (actual_shares * predicted_shares).sum(axis=1)
    covariance = _agreement(rows) - chance_agreement

    actual_variance = 1 - (actual_shares**2).sum(axis=1)
    predicted_variance = 1 - (predicted_shares**2).sum(axis=1)
    correlation = covariance / np.sqrt(actual_variance * predicted_variance)

    truth_varies = _classes_present(actual_shares) > 1
    prediction_varies = _classes_present(predicted_shares) > 1
    return np.where(truth_varies & prediction_varies, correlation, np.nan)


def kappa(rows: PredictedRows) -> Floats:
    chance_agreement = (rows.actual * rows.predicted).sum(axis=1) / rows.total**2
    beyond_chance = (_agreement(rows) - chance_agreement) / (1 - chance_agreement)
    classes_seen = _classes_present(rows.actual + rows.predicted)
    return np.where(classes_seen > 1, beyond_chance, np.nan)


def quadratic_kappa(rows: PredictedRows) -> Floats:
    """Give Cohen's kappa, where a mistake counts as the square of how many places apart the two labels are."""
    places = np.arange(rows.classes)
    penalty = np.subtract.outer(places, places) ** 2
    observed = rows.mean(penalty[rows.truth, rows.prediction])

    actual_shares = rows.actual / rows.total[:, None]
    predicted_shares = rows.predicted / rows.total[:, None]
    by_chance = (actual_shares @ penalty * predicted_shares).sum(axis=1)
    return np.asarray(1 - observed / by_chance)


def average_columns(values: Floats, *, weights: Floats) -> Floats:
    """Average each row of a matrix. A value without weight does not count, even if it is undefined."""
    weighted_values = np.where(weights > 0, values * weights, 0)
    return np.asarray(weighted_values.sum(axis=1) / weights.sum(axis=1))


def _agreement(rows: PredictedRows) -> Floats:
    """Give the share of each part that is predicted rightly."""
    return np.asarray(rows.correct.sum(axis=1) / rows.total)


def _classes_present(weight_by_class: Floats) -> Ints:
    """Count the classes that have any weight in each part."""
    return np.asarray((weight_by_class > 0).sum(axis=1))
