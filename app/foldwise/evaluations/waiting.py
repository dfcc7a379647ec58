"""Waits for an evaluation without holding a thread or a database connection."""

import time
from collections.abc import AsyncIterator

from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent
from sqlalchemy import select

from foldwise.evaluations.views import evaluation_view, progress_view
from foldwise.infra.services import Services
from foldwise.web.context import owned
from foldwise.work.tables import EvaluationRow
from foldwise_client.schemas.evaluations import BUSY, Evaluation, Update

PROGRESS_SECONDS = 0.25


async def wait_for(services: Services, project: str, evaluation_id: str, seconds: float, url: str) -> Evaluation:
    deadline = time.monotonic() + seconds

    def look(last_time: bool) -> Evaluation | None:
        with services.database.read() as db:
            status = select(EvaluationRow.status).filter_by(id=evaluation_id, project=project)
            if not last_time and db.scalar(status) in BUSY:
                return None
            return evaluation_view(db, owned(db, EvaluationRow, project, evaluation_id), url)

    with services.notifications.watching(evaluation_id) as watch:
        while not (found := await run_in_threadpool(look, time.monotonic() >= deadline or services.stopping.is_set())):
            await watch.wait(deadline - time.monotonic())
    return found


async def updates(services: Services, project: str, evaluation_id: str) -> AsyncIterator[ServerSentEvent]:
    """`progress` whenever it changes, then one event named after the status that ends the wait."""
    deadline, sent = time.monotonic() + services.settings.max_wait_seconds, None

    def look() -> Update | None:
        with services.database.read() as db:
            row = db.scalar(select(EvaluationRow).filter_by(id=evaluation_id, project=project))
            if row is None:
                return None
            return Update.model_validate({"id": row.id, "status": row.status, "progress": progress_view(db, row)})

    with services.notifications.watching(evaluation_id) as watch:
        while (
            time.monotonic() < deadline and not services.stopping.is_set() and (update := await run_in_threadpool(look))
        ):
            if update.status not in BUSY:
                yield ServerSentEvent(event=update.status, data=update)
                return
            if (state := (update.status, update.progress.fits_done)) != sent:
                yield ServerSentEvent(event="progress", data=update)
                sent = state
            await watch.wait(PROGRESS_SECONDS)
