"""Deletes stored files that are no longer needed.

The intent to delete commits together with the deletion of the rows that named the files, so a crash cannot leak them.
"""

import logging
import sys
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Mapped, Session, mapped_column

from foldwise.infra.database import Row, after_commit, now
from foldwise.infra.services import Services
from foldwise.infra.usage import FolderRow, measure_folders_of

logger = logging.getLogger(__name__)

COLLECTED_AT_ONCE = 200


class GarbageRow(Row):
    """A file or folder to delete, and when."""

    __tablename__ = "garbage"

    key: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[datetime]


def discard(services: Services, db: Session, key: str) -> None:
    """Deletes files after the commit, and again once any worker that was still writing there has stopped.

    With `keep_deleted_seconds` they go only after that time, so that a backup which is under way still finds them.
    """
    keep_seconds = services.settings.keep_deleted_seconds
    due_at = now(db) + timedelta(seconds=max(services.settings.lease_seconds, keep_seconds))
    db.merge(GarbageRow(key=key, due_at=due_at))
    db.execute(delete(FolderRow).filter_by(key=key))
    if not keep_seconds:
        after_commit(db, lambda: delete_quietly(services, key))


def collect(services: Services) -> None:
    """Does the second deletion of discarded files. One that fails is tried again by the next call."""
    with services.database.read() as db:
        due = select(GarbageRow.key).where(GarbageRow.due_at < now(db))
        due_keys = db.scalars(due.limit(COLLECTED_AT_ONCE)).all()

    deleted_keys = [key for key in due_keys if delete_quietly(services, key)]
    if deleted_keys:
        with services.database.write() as db:
            db.execute(delete(GarbageRow).where(GarbageRow.key.in_(deleted_keys)))
            if services.settings.keep_deleted_seconds:
                measure_folders_of(db, deleted_keys)


def abandon(services: Services, key: str) -> None:
    """Deletes files whose rows were not stored. Call it in an `except` or `finally` block.

    The files stay if the error being handled is a commit that lost its connection. That commit may have gone through,
    and a retry would then find rows without files.
    """
    if not _is_commit_in_doubt(sys.exception()):
        delete_quietly(services, key)


def delete_quietly(services: Services, key: str) -> bool:
    """Deletes a file or folder now, and returns whether that worked. A failure is only logged."""
    try:
        services.blobs.delete(key)
    except OSError as error:
        logger.warning("Stored files could not be deleted yet", extra={"key": key, "error": type(error).__name__})
        return False
    return True


def _is_commit_in_doubt(error: BaseException | None) -> bool:
    if not isinstance(error, DBAPIError):
        return False
    # An error in a commit has no statement.
    return error.connection_invalidated and error.statement is None
