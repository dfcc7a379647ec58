"""Turns database rows into replies."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.datasets.tables import DatasetRow
from foldwise.infra.database import now
from foldwise.web.addresses import report_path
from foldwise.work.tables import ComparisonRow, EvaluationRow, FoldRow, ModelRow, ScoreRow, from_columns
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.evaluations import OPEN, BriefEvaluation, Evaluation, Fold, PlanSummary, Progress
from foldwise_client.schemas.results import ModelResult, Result, Score


def evaluation_view(db: Session, row: EvaluationRow, url: str) -> Evaluation:
    """`url` is the service's public address."""
    external = row.status in OPEN and any(model["external"] for model in row.request["models"])
    return Evaluation.model_validate(
        _shared_fields(db, row, url, Evaluation.model_fields)
        | {
            "plan": {name: row.plan[name] for name in PlanSummary.model_fields},
            "awaiting": [model.name for model in row.models if model.status == "awaiting"] if external else [],
            "result": row.result and _result(db, row),
        }
    )


def brief_view(db: Session, row: EvaluationRow, url: str) -> BriefEvaluation:
    result = row.result or {}
    return BriefEvaluation(
        **_shared_fields(db, row, url, BriefEvaluation.model_fields),
        target=row.request["target"],
        model_count=len(row.request["models"]),
        summary=result.get("summary"),
        gate_passed=(result.get("gate") or {}).get("passed"),
        warning_count=sum(one["severity"] == "warning" for one in result.get("findings", [])),
    )


def _shared_fields(db: Session, row: EvaluationRow, url: str, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names if name in row.__table__.columns} | {
        "progress": progress_view(db, row),
        "dataset_name": db.scalar(select(DatasetRow.name).filter_by(id=row.dataset_id)),
        "links": {"report": url + report_path(row.id)},
    }


def progress_view(db: Session, row: EvaluationRow) -> Progress:
    seconds_left, fitted = None, row.fits_done - row.fits_reused
    if row.status == "running" and row.started_at and fitted:
        seconds_left = round((now(db) - row.started_at).total_seconds() * (row.fits_total - row.fits_done) / fitted, 1)
    return Progress(
        fits_total=row.fits_total,
        fits_done=row.fits_done,
        fits_reused=row.fits_reused,
        fits_run=row.fits_run,
        seconds_left=seconds_left,
    )


def comparison_view(row: ComparisonRow) -> Comparison:
    return Comparison.model_validate(from_columns(row, Comparison.model_fields))


def score_view(row: ScoreRow) -> Score:
    return Score.model_validate(from_columns(row, Score.model_fields))


def fold_view(row: FoldRow, model: str) -> Fold:
    fields = {name: getattr(row, name) for name in Fold.model_fields if name != "model"}
    return Fold.model_validate(fields | {"model": model, "reasons": row.reasons or {}})


def _result(db: Session, row: EvaluationRow) -> Result:
    scores = {(one.position, one.metric): one for one in db.scalars(select(ScoreRow).filter_by(evaluation_id=row.id))}

    def model_view(model: ModelRow) -> ModelResult:
        own = {name: score_view(one) for name in row.request["metrics"] if (one := scores.get((model.position, name)))}
        return ModelResult.model_validate(from_columns(model, ModelResult.model_fields) | {"scores": own})

    compared = select(ComparisonRow).where(
        ComparisonRow.a_evaluation_id == row.id, ComparisonRow.in_result.is_not(None)
    )
    comparisons = map(comparison_view, db.scalars(compared.order_by(ComparisonRow.in_result)))
    return Result(**(row.result or {}), models=list(map(model_view, row.models)), comparisons=list(comparisons))
