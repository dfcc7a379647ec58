"""Whether the process is alive, and whether it can do its work."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from fastapi import APIRouter, Request
from sqlalchemy import inspect, text

from foldwise.infra.services import Services
from foldwise.work.heartbeats import alive
from foldwise_client.errors import Unavailable
from foldwise_client.schemas.common import Reply

router = APIRouter(tags=["Service"])

PATIENCE_SECONDS, POLL_SECONDS = 2, 0.005
DATABASE = "the database cannot be reached"


class Health(Reply):
    status: str = "ok"


class Ready(Health):
    workers: int
    """Those that are alive. With none, evaluations are accepted and wait."""
    slots: int


class Readiness:
    def __init__(self, services: Services, schema_version: str) -> None:
        self._checks: dict[str, Callable[[], object]] = {
            DATABASE: lambda: _check_database(services, schema_version),
            "storage cannot be written": services.blobs.check,
            "the broker cannot be reached": services.dispatch.waiting,
        }
        self._running: dict[str, Future[Any]] = {}

    async def check(self) -> Ready:
        """A check that hangs cannot be interrupted. Later probes share it, so that they do not pile up."""
        for trouble, check in self._checks.items():
            if trouble not in self._running or self._running[trouble].done():
                self._running[trouble] = _in_background(check)
        outcomes, clock = dict(self._running), asyncio.get_running_loop().time
        deadline = clock() + PATIENCE_SECONDS
        while clock() < deadline and not all(one.done() for one in outcomes.values()):
            await asyncio.sleep(POLL_SECONDS)
        missing = []
        for trouble, outcome in outcomes.items():
            if error := outcome.exception() if outcome.done() else TimeoutError():
                missing.append(error.message if isinstance(error, Unavailable) else trouble)
        if missing:
            remedy = "Start what is missing, or run `foldwise migrate`. The service recovers without a restart."
            raise Unavailable("not_ready", f"Not ready: {'; '.join(missing)}.", remedy=remedy)
        workers, slots = outcomes[DATABASE].result()
        return Ready(workers=workers, slots=slots)


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def get_health() -> Health:
    """Answers while the process runs, whatever else is down."""
    return Health()


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
async def get_readiness(request: Request) -> Ready:
    """503, naming what is missing, unless the database, its schema, storage and the broker answer in two seconds."""
    readiness: Readiness = request.app.state.readiness
    return await readiness.check()


def _in_background(check: Callable[[], object]) -> Future[Any]:
    """In a daemon thread, since an executor would wait for a hung check when the process ends."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(check())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def _check_database(services: Services, wanted: str) -> tuple[int, int]:
    with services.database.read() as db:
        migrated = inspect(db.connection()).has_table("alembic_version")
        found = db.scalar(text("SELECT version_num FROM alembic_version")) if migrated else None
        if found != wanted:
            message = f"the database schema is at {found or 'nothing'}, not {wanted}"
            raise Unavailable("not_migrated", message, remedy="")
        return alive(db)
