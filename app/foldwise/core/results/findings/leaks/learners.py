"""The simple models with which the search for leaks predicts a target. None of them sees the row that it predicts."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.results.findings.association import class_counts, errors_of_guess

# A formula that this share of the rows breaks is a leak all the same.
FORGIVEN = 0.03
NEIGHBOURS = 14
FOLDS = 5
# With this share of a guess's errors made already, the other folds cannot make a classifier near exact.
HOPELESS = 0.1
NOT_PREDICTED = -1


class LinearFit(NamedTuple):
    coefficients: Floats
    """Those of the standardised columns."""
    errors: Floats
    """Each row's error when it is left out of the fit."""


class Neighbours(NamedTuple):
    rows: Ints
    """For each row, the nearest rows."""
    weights: Floats
    """Their weights, which sum to 1. The row itself has none."""


def standardised(matrix: Floats) -> Floats:
    """Give each column mean 0 and spread 1. It is first scaled down, so that its squares cannot overflow."""
    largest = np.abs(matrix).max(axis=0)
    scaled = matrix / np.maximum(largest, 1e-300)
    spread = np.maximum(scaled.std(axis=0), 1e-12)
    return np.asarray((scaled - scaled.mean(axis=0)) / spread)


def mean_imputed(matrix: Floats) -> Floats:
    return np.where(np.isnan(matrix), np.nanmean(matrix, axis=0), matrix)


def positive_columns(matrix: Floats) -> Ints:
    """Find the columns that have a logarithm."""
    has_no_logarithm = (matrix <= 0).any(axis=0)
    return np.flatnonzero(~has_no_logarithm)


def least_squares(matrix: Floats, y: Floats, *, trims: int) -> LinearFit:
    """Fit a line, and fit it `trims` more times without the rows that it fitted worst."""
    design = np.column_stack([standardised(matrix), np.ones(len(y))])
    is_kept = np.ones(len(y), dtype=bool)

    for _ in range(trims + 1):
        kept = design[is_kept]
        inverse = np.linalg.pinv(kept.T @ kept, hermitian=True)
        coefficients = inverse @ (kept.T @ y[is_kept])

        leverage = is_kept * np.sum(design @ inverse * design, axis=1)
        residuals = y - design @ coefficients
        # This gives the error of a fit without the row, with no need to make that fit.
        errors = residuals / np.maximum(1 - leverage, 1e-9)

        sizes = np.abs(errors)
        largest_kept = np.quantile(sizes, 1 - 2 * FORGIVEN)
        is_kept = sizes <= largest_kept
    return LinearFit(coefficients[:-1], errors)


def neighbours_of(points: Floats) -> Neighbours:
    """Find each point's nearest others, and weight them by inverse squared distance."""
    distances, nearest = KDTree(points).query(points, NEIGHBOURS + 1)
    own_row = np.arange(len(points))[:, None]
    is_another_row = nearest != own_row
    weights = is_another_row / (distances**2 + 1e-12)
    return Neighbours(nearest, weights / weights.sum(axis=1, keepdims=True))


def vote_of_neighbours(neighbours: Neighbours, labels: Ints) -> Ints:
    """Predict each row's class by a weighted vote of its nearest rows."""
    class_count = labels.max() + 1
    votes = np.zeros((len(labels), class_count))
    own_row = np.arange(len(labels))[:, None]
    nearby_labels = labels[neighbours.rows]
    np.add.at(votes, (own_row, nearby_labels), neighbours.weights)
    return np.asarray(votes.argmax(axis=1))


def plane_through_neighbours(neighbours: Neighbours, numbers: Floats, y: Floats) -> Floats:
    """Predict each row from a plane through its nearest rows, which follows any smooth function or lookup table."""
    # The plane is centred on the row, so its intercept is the prediction. The first column makes room for it.
    intercept_column = np.zeros(len(y))
    points = standardised(np.column_stack([intercept_column, numbers]))
    design = points[neighbours.rows] - points[:, None]
    design[..., 0] = 1

    # One weighted least-squares fit for each row, with a tiny ridge so that every one can be solved.
    weighted = np.swapaxes(design * neighbours.weights[..., None], 1, 2)
    ridge = 1e-10 * np.eye(design.shape[-1])
    nearby_y = y[neighbours.rows, None]
    planes = np.linalg.solve(weighted @ design + ridge, weighted @ nearby_y)
    intercepts = planes[:, 0, 0]
    return np.asarray(intercepts)


def vote_of_cell(cells: Ints, labels: Ints) -> Ints:
    """Predict each row's class by a vote of the other rows in its cell."""
    votes = class_counts(cells, labels)[cells]
    # A row has no vote on itself.
    votes[np.arange(len(labels)), labels] -= 1
    has_votes = votes.any(axis=1)
    return np.where(has_votes, votes.argmax(axis=1), NOT_PREDICTED)


def mean_of_cell(cells: Ints, y: Floats) -> Floats:
    """Predict each row by the mean of the other rows in its cell. A row that is alone gets the table's median."""
    other_rows = np.bincount(cells)[cells] - 1
    sum_of_others = np.bincount(cells, y)[cells] - y
    mean_of_others = sum_of_others / np.maximum(other_rows, 1)
    return np.where(other_rows > 0, mean_of_others, np.median(y))


def line() -> BaseEstimator:
    """A classifier with a straight boundary, and next to no penalty."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=1e6, solver="newton-cholesky", max_iter=20)


def curve() -> BaseEstimator:
    """A classifier with a quadratic boundary."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    return make_pipeline(PolynomialFeatures(), line())


def tree() -> BaseEstimator:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(random_state=0)


def cross_validated(classifier: BaseEstimator, matrix: Floats, labels: Ints) -> Ints:
    """Predict each row's class out of fold. It gives up once the classifier is far from exact."""
    guess_errors = errors_of_guess(labels)
    fold_of_row = np.arange(len(labels)) % FOLDS
    predicted = np.full(len(labels), NOT_PREDICTED)

    for fold in range(FOLDS):
        test = fold_of_row == fold
        train = ~test
        has_two_classes = np.ptp(labels[train]) > 0
        if has_two_classes:
            classifier.fit(matrix[train], labels[train])
            predicted[test] = classifier.predict(matrix[test])

        is_wrong = (predicted != labels) & (predicted != NOT_PREDICTED)
        if is_wrong.sum() > HOPELESS * guess_errors:
            break
    return predicted
