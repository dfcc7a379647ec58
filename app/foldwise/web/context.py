"""What a route knows about its request: the services, the caller's project, and what the caller prefers."""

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
Outcome = TypeVar("Outcome")


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _project(request: Request) -> str:
    """The caller's project, which the guard has set after checking the key."""
    return str(request.state.project)


@dataclass(frozen=True)
class Preferences:
    wait: float
    respond_async: bool


async def _preferences(
    request: Request,
    prefer: Annotated[
        str, Header(description="`wait=SECONDS` holds the reply until the work ends; `respond-async` does not wait.")
    ] = "",
) -> Preferences:
    # The parameter documents the header, but holds only its first line.
    prefer = ",".join(request.headers.getlist("prefer"))
    wait = re.search(r'\bwait\s*=\s*"?(\d+(?:\.\d+)?)', prefer, re.IGNORECASE | re.ASCII)
    longest = (await _services(request)).settings.max_wait_seconds
    return Preferences(min(float(wait[1]), longest) if wait else 0, "respond-async" in prefer.lower())


Service = Annotated[Services, Depends(_services)]
Project = Annotated[str, Depends(_project)]
Prefer = Annotated[Preferences, Depends(_preferences)]


def owned(db: Session, table: type[OwnedRow], project: str, row_id: str, *, lock: bool = False) -> OwnedRow:
    """Loads one of the project's objects. Another project's is a 404, like one that does not exist."""
    row = db.get(table, row_id, with_for_update=lock or None)
    if row is None or getattr(row, "project") != project:  # noqa: B009
        plural = str(table.__tablename__)
        noun = plural.removesuffix("s").replace("deliverie", "delivery")
        raise NotFound(
            f"{noun}_not_found", f"There is no {noun} {quoted(row_id)}.", remedy=f"List the {plural} for their ids."
        )
    return row


async def in_own_thread(work: Callable[[], Outcome]) -> Outcome:
    """For work that may wait long for its turn. Forty such requests would take every thread that routes share."""
    return await to_thread.run_sync(work, limiter=CapacityLimiter(1))
