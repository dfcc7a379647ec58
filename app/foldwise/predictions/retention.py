"""Deletes the predictions and fitted models of evaluations that ended long ago. Their scores and verdicts stay."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FittedModelUnit
from foldwise.infra import usage
from foldwise.infra.database import now
from foldwise.infra.garbage import discard
from foldwise.infra.services import Services
from foldwise.work.files import fitted_model_key, folder_key, key_of_test_table, prediction_sample_key
from foldwise.work.queries import fits_files_of
from foldwise.work.tables import EvaluationRow, UnitRow

EVALUATIONS_AT_ONCE = 20


def delete_old_predictions(services: Services) -> None:
    """Delete the predictions of a few evaluations that are past the retention period. The sweeper calls it often."""
    days = services.settings.retention_days
    if days is None:
        return

    with services.database.write() as db:
        is_old = EvaluationRow.finished_at < now(db) - timedelta(days=days)
        has_predictions = EvaluationRow.predictions_deleted_at.is_(None)
        query = select(EvaluationRow).where(is_old, has_predictions).limit(EVALUATIONS_AT_ONCE)
        evaluations = db.scalars(query.with_for_update(skip_locked=True)).all()
        for evaluation in evaluations:
            _delete_predictions(services, db, evaluation)

    # The files go only when that transaction has been committed, so what is left is measured in a second one.
    with services.database.write() as db:
        for evaluation in evaluations:
            usage.measure_later(db, folder_key(evaluation.id))


def _delete_predictions(services: Services, db: Session, evaluation: EvaluationRow) -> None:
    for file in fits_files_of(db, evaluation.id):
        discard(services, db, file.key)
        if isinstance(file.unit, FittedModelUnit):
            discard(services, db, fitted_model_key(file.key))
    discard(services, db, prediction_sample_key(evaluation.id))
    discard(services, db, key_of_test_table(evaluation.id))

    db.execute(delete(UnitRow).filter_by(evaluation_id=evaluation.id))
    evaluation.predictions_deleted_at = now(db)
