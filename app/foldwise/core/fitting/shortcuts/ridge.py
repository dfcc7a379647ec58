"""Fit ridge regression and least squares for many penalties from one pass over the training rows.

With centred features X and a centred target y, the coefficients w solve the normal equations

    (X'X + alpha * I) w = X'y

The Gram matrix X'X and the vector X'y do not depend on alpha, so they are computed once. Least squares is the case
alpha = 0.

The shortcut applies to `Ridge` with its default solver and to `LinearRegression`, both with an intercept and no sign
constraint. Where the equations are ill conditioned, it leaves the candidate to scikit-learn.
"""

import numpy as np

from foldwise.core.data.arrays import Array, Bools, Floats
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

MAX_COLUMNS = 300
# A condition number below this keeps the error of a solution near 1e-11.
MAX_CONDITION = 1e5
# LinearRegression discards directions below a millionth of the largest, which columns in uneven units can cause.
MAX_UNIT_RATIO = 1e3


def varies(spec: ModelSpec) -> str | None:
    """Name the parameter in which candidates may differ, or give None if the shortcut does not apply."""
    return None if penalty_of(spec) is None else "alpha"


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    """Predict the test rows for each candidate. A candidate that gets None must be fitted by itself."""
    prepared = split.prepared(candidates[0])
    if is_too_wide(prepared.train):
        return [None] * len(candidates)

    table, means = centred(split, prepared.train)
    feature_means = means[:-1]
    target_mean = means[-1]
    products = table.T @ table

    # `solve` takes a stack of folds. Here there is one, and its features are scaled already.
    alphas = np.array([penalty_of(spec) for spec in candidates])
    units = np.ones((1, len(feature_means)))
    [coefficients], [trusted] = solve(products[np.newaxis], units, alphas)

    centred_test = prepared.test - feature_means
    predictions = coefficients @ centred_test.T + target_mean

    outputs = []
    for prediction, is_trusted in zip(predictions, trusted, strict=True):
        outputs.append(Outputs(prediction) if is_trusted else None)
    return outputs


def penalty_of(candidate: ModelSpec) -> float | None:
    """Give the model's alpha, or None if the shortcut does not apply to it."""
    estimator = candidate.estimator.name
    params = candidate.model.params
    if not params.get("fit_intercept", True) or params.get("positive"):
        return None

    if estimator == "LinearRegression" and "tol" not in params:
        return 0.0
    if estimator == "Ridge" and params.get("solver", "auto") in ("auto", "cholesky"):
        alpha = params.get("alpha", 1.0)
        return None if isinstance(alpha, list) else float(alpha)
    return None


def is_too_wide(train_matrix: Floats) -> bool:
    """Say whether there are too many columns to work from the Gram matrix."""
    rows, columns = train_matrix.shape
    return bool(columns > min(MAX_COLUMNS, rows))


def centred(split: Split, matrix: Floats) -> tuple[Floats, Floats]:
    """Append the target to the training matrix as its last column, and centre every column.

    Return that table and the means that were subtracted. With weights, the means are weighted, and each row is
    multiplied by the square root of its weight. Plain sums of products of the table are then weighted sums.
    """
    table = np.column_stack([matrix, split.y])
    weight = np.ones(len(table)) if split.weight is None else split.weight
    means = weight @ table / weight.sum()

    table -= means
    if split.weight is not None:
        table *= np.sqrt(weight)[:, np.newaxis]
    return table, means


def solve(products: Floats, units: Floats, alphas: Floats) -> tuple[Floats, Bools]:
    """Solve the normal equations for every fold and every alpha at once.

    `products` has one matrix for each fold: the sums of products of its centred columns, with the target last.

    `units`, by fold and feature, is the square of what the feature would be divided by before the fit. Dividing a
    feature by s has the same effect as multiplying its penalty by s², so the features need not be scaled.

    Return the coefficients by fold, alpha and feature, and by fold and alpha whether they can be trusted.
    """
    # From here on, the first axis is the fold and the second is the alpha.
    gram = products[:, np.newaxis, :-1, :-1]
    target_products = products[:, np.newaxis, :-1, -1]
    feature_units = units[:, np.newaxis]

    penalties = alphas[:, np.newaxis] * feature_units
    identity = np.eye(gram.shape[-1])
    systems = gram + penalties[..., np.newaxis] * identity

    # A column of zeros divides by zero. Its NaNs then fail the test of the condition number.
    with np.errstate(all="ignore"):
        # Scaled to a diagonal of ones, a system's condition number no longer depends on the features' units.
        diagonals = np.diagonal(systems, axis1=-2, axis2=-1)
        norms = np.sqrt(diagonals)
        systems /= norms[..., :, np.newaxis] * norms[..., np.newaxis, :]
        try:
            inverses = np.linalg.inv(systems)
        except np.linalg.LinAlgError:
            return np.zeros(norms.shape), np.zeros(norms.shape[:2], dtype=bool)

        right_sides = target_products / norms
        solutions = inverses @ right_sides[..., np.newaxis]
        coefficients = solutions[..., 0] / norms

        condition_numbers = _largest_row_sum(systems) * _largest_row_sum(inverses)
        is_well_conditioned = condition_numbers < MAX_CONDITION

        # These are the lengths of the columns that scikit-learn would be given.
        scaled_norms = norms / np.sqrt(feature_units)
        has_even_units = scaled_norms.max(axis=-1) < MAX_UNIT_RATIO * scaled_norms.min(axis=-1)

    is_ridge = alphas > 0
    return coefficients, is_well_conditioned & (is_ridge | has_even_units)


def _largest_row_sum(matrices: Array) -> Array:
    """Compute the infinity norm of each matrix in a stack."""
    row_sums = np.abs(matrices).sum(axis=-1)
    return np.asarray(row_sums.max(axis=-1))
