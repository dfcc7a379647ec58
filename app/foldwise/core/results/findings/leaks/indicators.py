"""Finds indicator columns that spell out the target between them, as a one-hot copy of it does.

Each such column says little by itself, and there may be more of them than a grid can cross. So they are added one at
a time, and the rows that agree on all of those chosen form a cell.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.results.findings.association import errors_removed
from foldwise.core.results.findings.leaks.predictors import Predictor
from foldwise.core.results.findings.leaks.target import SampledTarget

# With more classes than this, there may be an indicator for each class.
MOST_INDICATORS = 16
# With fewer rows in a cell on average, the cells describe single rows and not the target.
ROWS_PER_CELL = 4
REDUNDANT = 0.97


def choose_indicators(predictors: Sequence[Predictor], target: SampledTarget) -> list[Predictor]:
    """Choose the indicators that explain most of the target, until no other helps much."""
    indicators = [predictor for predictor in predictors if predictor.flags is not None]
    if len(indicators) < 2:
        return []

    flags = np.array([indicator.flags for indicator in indicators], dtype=float).T
    signals = target.all_signals()
    most = max(MOST_INDICATORS, target.classes)

    chosen: list[Predictor] = []
    cells = np.zeros(len(flags), dtype=int)
    while len(chosen) < most:
        shares = _shares_explained(flags, cells, signals)
        best = int(shares.argmax())
        # One of `most` columns that explain everything explains about its share.
        if shares[best] < 1 / (2 * most):
            break
        chosen.append(indicators[best])
        cells = _split(cells, flags[:, best])
        if cells.max() >= len(cells) / ROWS_PER_CELL:
            return []
    return chosen


def cells_of(indicators: Sequence[Predictor]) -> Ints:
    """Number the rows so that those that agree on every indicator share a number."""
    cells = np.zeros(len(indicators[0].data), dtype=int)
    for indicator in indicators:
        cells = _split(cells, np.asarray(indicator.flags))
    return cells


def with_redundant(chosen: Sequence[Predictor], predictors: Sequence[Predictor]) -> list[Predictor]:
    """Add the indicators that follow from the chosen ones, and put them all in the table's order.

    Five of six one-hot columns are enough to tell the class, but the sixth leaks as much as any of them.
    """
    cells = cells_of(chosen)
    return [predictor for predictor in predictors if predictor in chosen or _follows_from(predictor.flags, cells)]


def _follows_from(flags: Bools | None, cells: Ints) -> bool:
    if flags is None:
        return False
    return errors_removed(cells, flags.astype(int), is_category=True) >= REDUNDANT


def _split(cells: Ints, flags: Array) -> Ints:
    """Split each cell in two by a flag, and number the cells afresh."""
    halves = 2 * cells + flags
    _, renumbered = np.unique(halves, return_inverse=True)
    return renumbered


def _shares_explained(flags: Floats, cells: Ints, signals: Floats) -> Floats:
    """For each column of flags, the share of the variance within the cells that splitting them by it would explain."""
    rows = np.arange(len(cells))
    membership = coo_array((np.ones(len(cells)), (cells, rows))).tocsr()
    cell_sizes = np.bincount(cells)[:, None]
    cell_means = membership @ signals / cell_sizes
    residuals = signals - cell_means[cells]

    variance_left = np.sum(residuals**2)
    explained = np.zeros(flags.shape[1])
    if variance_left < 1e-9:
        return explained

    is_unexplained = residuals.any(axis=1)
    for cell in np.unique(cells[is_unexplained]):
        inside = cells == cell
        cell_flags = flags[inside]
        size = inside.sum()
        flagged = cell_flags.sum(axis=0)
        # A cell's residuals sum to zero, so the sum on one side of a split gives that on the other.
        flagged_sums = residuals[inside].T @ cell_flags
        balance = np.maximum(flagged * (size - flagged), 1) / size
        explained += np.sum(flagged_sums**2, axis=0) / balance
    return np.asarray(explained / variance_left)
