"""Fits candidates on one fold, by a shortcut wherever one fit can serve several of them."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fit import fit_and_predict
from foldwise.core.fitting.fold import Fold
from foldwise.core.fitting.shortcuts.boosting_rounds import boosting_rounds
from foldwise.core.fitting.shortcuts.forest_sizes import forest_sizes
from foldwise.core.fitting.shortcuts.neighbour_counts import neighbour_counts
from foldwise.core.fitting.shortcuts.ridge import alpha_grid
from foldwise.core.scoring.batch import Outputs


@dataclass(frozen=True)
class Shortcut:
    parameter: str
    """Its candidates differ in this alone."""
    run: Callable[[Fold, list[Candidate]], list[Outputs | None]]
    """None for each candidate that it steps aside for."""
    fewest: int = 2
    """How many candidates make it worth while."""


SHORTCUTS = {
    "linear": Shortcut("alpha", alpha_grid, fewest=1),
    "forest": Shortcut("n_estimators", forest_sizes, fewest=1),
    "histogram_boosting": Shortcut("max_iter", boosting_rounds),
    "neighbours": Shortcut("n_neighbors", neighbour_counts),
    **dict.fromkeys(("boosting", "lightgbm", "xgboost"), Shortcut("n_estimators", boosting_rounds)),
}


def fit_candidates(fold: Fold, candidates: list[Candidate]) -> list[Outputs]:
    found: dict[int, Outputs | None] = {}
    shortcut = SHORTCUTS.get(candidates[0].estimator.family)
    one_class = fold.problem.sample.classes and len(fold.present) == 1
    if shortcut and fold.problem.shortcuts and not one_class:
        alike = defaultdict(list)
        for position, candidate in enumerate(candidates):
            alike[candidate.recipe, json.dumps({**candidate.params, shortcut.parameter: None})].append(position)
        for positions in alike.values():
            if shortcut.fewest == 1 or (
                len(positions) >= shortcut.fewest and shortcut.parameter in candidates[0].params
            ):
                found |= zip(positions, shortcut.run(fold, [candidates[one] for one in positions]), strict=True)
    return [found.get(position) or fit_and_predict(fold, candidate) for position, candidate in enumerate(candidates)]
