"""Finds what an evaluation has stored."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.datasets.tables import DatasetRow
from foldwise.errors import Conflict, unknown
from foldwise.evaluations.job import Job, Piece
from foldwise.evaluations.tables import EvaluationRow, FoldRow, ModelRow, UnitRow


def job_of(db: Session, row: EvaluationRow) -> Job:
    profile = select(DatasetRow.columns, DatasetRow.findings, DatasetRow.content).filter_by(id=row.dataset_id)
    return Job(
        evaluation_id=row.id,
        request=row.request,
        plan_key=row.plan_key,
        inferred=row.plan.get("inferred", []),
        **db.execute(profile).mappings().one(),
    )


def pieces_of(db: Session, evaluation_id: str, *conditions: Any) -> list[Piece]:
    columns = [getattr(UnitRow, name) for name in Piece.model_fields]
    stored = select(*columns).where(UnitRow.evaluation_id == evaluation_id, UnitRow.key.is_not(None), *conditions)
    return [Piece(**row) for row in db.execute(stored).mappings()]


def fold_scores(db: Session, models: Collection[tuple[str, int]], metric: str) -> dict[tuple[str, int], list[float]]:
    """In split order, by evaluation id and position. A model that lacks a score on some fold is left out."""
    folds = select(FoldRow.evaluation_id, FoldRow.position, FoldRow.scores).where(
        FoldRow.evaluation_id.in_({one for one, _ in models})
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
