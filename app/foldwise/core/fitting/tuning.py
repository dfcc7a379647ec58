"""Chooses a candidate on inner folds of the training rows."""

import json
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fit import fit_and_predict
from foldwise.core.fitting.fold import Fold
from foldwise.core.fitting.shortcuts.boosting_rounds import boosting_rounds
from foldwise.core.fitting.shortcuts.forest_sizes import forest_sizes
from foldwise.core.fitting.shortcuts.neighbour_counts import neighbour_counts
from foldwise.core.fitting.shortcuts.ridge import alpha_grid
from foldwise.core.fitting.shortcuts.ridge_folds import across_folds
from foldwise.core.scoring.batch import Batch, Outputs
from foldwise.core.scoring.metrics import Metric

Shortcut = Callable[[Fold, list[Candidate]], list[Outputs | None]]

# For each family: the parameter along which one fit serves many candidates.
GRID_SHORTCUTS: dict[str, tuple[str, Shortcut]] = {
    "linear": ("alpha", alpha_grid),
    "forest": ("n_estimators", forest_sizes),
    "boosting": ("n_estimators", boosting_rounds),
    "histogram_boosting": ("max_iter", boosting_rounds),
    "lightgbm": ("n_estimators", boosting_rounds),
    "xgboost": ("n_estimators", boosting_rounds),
    "neighbours": ("n_neighbors", neighbour_counts),
}


def choose(fold: Fold, candidates: list[Candidate], folds: int, metric: Metric) -> tuple[int, float]:
    """The candidate with the best mean, the first among equals, and that mean."""
    scores = inner_scores(fold, candidates, folds, metric)
    # An inner fold that is undefined for every candidate, as AUC is on one class, tells none apart.
    scores = scores[:, ~np.isnan(scores).all(axis=0)]
    if not scores.size or np.isnan(means := scores.mean(axis=1)).all():
        raise ValueError(f"{metric.name} is undefined on the inner folds, so no candidate can be chosen.")
    best = int(np.nanargmax(metric.sign * means))
    return best, float(means[best])


def inner_scores(fold: Fold, candidates: list[Candidate], folds: int, metric: Metric) -> Floats:
    """Candidates by inner folds."""
    plan, sample = fold.inner_plan(folds), fold.problem.sample
    if (predictions := across_folds(fold.problem, candidates, plan, 0, plan.size, fold.train)) is not None:
        rows, split = plan.tested()
        batches = (Batch.of(sample, fold.train[rows], Outputs(one), split, plan.size) for one in predictions)
        return np.array([metric.score(batch) for batch in batches])

    columns = []
    for index in range(plan.size):
        inner = fold.inner(folds, index)
        whole = np.zeros(len(inner.test), dtype=np.int64)
        batches = (Batch.of(sample, inner.test, one, whole, 1) for one in fit_candidates(inner, candidates))
        columns.append([metric.score(batch)[0] for batch in batches])
    return np.ascontiguousarray(np.array(columns).T)


def fit_candidates(fold: Fold, candidates: list[Candidate]) -> list[Outputs]:
    found: dict[int, Outputs | None] = {}
    parameter, shortcut = GRID_SHORTCUTS.get(candidates[0].estimator.family, ("", None))
    one_class = fold.problem.sample.classes and len(fold.present) == 1
    if shortcut and fold.problem.shortcuts and parameter in candidates[0].params and not one_class:
        alike = defaultdict(list)
        for position, candidate in enumerate(candidates):
            alike[candidate.recipe, json.dumps({**candidate.params, parameter: None})].append(position)
        for positions in alike.values():
            if len(positions) > 1:
                found |= zip(positions, shortcut(fold, [candidates[one] for one in positions]), strict=True)
    return [found.get(position) or fit_and_predict(fold, candidate) for position, candidate in enumerate(candidates)]
