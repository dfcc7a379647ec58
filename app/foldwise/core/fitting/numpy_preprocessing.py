"""The default preprocessing in numpy: median, optional standardising and one-hot, or native categories.

It gives the matrices that scikit-learn's steps give, up to rounding in the scaled columns.
"""

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.fitting.features import Features, Prepared
from foldwise.core.models.preprocessing import MAX_NATIVE_LEVELS, MAX_ONE_HOT_LEVELS
from foldwise.core.models.spec import ModelSpec

EPSILON = np.finfo(float).eps


def scaling_of(spec: ModelSpec, features: Features) -> str | None:
    """`standard` or `none` if the spec's first step can be done here."""
    impute, scale, encode = spec.default_preprocessing or (None, None, None)
    applies = (
        (impute == "median" or not features.has_missing.any())
        and (scale == "none" or (scale == "standard" and not spec.estimator.adapter.needs_exact_scaling))
        and (encode == "one_hot" or not features.category_names)
    )
    return scale if applies else None


def is_native(spec: ModelSpec, features: Features) -> bool:
    return spec.default_preprocessing == ("none", "none", "native") and bool(
        (features.levels < MAX_NATIVE_LEVELS).all()
    )


def native(features: Features, train: Ints, test: Ints) -> Prepared:
    """Numbers as they are, and each category's place among the levels of the training rows, or else NaN."""
    starts = np.cumsum(features.levels + 1) - (features.levels + 1)
    seen = np.bincount((features.categories[train] + starts).ravel(), minlength=(features.levels + 1).sum()) > 0
    seen[starts + features.levels] = False
    before: Ints = np.cumsum(seen) - seen
    code = np.where(seen, before - np.repeat(before[starts], features.levels + 1), np.nan)
    numbers = np.array(features.positions(train)[0], dtype=int)
    sides = (
        np.hstack([features.numbers[np.ix_(rows, numbers)], code[features.categories[rows] + starts]])
        for rows in (train, test)
    )
    fit, held = sides
    return Prepared(fit, held).usable()


def prepare(features: Features, train: Ints, test: Ints, *, scale: bool) -> Prepared:
    fit, held = _imputed(features, train, test)
    if scale:
        _standardise(fit, held)
    if not features.category_names:
        return Prepared(fit, held).usable()

    starts = np.cumsum(features.levels + 1) - (features.levels + 1)
    fit_levels, held_levels = (features.categories.take(rows, axis=0) + starts for rows in (train, test))
    counts = np.bincount(fit_levels.ravel(), minlength=starts[-1] + features.levels[-1] + 1)
    column = _level_columns(counts, starts)
    return Prepared(
        _with_one_hot(fit, fit_levels, column), _with_one_hot(held, held_levels, column), numbers=fit.shape[1]
    )


def standardised(unscaled: Prepared) -> Prepared:
    """Standardises a copy of the numbers. Copying the one-hot columns is quicker than encoding them again."""
    scaled = Prepared(unscaled.train.copy(), unscaled.test.copy())
    _standardise(scaled.train[:, : unscaled.numbers], scaled.test[:, : unscaled.numbers])
    return scaled


def _imputed(features: Features, train: Ints, test: Ints) -> tuple[Floats, Floats]:
    fit, held = features.numbers.take(train, axis=0), features.numbers.take(test, axis=0)
    empty = []
    for position in np.flatnonzero(features.has_missing):
        missing = np.isnan(fit[:, position])
        if missing.all():
            empty.append(position)
            continue
        fit[missing, position] = held[np.isnan(held[:, position]), position] = np.median(fit[~missing, position])
    return (np.delete(fit, empty, axis=1), np.delete(held, empty, axis=1)) if empty else (fit, held)


def _standardise(fit: Floats, held: Floats) -> None:
    rows = len(fit)
    mean = fit.sum(axis=0) / rows
    fit -= mean
    variance = (np.einsum("ij,ij->j", fit, fit) - fit.sum(axis=0) ** 2 / rows) / rows
    # StandardScaler's test for a column whose variance is only rounding.
    constant = variance <= rows * EPSILON * variance + (rows * mean * EPSILON) ** 2
    scale = np.sqrt(np.where(constant, 1, variance))
    fit /= scale
    held -= mean
    held /= scale


def _level_columns(counts: Ints, starts: Ints) -> Ints:
    """Each level's one-hot column, or -1 if the training rows lack it. Rare levels share their feature's last one."""
    seen = counts > 0
    own = seen.copy()
    merged = []
    ends = [*starts[1:], len(counts)]
    for feature in np.flatnonzero(np.add.reduceat(seen.astype(int), starts) >= MAX_ONE_HOT_LEVELS):
        levels = starts[feature] + np.flatnonzero(seen[starts[feature] : ends[feature]])
        rare = levels[np.argsort(counts[levels], kind="stable")[: 1 - MAX_ONE_HOT_LEVELS]]
        own[rare] = False
        merged.append((ends[feature] - 1, rare))
    width = own.astype(int)
    for last, _ in merged:
        width[last] += 1
    after = np.cumsum(width)
    column = np.where(own, after - width, -1)
    for last, rare in merged:
        column[rare] = after[last] - 1
    return column


def _with_one_hot(numbers: Floats, levels: Ints, column: Ints) -> Floats:
    rows, first = numbers.shape
    matrix = np.zeros((rows, first + column.max() + 1))
    matrix[:, :first] = numbers
    columns = column.take(levels)
    cells = columns + (first + np.arange(rows) * matrix.shape[1])[:, None]
    matrix.ravel()[cells[columns >= 0] if columns.min() < 0 else cells.ravel()] = 1
    return matrix
