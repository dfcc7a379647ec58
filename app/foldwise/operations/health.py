"""The routes that say whether the process is alive, and whether it can do its work."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from fastapi import APIRouter, Request
from sqlalchemy import inspect, text
from sqlalchemy.orm import Session

from foldwise.infra.services import Services
from foldwise.work.heartbeats import alive
from foldwise_client.errors import Unavailable
from foldwise_client.schemas.common import Reply

router = APIRouter(tags=["Service"])

Answer = TypeVar("Answer")

TIMEOUT_SECONDS = 2
POLL_SECONDS = 0.005


class Health(Reply):
    status: str = "ok"


class Ready(Health):
    workers: int
    """Those that are alive. With none, evaluations are accepted and wait."""
    slots: int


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


class Readiness:
    """Checks the database, storage and the broker, all at once. Use it only from the event loop."""

    def __init__(self, services: Services, schema_version: str) -> None:
        self._database = _Check(lambda: _check_database(services, schema_version))
        self._storage = _Check(services.blobs.check)
        self._broker = _Check(services.dispatch.waiting)

    async def check(self) -> Ready:
        """Counts the living workers, or raises an error that names everything that is missing."""
        database = self._database.start()
        outcomes: dict[str, Future[Any]] = {
            "the database cannot be reached": database,
            "storage cannot be written": self._storage.start(),
            "the broker cannot be reached": self._broker.start(),
        }

        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline and not all(outcome.done() for outcome in outcomes.values()):
            await asyncio.sleep(POLL_SECONDS)

        problems = []
        for usual_problem, outcome in outcomes.items():
            error = outcome.exception() if outcome.done() else TimeoutError()
            if isinstance(error, Unavailable):
                problems.append(error.message)
            elif error is not None:
                problems.append(usual_problem)
        if problems:
            remedy = "Start what is missing, or run `foldwise migrate`. The service recovers without a restart."
            raise Unavailable("not_ready", f"Not ready: {'; '.join(problems)}.", remedy=remedy)

        return database.result()


class _Check(Generic[Answer]):
    """Calls a function that may hang, in the background.

    A call that hangs cannot be interrupted. Later probes share it, so that they do not pile up.
    """

    def __init__(self, function: Callable[[], Answer]) -> None:
        self._function = function
        self._outcome: Future[Answer] | None = None

    def start(self) -> Future[Answer]:
        """Starts a call unless one is under way, and returns its outcome."""
        if self._outcome is None or self._outcome.done():
            self._outcome = Future()
            # A daemon thread, since an executor would wait for a hung call when the process ends.
            threading.Thread(target=self._call, args=(self._outcome,), daemon=True).start()
        return self._outcome

    def _call(self, outcome: Future[Answer]) -> None:
        try:
            outcome.set_result(self._function())
        except Exception as error:
            outcome.set_exception(error)


def _check_database(services: Services, wanted_version: str) -> Ready:
    with services.database.read() as db:
        version = _schema_version(db)
        if version != wanted_version:
            message = f"the database schema is at {version or 'nothing'}, not {wanted_version}"
            raise Unavailable("not_migrated", message, remedy="")

        workers, slots = alive(db)
    return Ready(workers=workers, slots=slots)


def _schema_version(db: Session) -> str | None:
    """The last migration that was applied, or None if none was."""
    if not inspect(db.connection()).has_table("alembic_version"):
        return None
    version: str | None = db.scalar(text("SELECT version_num FROM alembic_version"))
    return version
