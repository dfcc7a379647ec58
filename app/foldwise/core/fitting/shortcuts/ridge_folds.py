"""Fit ridge regression and least squares for many folds at once.

The normal equations (see `ridge.py`) need only sums of products of the columns. A fold's sums over its training rows
are the sums over all rows, less those over its test rows. So the table is read once, and each further fold costs only
as much as its test rows. This makes leave-one-out cheap.

The shortcut applies to the models that `ridge.py` takes, if each fold trains on all the rows that it does not test.
The features must be numbers without missing values, standardised in each fold or not scaled at all. Where the
subtraction would lose precision, as when a test fold holds most of a column's variance, it gives no answer.

Throughout, a `table` has a first column of ones, then the features, then the target. Its `products` are the matrix
`table.T @ table`. Because of the ones, their first row holds the total weight and then the sum of each column.
"""

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.fitting.features import Features
from foldwise.core.fitting.numpy_preprocessing import scaling_of
from foldwise.core.fitting.shortcuts.ridge import MAX_COLUMNS, penalty_of, solve
from foldwise.core.fitting.split import FitContext
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.plan import Plan

# The training rows must keep this share of the weight, and of each column's sum of squares.
MIN_SHARE_LEFT = 1e-3
# A feature must vary by this share of its mean. Beside a larger offset, scikit-learn's own rounding decides its answer.
MIN_RELATIVE_SPREAD = 1e-7
# Folds are solved in batches whose equations hold about this many numbers.
CELLS_AT_ONCE = 2_000_000


def across_folds(
    context: FitContext, candidates: list[ModelSpec], plan: Plan, start: int, stop: int, within: Ints | None = None
) -> Floats | None:
    """Predict the test rows of the splits from `start` to `stop`, or give None if the shortcut does not apply.

    The answer has a row for each candidate, in the order of `plan.tested`. If the plan covers only some rows, as an
    inner plan does, `within` lists them.
    """
    if not context.shortcuts or plan.trains is not None or not _differ_only_in_penalty(candidates):
        return None
    if candidates[0].lags:
        return None
    features = context.features.only(candidates[0].features)
    scaling = scaling_of(candidates[0], features)
    if scaling is None or not _are_plain_numbers(features):
        return None

    covered = slice(None) if within is None else within
    table = _table(features.numbers[covered], context.targets.y[covered])
    if table.shape[1] == 2:
        # No feature varies.
        return None
    means = _centre(table)
    if _has_large_offset(table, means):
        return None

    weight = None if context.targets.weight is None else context.targets.weight[covered]
    alphas = np.array([penalty_of(spec) for spec in candidates])
    problem = _Problem(table, weight, alphas, standardise=scaling == "standard")

    cells_per_split = len(alphas) * table.shape[1] ** 2
    batch_size = max(CELLS_AT_ONCE // cells_per_split, 1)
    batches = []
    for batch_start in range(start, stop, batch_size):
        batch_stop = min(batch_start + batch_size, stop)
        test_rows, split_of_row = plan.tested(batch_start, batch_stop)
        predictions = problem.predict(test_rows, split_of_row)
        if predictions is None:
            return None
        batches.append(predictions)

    target_mean = means[-1]
    return np.asarray(np.hstack(batches) + target_mean)


class _Problem:
    """A centred table with its products over all rows, from which any fold can be solved."""

    def __init__(self, table: Floats, weight: Floats | None, alphas: Floats, *, standardise: bool) -> None:
        self._table = table
        self._alphas = alphas
        self._standardise = standardise

        # The model is fitted with the weights, but the scaler without them. So both kinds of products are needed.
        self._unweighted_total = table.T @ table
        self._weighted_table = None
        self._weighted_total = self._unweighted_total
        if weight is not None:
            self._weighted_table = table * np.sqrt(weight)[:, np.newaxis]
            self._weighted_total = self._weighted_table.T @ self._weighted_table

    def predict(self, test_rows: Ints, split_of_row: Ints) -> Floats | None:
        """Predict the centred target of some splits' test rows for each alpha, or give None if precision is lost."""
        test_table = self._table.take(test_rows, axis=0)
        unweighted = self._unweighted_total - _products_by_split(test_table, split_of_row)
        weighted = unweighted
        if self._weighted_table is not None:
            weighted = self._weighted_total - _products_by_split(self._weighted_table[test_rows], split_of_row)
        if not _is_precise(weighted, self._weighted_total) or not _is_precise(unweighted, self._unweighted_total):
            return None

        variances = _feature_variances(unweighted)
        units = variances if self._standardise else np.ones_like(variances)
        slopes, trusted = solve(_centred_products(weighted), units, self._alphas)
        if not trusted.all():
            return None

        # The intercept comes first, where the table has its column of ones.
        coefficients = np.dstack([_intercepts(weighted, slopes), slopes])
        return _predict_by_split(test_table[:, :-1], coefficients, split_of_row)


def _differ_only_in_penalty(candidates: list[ModelSpec]) -> bool:
    """Say whether all are ridge or least squares on the plain target, after the same default preprocessing."""
    transformers = candidates[0].transformers
    for spec in candidates:
        if penalty_of(spec) is None or spec.takes_frame or spec.target != "none":
            return False
        if spec.transformers != transformers:
            return False
    return len(transformers) <= 1


def _are_plain_numbers(features: Features) -> bool:
    if features.category_names or features.has_missing.any():
        return False
    return len(features.number_names) <= MAX_COLUMNS


def _table(numbers: Floats, y: Floats) -> Floats:
    """Lay a column of ones, the features and the target side by side. Constant features are left out."""
    table = np.column_stack([np.ones(len(y)), numbers, y])
    is_kept = np.any(table != table[0], axis=0)
    is_kept[0] = True
    is_kept[-1] = True
    return table if is_kept.all() else table[:, is_kept]


def _centre(table: Floats) -> Floats:
    """Subtract its mean from each column but the ones, in place, and return what was subtracted."""
    means = _column_means(table)
    means[0] = 0
    table -= means
    return means


def _has_large_offset(table: Floats, means: Floats) -> bool:
    """Say whether some feature of the centred table varies too little beside the mean that it had."""
    spreads = _column_means(np.abs(table))
    is_offset = spreads < MIN_RELATIVE_SPREAD * np.abs(means)
    return bool(is_offset[1:-1].any())


def _column_means(table: Floats) -> Floats:
    # This product is several times as fast as `table.mean(axis=0)`.
    rows = len(table)
    return np.asarray(np.full(rows, 1 / rows) @ table)


def _products_by_split(test_table: Floats, split_of_row: Ints) -> Floats:
    """Compute the products over each split's test rows."""
    splits = split_of_row[-1] + 1
    if len(test_table) == splits:
        # With one row in each split, these are outer products, which need no loop.
        return test_table[:, :, np.newaxis] * test_table[:, np.newaxis, :]
    blocks = _blocks(test_table, split_of_row)
    return np.array([block.T @ block for block in blocks])


def _predict_by_split(test_matrix: Floats, coefficients: Floats, split_of_row: Ints) -> Floats:
    """Apply each split's coefficients to its own test rows. The answer is by alpha and row."""
    if len(test_matrix) == len(coefficients):
        # With one row in each split, no loop is needed. The axes are split, alpha and column.
        return np.asarray(np.einsum("sac,sc->as", coefficients, test_matrix))
    blocks = _blocks(test_matrix, split_of_row)
    by_split = [coefficients[split] @ block.T for split, block in enumerate(blocks)]
    return np.hstack(by_split)


def _blocks(rows: Floats, split_of_row: Ints) -> list[Floats]:
    """Cut rows that are sorted by split into one block for each split."""
    block_starts = np.flatnonzero(np.diff(split_of_row)) + 1
    return np.split(rows, block_starts)


def _centred_products(products: Floats) -> Floats:
    """Turn each split's products into those of its columns less their means. The column of ones drops out.

    For two columns a and b over n rows, the centred product is sum(a * b) - sum(a) * sum(b) / n.
    """
    total_weight = products[:, :1, :1]
    sums_down = products[:, 1:, :1]
    sums_across = products[:, :1, 1:]
    correction = sums_down * sums_across / total_weight
    return np.asarray(products[:, 1:, 1:] - correction)


def _sums_of_squares(products: Floats) -> Floats:
    """Give each split's sum of squares about the mean, for each feature and then the target."""
    return np.diagonal(_centred_products(products), axis1=1, axis2=2)


def _feature_variances(products: Floats) -> Floats:
    """Give each split's variance of each feature. The divisor is the number of rows, as in `StandardScaler`."""
    rows = products[:, :1, 0]
    return _sums_of_squares(products)[:, :-1] / rows


def _intercepts(products: Floats, slopes: Floats) -> Floats:
    """Give the intercepts, by split and alpha, that take each fit through the means of its training rows."""
    total_weight = products[:, :1, 0]
    means = products[:, 0, 1:] / total_weight
    feature_means = means[:, :-1]
    target_means = means[:, -1:]
    # The axes are split, alpha and column.
    return np.asarray(target_means - np.einsum("sac,sc->sa", slopes, feature_means))


def _is_precise(training_products: Floats, total_products: Floats) -> bool:
    """Say whether every split keeps enough of the totals. A small remainder of a subtraction is mostly rounding."""
    training_weights = training_products[:, 0, 0]
    total_weight = total_products[0, 0]
    if not np.all(training_weights > MIN_SHARE_LEFT * total_weight):
        return False

    total_squares = np.diagonal(total_products)[1:]
    keeps_enough = _sums_of_squares(training_products) > MIN_SHARE_LEFT * total_squares
    return bool(keeps_enough.all())
