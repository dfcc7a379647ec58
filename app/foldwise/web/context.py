"""What a route knows about its request: the services, the caller's project, and what the caller prefers.

A route asks for one of these by annotating a parameter with `Service`, `Project` or `Prefer`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Header, Request
from sqlalchemy.orm import Session

from foldwise.infra.database import Row
from foldwise.infra.services import Services
from foldwise_client.errors import NotFound, quoted

OwnedRow = TypeVar("OwnedRow", bound=Row)
Returned = TypeVar("Returned")

WAIT_PREFERENCE = re.compile(r'\bwait\s*=\s*"?(?P<seconds>\d+(?:\.\d+)?)', re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Preferences:
    """What the request's `Prefer` header asks for."""

    wait: float
    """The seconds for which to hold the reply while the work goes on."""
    respond_async: bool
    """Reply at once, even from a route that waits by default."""


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _project(request: Request) -> str:
    """Return the caller's project, which the guard has set after checking the key."""
    return str(request.state.project)


async def _preferences(
    request: Request,
    prefer: Annotated[
        str, Header(description="`wait=SECONDS` holds the reply until the work ends; `respond-async` does not wait.")
    ] = "",
) -> Preferences:
    # The parameter documents the header, but holds only its first line.
    prefer = ",".join(request.headers.getlist("prefer"))

    wait_seconds = 0.0
    wait = WAIT_PREFERENCE.search(prefer)
    if wait:
        services = await _services(request)
        wait_seconds = min(float(wait["seconds"]), services.settings.max_wait_seconds)

    return Preferences(wait=wait_seconds, respond_async="respond-async" in prefer.lower())


Service = Annotated[Services, Depends(_services)]
Project = Annotated[str, Depends(_project)]
Prefer = Annotated[Preferences, Depends(_preferences)]


def owned(db: Session, table: type[OwnedRow], project: str, row_id: str, *, lock: bool = False) -> OwnedRow:
    """Load one of the project's objects. Another project's is a 404, like one that does not exist.

    With `lock`, no other transaction can change or delete the row until this one ends.
    """
    row = db.get(table, row_id, with_for_update=True if lock else None)
    if row is None or getattr(row, "project") != project:  # noqa: B009
        raise _not_found(table, row_id)
    return row


def _not_found(table: type[Row], row_id: str) -> NotFound:
    plural = str(table.__tablename__)
    singular = "delivery" if plural == "deliveries" else plural.removesuffix("s")
    return NotFound(
        f"{singular}_not_found",
        f"There is no {singular} {quoted(row_id)}.",
        remedy=f"List the {plural} for their ids.",
    )


async def in_own_thread(function: Callable[[], Returned]) -> Returned:
    """Call a blocking function in a thread outside the pool that routes share.

    It is for work that may wait long for its turn. Forty such requests would take every thread of that pool.
    """
    return await to_thread.run_sync(function, limiter=CapacityLimiter(1))
