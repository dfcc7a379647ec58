"""How strongly one column goes with the target."""

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints


def _centred(values: Floats) -> Floats:
    """Centres the values, and scales them so that their squares neither overflow nor vanish."""
    values = values / np.abs(values).max()
    return np.asarray(values - values.mean())


def correlation(one: Floats, other: Floats) -> float:
    if len(one) < 3:
        return 0.0
    one, other = _centred(one), _centred(other)
    return float(np.nan_to_num(one @ other / np.sqrt((one @ one) * (other @ other))))


def variance_explained(codes: Ints, target: Floats) -> float:
    """The share of variance between the sets, less what chance would give."""
    sizes, centred = np.bincount(codes), _centred(target)
    sets = np.count_nonzero(sizes)
    if sets > len(target) / 2:
        return 0.0
    between = (np.bincount(codes, centred) ** 2 / np.maximum(sizes, 1)).sum() / (centred @ centred)
    return float(np.nan_to_num(1 - (1 - between) * (len(target) - 1) / (len(target) - sets)))


def errors_removed(data: Array, target: Ints, is_category: bool) -> float:
    """Of the errors made by guessing the commonest class, the share that a lookup on this one column avoids."""
    order = np.argsort(data)
    data, target = data[order], target[order]
    if is_category and np.count_nonzero(np.diff(data)) > len(data) / 4:
        return 0.0
    classes = int(target.max()) + 1
    runs = np.concatenate([[0], np.cumsum((data[1:] != data[:-1]) & ~np.isnan(data[:-1]))])
    counts = np.bincount(runs * classes + target, minlength=(runs[-1] + 1) * classes).reshape(-1, classes)
    errors = len(target) - counts.max(axis=1).sum()
    if not is_category:
        # A rule by thresholds pays one error for each change of class beyond those that it needs.
        errors += max(int(np.count_nonzero(np.diff(counts.argmax(axis=1)))) - (classes - 1), 0) / 2
    return float(1 - errors / max(len(target) - np.bincount(target).max(), 1)) if target.any() else 0.0
