"""Waits for an evaluation without holding a thread or a database connection.

A waiter sleeps until it is notified of a change, and then takes a short look at the database.
"""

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


async def wait_for(services: Services, project: str, evaluation_id: str, *, seconds: float, url: str) -> Evaluation:
    """Return the evaluation as soon as it is no longer queued or running, or as it stands after `seconds`."""
    deadline = time.monotonic() + seconds

    def read_evaluation(*, even_if_busy: bool) -> Evaluation | None:
        with services.database.read() as db:
            if not even_if_busy:
                status = db.scalar(select(EvaluationRow.status).filter_by(id=evaluation_id, project=project))
                if status in BUSY:
                    return None
            row = owned(db, EvaluationRow, project, evaluation_id)
            return evaluation_view(db, row, url)

    with services.notifications.watching(evaluation_id) as watch:
        while True:
            evaluation = await run_in_threadpool(read_evaluation, even_if_busy=_must_stop(services, deadline))
            if evaluation is not None:
                return evaluation
            await watch.wait(deadline - time.monotonic())


async def updates(services: Services, project: str, evaluation_id: str) -> AsyncIterator[ServerSentEvent]:
    """Yield a `progress` event at each change, and then one event named after the status that ends the wait.

    The events stop without that last one if the longest wait passes, the service stops, or the evaluation is deleted.
    """
    deadline = time.monotonic() + services.settings.max_wait_seconds
    last_state = None

    with services.notifications.watching(evaluation_id) as watch:
        while not _must_stop(services, deadline):
            update = await run_in_threadpool(_read_update, services, project, evaluation_id)
            if update is None:
                return
            if update.status not in BUSY:
                yield ServerSentEvent(event=update.status, data=update)
                return

            state = (update.status, update.progress.fits_done)
            if state != last_state:
                yield ServerSentEvent(event="progress", data=update)
                last_state = state
            await watch.wait(PROGRESS_SECONDS)


def _must_stop(services: Services, deadline: float) -> bool:
    return time.monotonic() >= deadline or services.stopping.is_set()


def _read_update(services: Services, project: str, evaluation_id: str) -> Update | None:
    with services.database.read() as db:
        row = db.scalar(select(EvaluationRow).filter_by(id=evaluation_id, project=project))
        if row is None:
            return None
        progress = progress_view(db, row)
        return Update.model_validate({"id": row.id, "status": row.status, "progress": progress})
