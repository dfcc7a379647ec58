"""Finds what an evaluation has stored."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FitsFile
from foldwise.datasets.tables import DatasetRow
from foldwise.work.records import StoredEvaluation
from foldwise.work.tables import EvaluationRow, FoldRow, ModelRow, UnitRow
from foldwise.work.unit_rows import unit_of
from foldwise_client.errors import Conflict, unknown


def stored_evaluation(db: Session, row: EvaluationRow) -> StoredEvaluation:
    dataset = db.get_one(DatasetRow, row.dataset_id)
    profile = {name: getattr(dataset, name) for name in ("columns", "findings", "table_key", "content")}
    own = {"id": row.id, "request": row.request, "plan_key": row.plan_key, "inferred": row.plan.get("inferred", [])}
    dropped = {model.position: model.dropped_after for model in row.models if model.dropped_after}
    return StoredEvaluation.model_validate(
        own | profile | {"dropped": dropped, "predictions_deleted": bool(row.predictions_deleted_at)}
    )


def fits_files_of(db: Session, evaluation_id: str, *conditions: Any) -> list[FitsFile]:
    stored = select(UnitRow).where(UnitRow.evaluation_id == evaluation_id, UnitRow.key.is_not(None), *conditions)
    rows = db.scalars(stored.order_by(UnitRow.start))
    return [FitsFile(unit=unit_of(row), key=str(row.key), positions=row.positions or []) for row in rows]


def fold_scores(db: Session, models: Collection[tuple[str, int]], metric: str) -> dict[tuple[str, int], list[float]]:
    """Fold scores in order, by evaluation id and position. A model that lacks one on some fold is left out."""
    folds = (
        select(FoldRow.evaluation_id, FoldRow.position, FoldRow.scores)
        .join(ModelRow)
        .where(FoldRow.evaluation_id.in_({one for one, _ in models}), ModelRow.dropped_after.is_(None))
    )
    found: dict[tuple[str, int], list[Any]] = {one: [] for one in models}
    for evaluation_id, position, scores in db.execute(folds.order_by(FoldRow.repeat, FoldRow.fold)) if models else []:
        found.get((evaluation_id, position), []).append(scores.get(metric))
    return {one: scores for one, scores in found.items() if scores and None not in scores}


def model_named(models: Sequence[ModelRow], name: str, *, field: str) -> ModelRow:
    if model := next((model for model in models if model.name == name), None):
        return model
    raise unknown("model", name, [model.name for model in models], field=field)


def require_succeeded(row: EvaluationRow) -> None:
    if row.status != "succeeded":
        message = f"The status of {row.id} is {row.status}."
        raise Conflict("evaluation_not_succeeded", message, remedy="Use an evaluation that has succeeded.")
