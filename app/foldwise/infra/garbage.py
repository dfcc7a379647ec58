"""Frees stored files. The intent commits with the deletion of their rows, so that a crash cannot leak them."""

import logging
import sys
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Mapped, Session, mapped_column

from foldwise.infra.database import Row, after_commit, now
from foldwise.infra.services import Services
from foldwise.infra.usage import FolderRow

logger = logging.getLogger(__name__)


class GarbageRow(Row):
    __tablename__ = "garbage"

    key: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[datetime]


def discard(services: Services, db: Session, key: str) -> None:
    """Deletes files after the commit, and again once any worker that was still writing there has stopped."""
    db.merge(GarbageRow(key=key, due_at=now(db) + timedelta(seconds=services.settings.lease_seconds)))
    db.execute(delete(FolderRow).filter_by(key=key))
    after_commit(db, lambda: delete_quietly(services, key))


def collect(services: Services) -> None:
    with services.database.read() as db:
        due = db.scalars(select(GarbageRow.key).where(GarbageRow.due_at < now(db)).limit(200)).all()
    if freed := [key for key in due if delete_quietly(services, key)]:
        with services.database.write() as db:
            db.execute(delete(GarbageRow).where(GarbageRow.key.in_(freed)))


def abandon(services: Services, key: str) -> None:
    """For a `finally` block: deletes files whose rows were not stored.

    A commit that lost its connection may have gone through, and a retry would then find rows without files.
    """
    error = sys.exception()
    if not (isinstance(error, DBAPIError) and error.connection_invalidated and error.statement is None):
        delete_quietly(services, key)


def delete_quietly(services: Services, key: str) -> bool:
    try:
        services.blobs.delete(key)
    except OSError as error:
        logger.warning("Stored files could not be deleted yet", extra={"key": key, "error": type(error).__name__})
        return False
    return True
