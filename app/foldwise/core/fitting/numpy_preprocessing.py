"""The default preprocessing, written in numpy because that is quicker than scikit-learn's steps.

It fills missing numbers with the median, standardises them if asked, and one-hot encodes the categories. For a model
that takes categories natively, it only renumbers them. It gives the matrices that scikit-learn's steps give, up to
rounding in the scaled columns.

So that all category features are handled in one go, their levels are numbered in one sequence: the first feature's
levels and then its "missing", the second feature's levels and then its "missing", and so on. A place in that sequence
is called a level id here.
"""

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.fitting.features import Features, Prepared
from foldwise.core.models.preprocessing import MAX_NATIVE_LEVELS, MAX_ONE_HOT_LEVELS
from foldwise.core.models.spec import ModelSpec

EPSILON = np.finfo(float).eps
# The one-hot column of a level that the training rows lack.
NO_COLUMN = -1
SMALLEST_TOLERANCE = 1e-12


def scaling_of(spec: ModelSpec, features: Features) -> str | None:
    """Give the spec's scaling, `standard` or `none`, if `prepare` can do its first step. Otherwise give None."""
    if spec.default_preprocessing is None:
        return None
    impute, scale, encode = spec.default_preprocessing

    if impute != "median" and features.has_missing.any():
        return None
    if encode != "one_hot" and features.category_names:
        return None
    if scale == "standard" and _turns_on_last_bit(spec):
        return None
    return scale if scale in ("standard", "none") else None


def _turns_on_last_bit(spec: ModelSpec) -> bool:
    """Say whether rounding in the scaled columns can change the model's predictions."""
    # One-hot columns are collinear, so with next to no tolerance, rounding decides how many directions they span.
    tolerance = spec.params.get("tol")
    has_no_tolerance = isinstance(tolerance, int | float) and tolerance < SMALLEST_TOLERANCE
    return has_no_tolerance or spec.estimator.adapter.needs_exact_scaling


def is_native(spec: ModelSpec, features: Features) -> bool:
    """Say whether `native` can do the spec's first step."""
    if spec.default_preprocessing != ("none", "none", "native"):
        return False
    return bool(np.all(features.levels < MAX_NATIVE_LEVELS))


def native(features: Features, train: Ints, test: Ints) -> Prepared:
    """Keep the numbers as they are, and code each category by its place among the levels of the training rows.

    A missing value becomes NaN, and so does a level that the training rows lack.
    """
    first_ids = _first_level_ids(features)
    train_ids = features.categories[train] + first_ids
    test_ids = features.categories[test] + first_ids

    has_code = _count_levels(features, train_ids) > 0
    missing_ids = first_ids + features.levels
    has_code[missing_ids] = False

    # A level's code is the number of coded levels before it, not counting those of earlier features.
    coded_before: Ints = np.cumsum(has_code) - has_code
    in_earlier_features = np.repeat(coded_before[first_ids], features.levels + 1)
    code_of_level = np.where(has_code, coded_before - in_earlier_features, np.nan)

    number_positions, _ = features.positions(train)
    number_columns = np.array(number_positions, dtype=int)
    train_numbers = features.numbers[np.ix_(train, number_columns)]
    test_numbers = features.numbers[np.ix_(test, number_columns)]

    train_matrix = np.hstack([train_numbers, code_of_level[train_ids]])
    test_matrix = np.hstack([test_numbers, code_of_level[test_ids]])
    names = _feature_of_column(features, train, columns_per_category=1)
    return Prepared(train_matrix, test_matrix, feature_of_column=names).usable()


def prepare(features: Features, train: Ints, test: Ints, *, scale: bool) -> Prepared:
    """Impute the numbers, standardise them if `scale` is set, and append the one-hot columns of the categories."""
    train_numbers, test_numbers = _imputed(features, train, test)
    if scale:
        _standardise(train_numbers, test_numbers)
    if not features.category_names:
        names = _feature_of_column(features, train, columns_per_category=0)
        return Prepared(train_numbers, test_numbers, feature_of_column=names).usable()

    first_ids = _first_level_ids(features)
    train_ids = features.categories.take(train, axis=0) + first_ids
    test_ids = features.categories.take(test, axis=0) + first_ids
    column_of_level = _one_hot_columns(_count_levels(features, train_ids), first_ids)

    train_matrix = _with_one_hot(train_numbers, train_ids, column_of_level)
    test_matrix = _with_one_hot(test_numbers, test_ids, column_of_level)

    last_columns = np.maximum.reduceat(column_of_level, first_ids)
    names = _feature_of_column(features, train, columns_per_category=np.diff(last_columns, prepend=-1))
    return Prepared(train_matrix, test_matrix, numbers=train_numbers.shape[1], feature_of_column=names)


def standardised(unscaled: Prepared) -> Prepared:
    """Copy prepared matrices, and standardise the copy's numbers. This is quicker than encoding them again."""
    train_matrix = unscaled.train.copy()
    test_matrix = unscaled.test.copy()
    _standardise(train_matrix[:, : unscaled.numbers], test_matrix[:, : unscaled.numbers])
    return Prepared(train_matrix, test_matrix, feature_of_column=unscaled.feature_of_column)


def _feature_of_column(features: Features, train: Ints, *, columns_per_category: Ints | int) -> Array:
    """Name the feature of each prepared column."""
    number_positions, _ = features.positions(train)
    number_names = np.array(features.number_names, dtype=object)[number_positions]
    category_names = np.array(features.category_names, dtype=object)
    return np.concatenate([number_names, np.repeat(category_names, columns_per_category)])


def _imputed(features: Features, train: Ints, test: Ints) -> tuple[Floats, Floats]:
    """Fill missing numbers with the training median. Drop a column that has no value in the training rows."""
    train_numbers = features.numbers.take(train, axis=0)
    test_numbers = features.numbers.take(test, axis=0)

    empty_columns = []
    for column in np.flatnonzero(features.has_missing):
        missing_in_train = np.isnan(train_numbers[:, column])
        if missing_in_train.all():
            empty_columns.append(column)
            continue
        missing_in_test = np.isnan(test_numbers[:, column])
        median = np.median(train_numbers[~missing_in_train, column])
        train_numbers[missing_in_train, column] = median
        test_numbers[missing_in_test, column] = median

    if empty_columns:
        train_numbers = np.delete(train_numbers, empty_columns, axis=1)
        test_numbers = np.delete(test_numbers, empty_columns, axis=1)
    return train_numbers, test_numbers


def _standardise(train_numbers: Floats, test_numbers: Floats) -> None:
    """Standardise both in place, by the training rows' mean and standard deviation (whose divisor is their number)."""
    rows = len(train_numbers)
    mean = train_numbers.sum(axis=0) / rows
    train_numbers -= mean
    test_numbers -= mean

    # Rounding leaves the centred columns with a small sum. Like StandardScaler, correct the variance for it.
    sum_of_squares = np.einsum("ij,ij->j", train_numbers, train_numbers)
    correction = train_numbers.sum(axis=0) ** 2 / rows
    variance = (sum_of_squares - correction) / rows

    # This is StandardScaler's test for a column whose variance is only rounding.
    rounding_error = rows * EPSILON * variance + (rows * mean * EPSILON) ** 2
    is_constant = variance <= rounding_error

    deviation = np.sqrt(np.where(is_constant, 1, variance))
    train_numbers /= deviation
    test_numbers /= deviation


def _first_level_ids(features: Features) -> Ints:
    """Give the id of each category feature's first level."""
    ids_per_feature = features.levels + 1
    return np.asarray(np.cumsum(ids_per_feature) - ids_per_feature)


def _count_levels(features: Features, level_ids: Ints) -> Ints:
    """Count how often each level id occurs."""
    ids_per_feature = features.levels + 1
    return np.bincount(level_ids.ravel(), minlength=ids_per_feature.sum())


def _one_hot_columns(level_counts: Ints, first_ids: Ints) -> Ints:
    """Give each level id its one-hot column, or NO_COLUMN if the training rows lack the level.

    A feature has at most MAX_ONE_HOT_LEVELS columns. If it has that many levels, the rarest share its last column.
    """
    is_seen = level_counts > 0
    levels_seen = np.add.reduceat(is_seen.astype(int), first_ids)
    end_ids = [*first_ids[1:], len(level_counts)]

    has_own_column = is_seen.copy()
    rare_ids_by_last_id = {}
    for feature in np.flatnonzero(levels_seen >= MAX_ONE_HOT_LEVELS):
        first_id = first_ids[feature]
        end_id = end_ids[feature]
        seen_ids = first_id + np.flatnonzero(is_seen[first_id:end_id])
        by_count = np.argsort(level_counts[seen_ids], kind="stable")
        rare_count = len(seen_ids) - (MAX_ONE_HOT_LEVELS - 1)
        rare_ids = seen_ids[by_count[:rare_count]]
        has_own_column[rare_ids] = False
        rare_ids_by_last_id[end_id - 1] = rare_ids

    # Columns are handed out in the order of the ids. A feature's shared column comes after that of its last id.
    columns_added = has_own_column.astype(int)
    for last_id in rare_ids_by_last_id:
        columns_added[last_id] += 1
    columns_so_far = np.cumsum(columns_added)

    column_of_level = np.where(has_own_column, columns_so_far - columns_added, NO_COLUMN)
    for last_id, rare_ids in rare_ids_by_last_id.items():
        column_of_level[rare_ids] = columns_so_far[last_id] - 1
    return column_of_level


def _with_one_hot(numbers: Floats, level_ids: Ints, column_of_level: Ints) -> Floats:
    """Make a matrix of the numbers, followed by the one-hot columns of the same rows' levels."""
    rows, number_columns = numbers.shape
    width = number_columns + column_of_level.max() + 1
    matrix = np.zeros((rows, width))
    matrix[:, :number_columns] = numbers

    # The ones are set by their places in the flattened matrix, which is quicker than by row and column.
    hot_columns = column_of_level.take(level_ids)
    first_one_hot_cells = np.arange(rows) * width + number_columns
    hot_cells = hot_columns + first_one_hot_cells[:, np.newaxis]
    if hot_columns.min() == NO_COLUMN:
        hot_cells = hot_cells[hot_columns != NO_COLUMN]
    matrix.ravel()[hot_cells.ravel()] = 1
    return matrix
