"""Finds what an evaluation has stored."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FitsFile
from foldwise.datasets.tables import DatasetRow
from foldwise.work.records import StoredEvaluation
from foldwise.work.tables import EvaluationRow, FoldRow, ModelRow, UnitRow
from foldwise.work.unit_rows import unit_of
from foldwise_client.errors import Conflict, unknown


def stored_evaluation(db: Session, row: EvaluationRow) -> StoredEvaluation:
    """Gather what is needed to open the evaluation's table and plan without the database."""
    dataset = db.get_one(DatasetRow, row.dataset_id)
    fields = {
        "id": row.id,
        "request": row.request,
        "inferred": row.plan.get("inferred", []),
        "plan_key": row.plan_key,
        "dropped": {model.position: model.dropped_after for model in row.models if model.dropped_after},
        "predictions_deleted": row.predictions_deleted_at is not None,
        "columns": dataset.columns,
        "findings": dataset.findings,
        "read_as": dataset.read_as,
        "table_key": dataset.table_key,
        "content": dataset.content,
    }
    return StoredEvaluation.model_validate(fields)


def fits_files_of(db: Session, evaluation_id: str, *conditions: ColumnElement[bool]) -> list[FitsFile]:
    """List the files of the evaluation's finished units that meet the conditions, in the order of their splits."""
    has_file = UnitRow.key.is_not(None)
    finished = select(UnitRow).where(UnitRow.evaluation_id == evaluation_id, has_file, *conditions)
    rows = db.scalars(finished.order_by(UnitRow.start))
    return [_file_of(row) for row in rows]


def _file_of(row: UnitRow) -> FitsFile:
    return FitsFile(unit=unit_of(row), key=str(row.key), positions=row.positions or [])


def fold_scores(db: Session, models: Collection[tuple[str, int]], metric: str) -> dict[tuple[str, int], list[float]]:
    """Load the fold scores of some models, each named by its evaluation's id and its position.

    A model that lacks a score on some fold is left out.
    """
    if not models:
        return {}
    evaluation_ids = {evaluation_id for evaluation_id, _ in models}
    folds = (
        select(FoldRow.evaluation_id, FoldRow.position, FoldRow.scores)
        .join(ModelRow)
        .where(FoldRow.evaluation_id.in_(evaluation_ids), ModelRow.dropped_after.is_(None))
        .order_by(FoldRow.repeat, FoldRow.fold)
    )

    scores_of_model: dict[tuple[str, int], list[float]] = {model: [] for model in models}
    for evaluation_id, position, scores in db.execute(folds):
        model = (evaluation_id, position)
        if model not in scores_of_model:
            continue
        if scores.get(metric) is None:
            del scores_of_model[model]
        else:
            scores_of_model[model].append(scores[metric])
    return {model: scores for model, scores in scores_of_model.items() if scores}


def model_named(models: Sequence[ModelRow], name: str, *, field: str) -> ModelRow:
    """Find a model by its name, or refuse the name."""
    for model in models:
        if model.name == name:
            return model
    raise unknown("model", name, [model.name for model in models], field=field)


def require_succeeded(row: EvaluationRow) -> None:
    if row.status != "succeeded":
        message = f"The status of {row.id} is {row.status}."
        raise Conflict("evaluation_not_succeeded", message, remedy="Use an evaluation that has succeeded.")
