"""Tells faults of the machine and its services from bugs."""

import errno
import logging

from sqlalchemy import exc

from foldwise.infra.blobs import MissingFile
from foldwise_client.errors import FoldwiseError, Gone, StorageFull, TooLarge, Unavailable

logger = logging.getLogger(__name__)


def refusal_for(error: Exception) -> FoldwiseError:
    """What to tell the caller. Anything but a refusal of ours is logged."""
    if isinstance(error, FoldwiseError):
        return error
    known = outage(error)
    logger.log(logging.WARNING if known else logging.ERROR, "A request failed", exc_info=error)
    remedy = "Report it with the X-Request-Id header of this reply."
    return known or FoldwiseError("internal_error", "The service met an unexpected error.", remedy=remedy)


def outage(error: Exception) -> FoldwiseError | None:
    """A fault of the machine or its services, which the caller did not cause."""
    cause = getattr(error, "orig", error)
    full = getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or getattr(cause, "sqlstate", None) == "53100"
    if full or getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL":
        message = "The service's disk is full. Nothing of this request was stored."
        return StorageFull(
            "storage_full", message, remedy="Delete datasets or evaluations, or have the operator add space."
        )
    if getattr(cause, "sqlstate", None) == "42P01":
        return Unavailable("not_migrated", "The database has no schema yet.", remedy="Run `foldwise migrate`.")
    if isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError) or getattr(
        error, "connection_invalidated", False
    ):
        return Unavailable("database_unavailable", "The database cannot be reached.", remedy="Try again shortly.")
    if isinstance(error, MemoryError):
        return TooLarge("too_costly", "The machine ran out of memory.", remedy="Send less.")
    if isinstance(error, MissingFile):
        remedy = "Have the operator restore the stored files, or upload the table and submit the evaluation again."
        return Gone("stored_file_missing", "A stored file that this needs is gone.", remedy=remedy)
    if isinstance(error, OSError):
        return Unavailable("storage_unavailable", "Stored files cannot be reached.", remedy="Try again shortly.")
    return None
