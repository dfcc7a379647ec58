"""Measures of how strongly one column goes with the target."""

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's correlation, or 0 where it is undefined."""
    if len(first) < 3:
        return 0.0

    first = _centred(first)
    second = _centred(second)
    scale = np.sqrt((first @ first) * (second @ second))
    return float(np.nan_to_num(first @ second / scale))


def variance_explained(codes: Ints, target: Floats) -> float:
    """The share of the target's variance that lies between the levels in `codes`, less what chance would give."""
    rows = len(target)
    level_sizes = np.bincount(codes)
    levels = np.count_nonzero(level_sizes)
    if levels > rows / 2:
        return 0.0

    centred = _centred(target)
    level_sums = np.bincount(codes, centred)
    between_levels = np.sum(level_sums**2 / np.maximum(level_sizes, 1))
    total = centred @ centred
    unexplained = 1 - between_levels / total

    adjusted = 1 - unexplained * (rows - 1) / (rows - levels)
    return float(np.nan_to_num(adjusted))


def errors_removed(column: Array, labels: Ints, *, is_category: bool) -> float:
    """The share of a guess's errors that a lookup on this one column avoids. The guess is the commonest class."""
    if not labels.any():
        return 0.0

    order = np.argsort(column)
    column = column[order]
    labels = labels[order]
    # A lookup on so many levels would only memorise the rows.
    if is_category and np.count_nonzero(np.diff(column)) > len(column) / 4:
        return 0.0

    counts = _class_counts_by_value(column, labels)
    correct = counts.max(axis=1).sum()
    errors = len(labels) - correct
    if not is_category:
        # One stray row among numbers makes two changes of class, so each needless change counts as half an error.
        class_of_value = counts.argmax(axis=1)
        changes = np.count_nonzero(np.diff(class_of_value))
        changes_needed = counts.shape[1] - 1
        errors += max(changes - changes_needed, 0) / 2

    guess_errors = max(errors_of_guess(labels), 1)
    return float(1 - errors / guess_errors)


def errors_of_guess(labels: Ints) -> int:
    """Count the rows that a guess of the commonest class gets wrong."""
    in_commonest_class = np.bincount(labels).max()
    return len(labels) - int(in_commonest_class)


def class_counts(codes: Ints, labels: Ints) -> Ints:
    """Count the rows by code and class."""
    code_count = int(codes.max()) + 1
    class_count = int(labels.max()) + 1
    shape = (code_count, class_count)

    cells = np.ravel_multi_index((codes, labels), shape)
    counts = np.bincount(cells, minlength=code_count * class_count)
    return counts.reshape(shape)


def _class_counts_by_value(sorted_column: Array, labels: Ints) -> Ints:
    """Count the rows by distinct value and class. Missing values sort last, and count as one value."""
    previous = sorted_column[:-1]
    starts_new_value = (sorted_column[1:] != previous) & ~np.isnan(previous)
    codes = np.concatenate([[0], np.cumsum(starts_new_value)])
    return class_counts(codes, labels)


def _centred(values: Floats) -> Floats:
    """Centre the values, and scale them so that their squares neither overflow nor vanish."""
    scaled = values / np.abs(values).max()
    return np.asarray(scaled - scaled.mean())
