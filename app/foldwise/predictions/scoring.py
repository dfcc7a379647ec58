"""Scores a range of fits, and gives what is stored of them: arrays for the blob store, and a row per fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import to_json

from foldwise.core.data.arrays import Array
from foldwise.core.experiment.experiment import Balance, Experiment
from foldwise.core.fitting.fits import Fits
from foldwise.core.models.candidates import search_points
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.work.records import FoldRecord
from foldwise_client.schemas.common import Reason


@dataclass(frozen=True)
class Scored:
    arrays: dict[str, Array]
    folds: list[FoldRecord]


def score_fits(
    experiment: Experiment, splits: range, fits: Mapping[int, Fits], *, rows: bool = True, outputs: bool = True
) -> Scored:
    """Scores each model's fits, by its position. Only the main variant has `rows` in the folds table."""
    metrics = [METRICS[name] for name in experiment.request.metrics]
    tested, split = experiment.plan.tested(splits.start, splits.stop)
    balance = experiment.balance(splits.start, splits.stop) if rows else []
    scored = Scored({}, [])
    for position, own in fits.items():
        batch = PredictedRows.of(
            experiment.targets,
            tested,
            own.outputs,
            part=split,
            parts=len(splits),
            training=experiment.training_rows(split + splits.start),
        )
        scores = np.column_stack([metric.score(batch) for metric in metrics])
        scored.arrays.update({f"{position}.scores": scores} | (own.to_arrays(position) if outputs else {}))
        if not rows:
            continue
        model = experiment.request.models[position]
        points = search_points(model, experiment.request.cv.seed) if model.tune else [None]
        reasons: list[dict[str, Any]] = [{} for _ in splits]
        for metric, column in zip(metrics, scores.T, strict=True):
            for index, reason in metric.explain(batch, column).items():
                reasons[index][metric.name] = reason.model_dump()
        values = np.where(np.isnan(scores), None, scores).tolist()  # type: ignore[call-overload]
        records = own.records[["choice", "seconds", "reused", "threshold"]].tolist()
        for sizes, row, why, (choice, seconds, reused, threshold) in zip(
            balance, values, reasons, records, strict=True
        ):
            found = dict(zip(experiment.request.metrics, row, strict=True))
            fold = _fold(position, sizes, found, why, points[choice], None if model.external else seconds, reused)
            scored.folds.append(fold if model.threshold is None else fold._replace(threshold=threshold))
    return scored


def failed_fold(experiment: Experiment, position: int, split: int, reason: Reason) -> FoldRecord:
    (sizes,), metrics = experiment.balance(split, split + 1), experiment.request.metrics
    reasons = dict.fromkeys(metrics, reason.model_dump())
    return _fold(position, sizes, dict.fromkeys(metrics), reasons, None, None, False)._replace(status="failed")


def _fold(
    position: int, sizes: Balance, scores: object, reasons: object, params: object, seconds: float | None, reused: bool
) -> FoldRecord:
    repeat, fold, train_size, test_size, shares, name = sizes
    why, shared, chosen = (None if one is None else to_json(one).decode() for one in (reasons or None, shares, params))
    plain = (position, repeat, fold, "succeeded", train_size, test_size, seconds, reused)
    return FoldRecord(*plain, to_json(scores).decode(), why, shared, chosen, name)
