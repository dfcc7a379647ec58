"""Picks up whatever was dropped: lapsed leases, lost wake-ups, expired waits, and files to free or measure.

Every API process runs one. It is never a Celery task, since it must work when the broker does not.
"""

import logging
import random
import shutil
import time
from contextlib import suppress

from foldwise.datasets.background import start_waiting_reads
from foldwise.infra import counters, garbage, memory, usage
from foldwise.infra.database import lock
from foldwise.infra.helpers import HELPERS
from foldwise.infra.schema_version import WrongSchema
from foldwise.infra.services import Services
from foldwise.predictions.retention import delete_old_predictions
from foldwise.web.idempotency import forget_old_keys
from foldwise.webhooks.outbox import forget_old_deliveries
from foldwise.work import queue, states

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2
# A scratch folder that is older than this belongs to no living upload.
ABANDONED_SECONDS = 24 * 3600


def sweep_until_stopped(services: Services) -> None:
    """Sweeps at once, and then every second or two. Run it in a thread."""
    longest_pause = min(SWEEP_SECONDS, services.settings.lease_seconds / 4)
    while True:
        _sweep(services)
        # At random, so that several APIs do not sweep in step.
        pause = longest_pause * random.uniform(0.5, 1)
        if services.stopping.wait(pause):
            return


def _sweep(services: Services) -> None:
    """Does every chore once. One that fails is logged, and stops no other."""
    chores = (
        _recover_and_tidy,
        _wake_worker,
        start_waiting_reads,
        delete_old_predictions,
        garbage.collect,
        usage.measure,
        _clear_scratch,
        _free_memory,
    )
    for chore in chores:
        try:
            chore(services)
        except WrongSchema:
            # The chores are left to an API of the right release.
            return
        except Exception as error:
            logger.warning("A sweep failed", extra={"chore": chore.__name__, "error": type(error).__name__})


def _recover_and_tidy(services: Services) -> None:
    """Takes back lapsed leases, ends overdue waits and drops old rows, unless another API is doing so."""
    with services.database.write() as db:
        if lock(db, "sweep", wait=False):
            states.recover_lapsed(services, db)
            states.expire_overdue(services, db)
            forget_old_keys(db)
            forget_old_deliveries(db)
            counters.merge(db)


def _wake_worker(services: Services) -> None:
    """Wakes a worker if work is waiting. One is enough: a worker that finds more wakes the next."""
    with services.database.read() as db:
        has_work = queue.has_work(db)
    if has_work and not services.dispatch.waiting():
        services.dispatch.wake()


def _clear_scratch(services: Services) -> None:
    """Deletes the temporary files of uploads whose process was killed."""
    scratch = services.settings.data_dir / "scratch"
    for folder in scratch.glob("*"):
        # An upload that ends meanwhile removes its own folder.
        with suppress(FileNotFoundError):
            age_seconds = time.time() - folder.stat().st_mtime
            if age_seconds > ABANDONED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _free_memory(_: Services) -> None:
    memory.release_unused()
    HELPERS.end_unused()
