"""Opens an evaluation's store from its row. It is apart from `store.py`, so a fit process loads no database code."""

from sqlalchemy.orm import Session

from foldwise.infra.blobs import Blobs
from foldwise.predictions.store import EvaluationStore
from foldwise.work.queries import fits_files_of, stored_evaluation
from foldwise.work.tables import EvaluationRow


def store_of(db: Session, blobs: Blobs, row: EvaluationRow) -> EvaluationStore:
    """Open an evaluation's store. It reads no file until asked, so the transaction can end first."""
    return EvaluationStore(blobs, stored_evaluation(db, row), fits_files_of(db, row.id))
