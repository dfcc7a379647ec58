"""Tells faults of the machine and its services from bugs."""

import errno

from sqlalchemy import exc

from foldwise_client.errors import FoldwiseError, StorageFull, Unavailable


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
    if isinstance(error, OSError):
        return Unavailable("storage_unavailable", "Stored files cannot be reached.", remedy="Try again shortly.")
    return None
