"""Deletes the predictions of evaluations that ended long ago. Their folds, scores and verdicts stay."""

from datetime import timedelta

from sqlalchemy import delete, select

from foldwise.infra import usage
from foldwise.infra.database import now
from foldwise.infra.garbage import discard
from foldwise.infra.services import Services
from foldwise.work.files import folder_key, key_of_test_table, prediction_sample_key
from foldwise.work.queries import fits_files_of
from foldwise.work.tables import EvaluationRow, UnitRow

AT_ONCE = 20


def delete_old_predictions(services: Services) -> None:
    if (days := services.settings.retention_days) is None:
        return
    with services.database.write() as db:
        ended = EvaluationRow.finished_at < now(db) - timedelta(days=days)
        old = select(EvaluationRow).where(ended, EvaluationRow.predictions_deleted_at.is_(None)).limit(AT_ONCE)
        rows = db.scalars(old.with_for_update(skip_locked=True)).all()
        for row in rows:
            fits = [file.key for file in fits_files_of(db, row.id)]
            for key in (*fits, prediction_sample_key(row.id), key_of_test_table(row.id)):
                discard(services, db, key)
            db.execute(delete(UnitRow).filter_by(evaluation_id=row.id))
            row.predictions_deleted_at = now(db)
    # Only now are the files gone.
    with services.database.write() as db:
        for row in rows:
            usage.measure_later(db, folder_key(row.id))
