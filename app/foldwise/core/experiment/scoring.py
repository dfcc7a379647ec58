"""Scores fits. It gives what is stored of them: arrays, and a record for each fold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.experiment.experiment import Balance, Experiment
from foldwise.core.fitting.fits import Fits
from foldwise.core.models.candidates import search_points
from foldwise.core.models.sources import source_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.schemas.common import Reason


class FoldResult(NamedTuple):
    """How one model did on one split of the main plan."""

    position: int
    balance: Balance
    status: Literal["succeeded", "failed"]
    scores: dict[str, float | None]
    reasons: dict[str, Reason]
    """Why a metric has no score."""
    best_params: dict[str, Any] | None = None
    threshold: float | None = None
    fit_seconds: float | None = None
    reused: bool = False


@dataclass(frozen=True)
class ScoredFits:
    arrays: dict[str, Array] = field(default_factory=dict)
    folds: list[FoldResult] = field(default_factory=list)


def score_fits(
    experiment: Experiment,
    splits: range,
    fits_by_position: Mapping[int, Fits],
    *,
    list_folds: bool = True,
    keep_predictions: bool = True,
) -> ScoredFits:
    """Score each model's fits on a range of splits, on every metric of the request."""
    metrics = [METRICS[name] for name in experiment.request.metrics]
    rows, split_of_row = experiment.plan.tested(splits.start, splits.stop)
    balances = experiment.balance(splits.start, splits.stop) if list_folds else []

    scored = ScoredFits()
    for position, fits in fits_by_position.items():
        training_rows = experiment.training_rows(split_of_row + splits.start)
        predicted = PredictedRows.of(
            experiment.targets, rows, fits.outputs, part=split_of_row, parts=len(splits), training=training_rows
        )
        scores = np.column_stack([metric.score(predicted) for metric in metrics])

        scored.arrays[f"{position}.scores"] = scores
        if keep_predictions:
            scored.arrays.update(fits.to_arrays(position))
        if list_folds:
            reasons = _reasons_by_split(experiment, predicted, scores)
            scored.folds.extend(_fold_results(experiment, position, fits, balances, scores, reasons))
    return scored


def score_supplied(experiment: Experiment, position: int, outputs: Outputs) -> ScoredFits:
    """Score predictions that were not fitted here. They cover every split, in the order of `Plan.tested`."""
    plan = experiment.plan
    fits = Fits.untuned(outputs, plan.test_sizes, seconds=0)
    return score_fits(experiment, range(plan.size), {position: fits})


def failed_fold(experiment: Experiment, position: int, split: int, reason: Reason) -> FoldResult:
    """Make the record of the split on which a model failed."""
    metrics = experiment.request.metrics
    (balance,) = experiment.balance(split, split + 1)
    return FoldResult(
        position, balance, "failed", scores=dict.fromkeys(metrics), reasons=dict.fromkeys(metrics, reason)
    )


def _reasons_by_split(experiment: Experiment, predicted: PredictedRows, scores: Floats) -> list[dict[str, Reason]]:
    """Explain each undefined score: by split, and then by metric."""
    reasons: list[dict[str, Reason]] = [{} for _ in scores]
    for name, metric_scores in zip(experiment.request.metrics, scores.T, strict=True):
        for split, reason in METRICS[name].explain(predicted, metric_scores).items():
            reasons[split][name] = reason
    return reasons


def _fold_results(
    experiment: Experiment,
    position: int,
    fits: Fits,
    balances: list[Balance],
    scores: Floats,
    reasons: list[dict[str, Reason]],
) -> list[FoldResult]:
    request = experiment.request
    model = request.models[position]
    candidates = search_points(model, request.cv.seed) if model.tune else None
    is_timed = source_of(model).can_fit

    # Whole arrays are converted at once, since leave-one-out makes thousands of folds.
    nullable_scores = scores.astype(object)
    nullable_scores[np.isnan(scores)] = None
    score_rows = nullable_scores.tolist()
    records = fits.records[["choice", "seconds", "reused", "threshold"]].tolist()

    folds = []
    for split, (choice, seconds, reused, threshold) in enumerate(records):
        fold = FoldResult(
            position=position,
            balance=balances[split],
            status="succeeded",
            scores=dict(zip(request.metrics, score_rows[split], strict=True)),
            reasons=reasons[split],
            best_params=None if candidates is None else candidates[choice],
            threshold=None if model.threshold is None or model.decides_by_cost else threshold,
            fit_seconds=seconds if is_timed else None,
            reused=reused,
        )
        folds.append(fold)
    return folds
