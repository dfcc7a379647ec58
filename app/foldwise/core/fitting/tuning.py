"""Chooses a candidate on inner folds of the training rows."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fold import Fold
from foldwise.core.fitting.grids import fit_candidates
from foldwise.core.fitting.shortcuts.ridge_folds import across_folds
from foldwise.core.scoring.batch import Batch, Outputs
from foldwise.core.scoring.metrics import Metric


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
