"""Proposes columns that may leak: singles, pairs and triples whose coarse grid explains much of the target."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.results.findings.leaks.predictors import Predictor, binned
from foldwise.core.results.findings.leaks.target import SampledTarget

MOST_SCREENED = 40
WORTH_CHECKING = 0.45
SINGLES_PROPOSED = 2
PAIRS_PROPOSED = 3
TRIPLES_PROPOSED = 2


class Grid(NamedTuple):
    explained: float
    """The share of the target's variance that lies between its cells."""
    members: tuple[int, ...]
    """The positions of its predictors."""


def proposals_by_grid(predictors: Sequence[Predictor], target: SampledTarget) -> Iterator[list[Predictor]]:
    """Yield the sets of predictors whose grid explains enough to be worth a closer look."""
    for grid in _best_grids(predictors, target):
        if grid.explained > WORTH_CHECKING:
            yield [predictors[member] for member in grid.members]


def _best_grids(predictors: Sequence[Predictor], target: SampledTarget) -> Iterator[Grid]:
    """Yield the best singles, then the best pairs among good singles, then the best of those pairs with a third."""
    signals = target.signals()
    signals = signals - signals.mean(axis=0)

    # As many bins as leave about six rows in each cell of a pair's grid.
    cell_count = len(signals) / 6
    side = int(np.clip(np.sqrt(cell_count), 3, 12))
    bins = _bins(predictors, side)
    explained = _explained(bins, signals)
    best_first = np.argsort(-explained, kind="stable")
    screened = best_first[:MOST_SCREENED].tolist()
    for member in screened[:SINGLES_PROPOSED]:
        yield Grid(explained[member], (member,))

    pairs = _pairs(screened, bins, side, signals)[:PAIRS_PROPOSED]
    yield from pairs
    yield from _triples(pairs, screened, predictors, signals)[:TRIPLES_PROPOSED]


def _pairs(screened: list[int], bins: Ints, side: int, signals: Floats) -> list[Grid]:
    """Score every pair of the screened predictors. The best come first."""
    pairs = []
    for place, first in enumerate(screened[:-1]):
        partners = screened[place + 1 :]
        cells = bins[first] * side + bins[partners]
        for second, explained in zip(partners, _explained(cells, signals), strict=True):
            pairs.append(Grid(explained, (first, second)))
    return sorted(pairs, reverse=True)


def _triples(pairs: list[Grid], screened: list[int], predictors: Sequence[Predictor], signals: Floats) -> list[Grid]:
    """Score each pair with every other screened predictor. The best come first."""
    # As many bins as leave about five rows in each cell of a triple's grid.
    cell_count = len(signals) / 5
    side = int(np.clip(np.cbrt(cell_count), 2, 6))
    bins = _bins([predictors[member] for member in screened], side)
    bins_of = dict(zip(screened, bins, strict=True))

    by_members = {}
    for pair in pairs:
        first, second = pair.members
        pair_cells = bins_of[first] * side + bins_of[second]
        cells = pair_cells * side + bins
        for third, explained in zip(screened, _explained(cells, signals), strict=True):
            if third not in pair.members:
                members = tuple(sorted([first, second, third]))
                by_members[members] = Grid(explained, members)
    return sorted(by_members.values(), key=lambda grid: -grid.explained)


def _bins(predictors: Sequence[Predictor], side: int) -> Ints:
    return np.array([binned(predictor.data, side, is_category=predictor.is_category) for predictor in predictors])


def _explained(cells: Ints, signals: Floats) -> Floats:
    """For each grid, the share of the centred signals' variance between its cells, less what chance would give.

    `cells` gives each row's cell, by grid and row.
    """
    grids, rows = cells.shape
    cells_per_grid = int(cells.max()) + 1
    # With the cells numbered through all the grids, one count serves them all.
    first_cells = cells_per_grid * np.arange(grids)
    numbered = np.ravel(cells + first_cells[:, None])
    sizes = np.bincount(numbered, minlength=cells_per_grid * grids)
    sizes = sizes.reshape(grids, cells_per_grid)

    squared_sums = np.zeros(sizes.shape)
    for signal in signals.T:
        sums = np.bincount(numbered, np.tile(signal, grids), minlength=sizes.size)
        squared_sums += sums.reshape(sizes.shape) ** 2

    between_cells = np.sum(squared_sums / np.maximum(sizes, 1), axis=1)
    total = np.sum(signals**2)
    unexplained = 1 - between_cells / total

    filled_cells = np.count_nonzero(sizes, axis=1)
    degrees_of_freedom = np.maximum(rows - filled_cells, 1)
    return np.asarray(1 - unexplained * rows / degrees_of_freedom)
