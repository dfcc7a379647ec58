"""Turns an exception into the error that the caller gets, telling faults of the machine and its services from bugs."""

import errno
import logging

from foldwise.infra.blobs import MissingFile
from foldwise_client.errors import FoldwiseError, Gone, StorageFull, TooLarge, Unavailable

logger = logging.getLogger(__name__)

# Postgres's error codes.
DISK_FULL = "53100"
UNDEFINED_TABLE = "42P01"
UNDEFINED_COLUMN = "42703"


def refusal_for(error: Exception) -> FoldwiseError:
    """What to tell the caller about an exception. Anything but a refusal of ours is logged."""
    if isinstance(error, FoldwiseError):
        return error

    known_outage = outage(error)
    if known_outage is not None:
        logger.warning("A request failed", exc_info=error)
        return known_outage

    logger.error("A request failed", exc_info=error)
    remedy = "Report it with the X-Request-Id header of this reply."
    return FoldwiseError("internal_error", "The service met an unexpected error.", remedy=remedy)


def outage(error: Exception) -> FoldwiseError | None:
    """The error for a fault of the machine or its services, which the caller did not cause. None for anything else."""
    # SQLAlchemy wraps the driver's exception.
    cause = getattr(error, "orig", error)

    if _is_disk_full(cause):
        message = "The service's disk is full. Nothing of this request was stored."
        remedy = "Delete datasets or evaluations, or have the operator add space."
        return StorageFull("storage_full", message, remedy=remedy)

    if getattr(cause, "sqlstate", None) == UNDEFINED_TABLE:
        return Unavailable("not_migrated", "The database has no schema yet.", remedy="Run `foldwise migrate`.")

    if getattr(cause, "sqlstate", None) == UNDEFINED_COLUMN:
        message = "The database schema is not this release's."
        return Unavailable("not_migrated", message, remedy="Run `foldwise migrate`, with the newest release.")

    if isinstance(error, MemoryError):
        return TooLarge("too_costly", "The machine ran out of memory.", remedy="Send less.")

    if isinstance(error, MissingFile):
        remedy = "Have the operator restore the stored files, or upload the table and submit the evaluation again."
        return Gone("stored_file_missing", "A stored file that this needs is gone.", remedy=remedy)

    if isinstance(error, OSError):
        return Unavailable("storage_unavailable", "Stored files cannot be reached.", remedy="Try again shortly.")

    if _is_database_down(error):
        return Unavailable("database_unavailable", "The database cannot be reached.", remedy="Try again shortly.")

    return None


def _is_disk_full(cause: object) -> bool:
    """The operating system, Postgres and SQLite each say so in their own way."""
    if getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return True
    if getattr(cause, "sqlstate", None) == DISK_FULL:
        return True
    return getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL"


def _is_database_down(error: Exception) -> bool:
    # A fit process has no database, and starts sooner without this library.
    from sqlalchemy import exc

    if isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError):
        return True
    return isinstance(error, exc.DBAPIError) and error.connection_invalidated
