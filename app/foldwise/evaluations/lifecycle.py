"""An evaluation's changes of state. Each expects its row to be locked, and commits with its event."""

import logging
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.errors import Conflict
from foldwise.evaluations.job import folder_key
from foldwise.evaluations.tables import ComparisonRow, EvaluationRow, ScoreRow, UnitRow, spread
from foldwise.infra import tallies
from foldwise.infra.database import after_commit, new_id, now
from foldwise.infra.garbage import discard
from foldwise.infra.services import Services
from foldwise.schemas.common import Reason
from foldwise.schemas.comparisons import Comparison
from foldwise.schemas.evaluations import OPEN, Status
from foldwise.schemas.results import Result
from foldwise.webhooks.outbox import emit

logger = logging.getLogger(__name__)

UNFINISHED = UnitRow.state.in_(("queued", "running"))


def advance(services: Services, db: Session, row: EvaluationRow) -> bool:
    """Once no unit is left: waits for external predictions, or else queues the summary and returns true."""
    if db.scalar(select(UnitRow.id).where(UnitRow.evaluation_id == row.id, UNFINISHED).limit(1)):
        return False
    if not any(model.status == "awaiting" for model in row.models):
        row.status, row.expires_at = "running", None
        db.add(UnitRow(id=new_id("un"), evaluation_id=row.id, kind="summary", queued_at=now(db)))
        return True
    if row.status != "awaiting_predictions":
        row.expires_at = now(db) + timedelta(seconds=services.settings.max_awaiting_seconds)
        _become(services, db, row, "awaiting_predictions")
    return False


def finish(services: Services, db: Session, row: EvaluationRow, result: Result) -> None:
    for model, found in zip(row.models, result.models, strict=True):
        for name, value in spread(type(model), found.model_dump(mode="json", exclude={"scores"})).items():
            setattr(model, name, value)
        db.add_all(
            ScoreRow(
                evaluation_id=row.id,
                position=model.position,
                metric=metric,
                **spread(ScoreRow, score.model_dump(mode="json")),
            )
            for metric, score in found.scores.items()
        )
    db.add_all(comparison_row(row.project, one, row.id, row.id, place) for place, one in enumerate(result.comparisons))
    row.result = result.model_dump(mode="json", exclude={"models", "comparisons"})
    errors = [model.error for model in result.models if model.error]
    if len(errors) == len(result.models):
        end(services, db, row, "failed", Reason(code="all_models_failed", message=errors[0].message))
    else:
        end(services, db, row, "succeeded")


def comparison_row(project: str, found: Comparison, a_id: str, b_id: str, place: int | None = None) -> ComparisonRow:
    ids = {"id": new_id("cmp"), "a_evaluation_id": a_id, "b_evaluation_id": b_id}
    return ComparisonRow(project=project, in_result=place, **spread(ComparisonRow, found.model_dump(mode="json") | ids))


def end(services: Services, db: Session, row: EvaluationRow, status: Status, error: Reason | None = None) -> None:
    """Workers stop when they find their units gone."""
    db.execute(delete(UnitRow).where(UnitRow.evaluation_id == row.id, UNFINISHED))
    row.error, row.finished_at, row.expires_at = error.model_dump() if error else None, now(db), None
    tallies.count(db, "evaluations_finished", status)
    tallies.observe(db, "evaluation_seconds", [(row.finished_at - row.created_at).total_seconds()])
    _become(services, db, row, status)


def cancel(services: Services, db: Session, row: EvaluationRow) -> None:
    if row.status in OPEN:
        end(services, db, row, "canceled")
    elif row.status != "canceled":
        message = f"{row.id} has already {row.status}."
        raise Conflict("already_finished", message, remedy="Delete it if you do not want its result.")


def remove(services: Services, db: Session, row: EvaluationRow) -> None:
    """Others that reused its fits hold their own copies."""
    if row.status in OPEN:
        end(services, db, row, "canceled")
    db.flush()
    discard(services, db, folder_key(row.id))
    db.execute(delete(EvaluationRow).filter_by(id=row.id))


def expire_overdue(services: Services, db: Session) -> None:
    overdue = select(EvaluationRow).where(
        EvaluationRow.status == "awaiting_predictions", EvaluationRow.expires_at < now(db)
    )
    for row in db.scalars(overdue.limit(100).with_for_update(skip_locked=True)).all():
        missing = ", ".join(model.name for model in row.models if model.status == "awaiting")
        reason = Reason(code="predictions_expired", message=f"No predictions came for {missing} in time.")
        end(services, db, row, "failed", reason)


def _become(services: Services, db: Session, row: EvaluationRow, status: Status) -> None:
    row.status = status
    result = row.result or {}
    data = {
        "id": row.id,
        "status": status,
        "metadata": row.request["metadata"],
        "summary": result.get("summary") or (row.error or {}).get("message"),
        "gate": result.get("gate"),
    }
    emit(services, db, row.project, f"evaluation.{status}", data)
    services.notices.send(db, row.id)
    facts = {"evaluation_id": row.id, "status": status, "cause": (row.error or {}).get("code")}
    after_commit(db, lambda: logger.info("Evaluation changed state", extra=facts))
