"""Chooses a candidate and a threshold on inner folds of the training rows, and then fits."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.engine.grids import fit_candidates
from foldwise.core.engine.thresholds import at_threshold, best_threshold
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Batch, Outputs, TrainingRows
from foldwise.core.scoring.metrics import Metric
from foldwise.core.shortcuts.ridge_folds import across_folds
from foldwise.core.splitting.inner import InnerFolds


@dataclass(frozen=True)
class ModelToFit:
    candidates: list[ModelSpec]
    inner_folds: InnerFolds | None = None
    """None for a model that chooses nothing."""
    known: Mapping[int, Fits] = field(default_factory=dict)
    """Stored fits to use in place of new ones, by their first split."""
    metric: Metric | None = None
    """What a search chooses by. None where there is no search."""
    threshold: float | Metric | None = None
    """A fixed one, or what to choose it by."""


@dataclass(frozen=True)
class Decision:
    choice: int = 0
    inner_score: float = np.nan
    threshold: float | None = None


def decide(split: Split, model: ModelToFit) -> Decision:
    """The candidate with the best mean, the first among equals. Each is judged at its own threshold."""
    fixed = None if isinstance(model.threshold, Metric) else model.threshold
    if (folds := model.inner_folds) is None:
        return Decision(threshold=fixed)
    thresholds = [fixed] * len(model.candidates)
    if isinstance(model.threshold, Metric):
        batches = _out_of_fold(split, model.candidates, folds)
        thresholds = [best_threshold(batch, model.threshold) for batch in batches]
        if model.metric is None:
            return Decision(threshold=thresholds[0])
        labelled = (
            one.with_outputs(at_threshold(one.outputs, cut, one.positive))
            for one, cut in zip(batches, thresholds, strict=True)
        )
        scores = np.array([model.metric.score(batch) for batch in labelled])
    else:
        assert model.metric is not None
        scores = inner_scores(split, model.candidates, folds, model.metric, fixed)
    # An inner fold that is undefined for every candidate, as AUC is on one class, tells none apart.
    scores = scores[:, ~np.isnan(scores).all(axis=0)]
    if not scores.size or np.isnan(means := scores.mean(axis=1)).all():
        raise ValueError(f"{model.metric.name} is undefined on the inner folds, so no candidate can be chosen.")
    best = int(np.nanargmax(model.metric.sign * means))
    return Decision(best, float(means[best]), thresholds[best])


def predict(split: Split, spec: ModelSpec, threshold: float | None) -> Outputs:
    (outputs,) = fit_candidates(split, [spec])
    if not all(np.isfinite(array).all() for array in outputs.arrays().values()):
        raise ValueError("The model's predictions hold NaN or infinity.")
    return at_threshold(outputs, threshold, split.context.targets.positive)


def inner_scores(
    split: Split, candidates: list[ModelSpec], folds: InnerFolds, metric: Metric, threshold: float | None = None
) -> Floats:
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
        outputs = (at_threshold(one, threshold, targets.positive) for one in fit_candidates(inner, candidates))
        columns.append([metric.score(Batch.of(targets, inner.test, one, whole, 1, trained))[0] for one in outputs])
    return np.ascontiguousarray(np.array(columns).T)


def _out_of_fold(split: Split, candidates: list[ModelSpec], folds: InnerFolds) -> list[Batch]:
    plan = split.inner_plan(folds)
    rows, fold = plan.tested()
    by_fold = [fit_candidates(split.inner(folds, index), candidates) for index in range(plan.size)]
    joined = map(Outputs.join, zip(*by_fold, strict=True))
    return [Batch.of(split.context.targets, split.train[rows], one, fold, plan.size) for one in joined]
