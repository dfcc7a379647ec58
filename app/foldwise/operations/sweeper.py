"""Picks up whatever was dropped: lapsed leases, lost wake-ups, expired waits, and files to free or measure.

Every API process runs one. It is never a Celery task, since it must work when the broker does not.
"""

import logging
import random
import shutil
import time

from foldwise.datasets.background import start_waiting_reads
from foldwise.infra import counters, garbage, memory, usage
from foldwise.infra.database import lock
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.predictions.retention import delete_old_predictions
from foldwise.web.idempotency import forget_old_keys
from foldwise.webhooks.outbox import forget_old_deliveries
from foldwise.work import queue, states

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2
ABANDONED_SECONDS = 24 * 3600


def sweep_until_stopped(services: Services) -> None:
    on_disk = (delete_old_predictions, garbage.collect, usage.measure, _clear_scratch)
    while True:
        for chore in (_recover, _wake, start_waiting_reads, *on_disk, _trim):
            try:
                chore(services)
            except Exception as error:
                logger.warning("A sweep failed", extra={"chore": chore.__name__, "error": type(error).__name__})
        if services.stopping.wait(min(SWEEP_SECONDS, services.settings.lease_seconds / 4) * random.uniform(0.5, 1)):
            return


def _recover(services: Services) -> None:
    with services.database.write() as db:
        if lock(db, "sweep", wait=False):
            states.recover_lapsed(services, db)
            states.expire_overdue(services, db)
            forget_old_keys(db)
            forget_old_deliveries(db)
            counters.merge(db)


def _wake(services: Services) -> None:
    """Wakes a worker if work is waiting. One is enough: a worker that finds more wakes the next."""
    with services.database.read() as db:
        work = queue.has_work(db)
    if work and not services.dispatch.waiting():
        services.dispatch.wake()


def _trim(_: Services) -> None:
    memory.release_unused()
    HELPERS.end_unused()


def _clear_scratch(services: Services) -> None:
    """Deletes the temporary files of uploads whose process was killed."""
    for folder in (services.settings.data_dir / "scratch").glob("*"):
        if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
