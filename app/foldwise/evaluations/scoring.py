"""Scores a range of fits, and gives what is stored of them: arrays for the blob store, and a row per fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Array
from foldwise.core.fitting.candidates import search_points
from foldwise.core.fitting.fits import Fits
from foldwise.core.scoring.batch import Batch
from foldwise.core.scoring.metrics import METRICS
from foldwise.core.setup import Setup
from foldwise.evaluations.fold_rows import fold_row
from foldwise.schemas.common import Reason


@dataclass(frozen=True)
class Scored:
    arrays: dict[str, Array]
    folds: list[list[Any]]


def score_fits(
    setup: Setup, splits: range, fits: Mapping[int, Fits], *, rows: bool = True, outputs: bool = True
) -> Scored:
    """`fits` goes by model position. Extra rounds keep no fold rows, and permutations keep no outputs either."""
    metrics = [METRICS[name] for name in setup.request.metrics]
    tested, split = setup.plan.tested(splits.start, splits.stop)
    balance = setup.balance(splits.start, splits.stop) if rows else []
    scored = Scored({}, [])
    for position, own in fits.items():
        batch = Batch.of(setup.sample, tested, own.outputs, split, len(splits))
        scores = np.column_stack([metric.score(batch) for metric in metrics])
        scored.arrays.update({f"{position}.scores": scores} | (own.to_arrays(position) if outputs else {}))
        if not rows:
            continue
        model = setup.request.models[position]
        points = search_points(model, setup.request.cv.seed) if model.tune else [None]
        reasons: list[dict[str, Any]] = [{} for _ in splits]
        for metric, column in zip(metrics, scores.T, strict=True):
            for index, reason in metric.explain(batch, column).items():
                reasons[index][metric.name] = reason.model_dump()
        values = np.where(np.isnan(scores), None, scores).tolist()  # type: ignore[call-overload]
        records = own.records[["choice", "seconds", "reused"]].tolist()
        scored.folds.extend(
            fold_row(
                {
                    **sizes,
                    "position": position,
                    "status": "succeeded",
                    "scores": dict(zip(setup.request.metrics, row, strict=True)),
                    "reasons": why or None,
                    "best_params": points[choice],
                    "fit_seconds": None if model.external else seconds,
                    "reused": reused,
                }
            )
            for sizes, row, why, (choice, seconds, reused) in zip(balance, values, reasons, records, strict=True)
        )
    return scored


def failed_fold(setup: Setup, position: int, split: int, reason: Reason) -> list[Any]:
    return fold_row(
        setup.balance(split, split + 1)[0]
        | {
            "position": position,
            "status": "failed",
            "scores": dict.fromkeys(setup.request.metrics),
            "reasons": dict.fromkeys(setup.request.metrics, reason.model_dump()),
            "best_params": None,
            "fit_seconds": None,
            "reused": False,
        }
    )
