"""Turns an evaluation's database rows into the API's replies. `url` is always the service's public address."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.core.models.sources import source_of_stored
from foldwise.datasets.tables import DatasetRow
from foldwise.infra.database import now
from foldwise.web.addresses import report_path
from foldwise.work.tables import ComparisonRow, EvaluationRow, FoldRow, ModelRow, ScoreRow, from_columns
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.evaluations import OPEN, BriefEvaluation, Evaluation, Fold, PlanSummary, Progress
from foldwise_client.schemas.results import ModelResult, Result, Score


def evaluation_view(db: Session, row: EvaluationRow, url: str) -> Evaluation:
    """Show an evaluation in full, with its result if it has one."""
    fields = _shared_fields(db, row, url, reply=Evaluation)
    # A plan that an earlier release stored lacks the later fields.
    fields["plan"] = {name: row.plan[name] for name in PlanSummary.model_fields if name in row.plan}
    fields["awaiting"] = _awaited_models(row)
    fields["result"] = _result_view(db, row) if row.headline else None
    return Evaluation.model_validate(fields)


def brief_view(db: Session, row: EvaluationRow, url: str) -> BriefEvaluation:
    """Show the few small fields that a list of evaluations needs."""
    headline = row.headline or {}
    return BriefEvaluation(
        **_shared_fields(db, row, url, reply=BriefEvaluation),
        target=row.request["target"],
        model_count=len(row.request["models"]),
        summary=headline.get("summary"),
        gate_passed=headline.get("gate_passed"),
        warning_count=headline.get("warning_count", 0),
    )


def _shared_fields(db: Session, row: EvaluationRow, url: str, *, reply: type[BaseModel]) -> dict[str, Any]:
    """Gather the reply's fields that are columns of the row, and the three more that both views have."""
    columns = row.__table__.columns
    fields = {name: getattr(row, name) for name in reply.model_fields if name in columns and name != "result"}
    fields["progress"] = progress_view(db, row)
    fields["dataset_name"] = db.scalar(select(DatasetRow.name).filter_by(id=row.dataset_id))
    fields["links"] = {"report": url + report_path(row.id)}
    return fields


def _awaited_models(row: EvaluationRow) -> list[str]:
    """Name the models whose predictions the caller has yet to upload."""
    if row.status not in OPEN:
        return []
    # The request is already loaded, so asking it first mostly saves the query for the models' rows.
    sources = [source_of_stored(model) for model in row.request["models"]]
    if not any(source.is_supplied for source in sources):
        return []
    return [model.name for model in row.models if model.status == "awaiting"]


def progress_view(db: Session, row: EvaluationRow) -> Progress:
    return Progress(
        fits_total=row.fits_total,
        fits_done=row.fits_done,
        fits_reused=row.fits_reused,
        fits_run=row.fits_run,
        seconds_left=_seconds_left(db, row),
    )


def _seconds_left(db: Session, row: EvaluationRow) -> float | None:
    """Estimate the time left from the pace so far. Reused fits take no time, so they do not count."""
    fits_made = row.fits_done - row.fits_reused
    if row.status != "running" or row.started_at is None or fits_made == 0:
        return None

    elapsed = now(db) - row.started_at
    fits_left = row.fits_total - row.fits_done
    return round(elapsed.total_seconds() * fits_left / fits_made, 1)


def comparison_view(row: ComparisonRow) -> Comparison:
    return Comparison.model_validate(from_columns(row, Comparison.model_fields))


def score_view(row: ScoreRow) -> Score:
    return Score.model_validate(from_columns(row, Score.model_fields))


def fold_view(row: FoldRow, model: str) -> Fold:
    """Show one model's fold. The row holds only the model's position, so `model` gives its name."""
    fields = {name: getattr(row, name) for name in Fold.model_fields if name != "model"}
    fields["model"] = model
    fields["reasons"] = row.reasons or {}
    return Fold.model_validate(fields)


def _result_view(db: Session, row: EvaluationRow) -> Result | None:
    """Put a result together again. Its models, scores and comparisons are stored in tables of their own."""
    stored_result = db.scalar(select(EvaluationRow.result).filter_by(id=row.id))
    if stored_result is None:
        # The evaluation has just been deleted.
        return None

    score_rows = db.scalars(select(ScoreRow).filter_by(evaluation_id=row.id))
    scores = {(score.position, score.metric): score for score in score_rows}
    models = [_model_view(model, row.request["metrics"], scores) for model in row.models]

    # A comparison that a caller asked for later has no place in the result.
    comparison_rows = db.scalars(
        select(ComparisonRow)
        .where(ComparisonRow.a_evaluation_id == row.id, ComparisonRow.in_result.is_not(None))
        .order_by(ComparisonRow.in_result)
    )
    comparisons = [comparison_view(comparison) for comparison in comparison_rows]
    return Result(**stored_result, models=models, comparisons=comparisons)


def _model_view(model: ModelRow, metrics: list[str], scores: dict[tuple[int, str], ScoreRow]) -> ModelResult:
    """Show one model's result. `scores` holds those of all the models, by position and metric."""
    model_scores = {}
    for metric in metrics:
        score = scores.get((model.position, metric))
        if score is not None:
            model_scores[metric] = score_view(score)

    fields = from_columns(model, ModelResult.model_fields)
    fields["scores"] = model_scores
    return ModelResult.model_validate(fields)
