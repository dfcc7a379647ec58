"""Chooses a candidate on inner folds of the training rows."""

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.engine.grids import fit_candidates
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Batch, Outputs, TrainingRows
from foldwise.core.scoring.metrics import Metric
from foldwise.core.shortcuts.ridge_folds import across_folds
from foldwise.core.splitting.inner import InnerFolds


def choose(split: Split, candidates: list[ModelSpec], folds: InnerFolds, metric: Metric) -> tuple[int, float]:
    """The candidate with the best mean, the first among equals, and that mean."""
    scores = inner_scores(split, candidates, folds, metric)
    # An inner fold that is undefined for every candidate, as AUC is on one class, tells none apart.
    scores = scores[:, ~np.isnan(scores).all(axis=0)]
    if not scores.size or np.isnan(means := scores.mean(axis=1)).all():
        raise ValueError(f"{metric.name} is undefined on the inner folds, so no candidate can be chosen.")
    best = int(np.nanargmax(metric.sign * means))
    return best, float(means[best])


def inner_scores(split: Split, candidates: list[ModelSpec], folds: InnerFolds, metric: Metric) -> Floats:
    """The score of each candidate (rows) on each inner fold (columns)."""
    plan, targets = split.inner_plan(folds), split.context.targets
    if (predictions := across_folds(split.context, candidates, plan, 0, plan.size, split.train)) is not None:
        rows, fold = plan.tested()
        batches = (Batch.of(targets, split.train[rows], Outputs(one), fold, plan.size) for one in predictions)
        return np.array([metric.score(batch) for batch in batches])

    columns = []
    for index in range(plan.size):
        inner = split.inner(folds, index)
        whole = np.zeros(len(inner.test), dtype=np.int64)
        trained = TrainingRows(targets, whole, [inner.train].__getitem__)
        batches = (Batch.of(targets, inner.test, one, whole, 1, trained) for one in fit_candidates(inner, candidates))
        columns.append([metric.score(batch)[0] for batch in batches])
    return np.ascontiguousarray(np.array(columns).T)
