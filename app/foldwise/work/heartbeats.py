"""Records which workers are alive.

Only health checks and metrics read this. It is leases that recover work, not heartbeats.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from foldwise.infra.database import now
from foldwise.infra.schema_version import WrongSchema
from foldwise.infra.services import Services
from foldwise.work.tables import WorkerRow

BEATS_PER_LEASE = 4
FORGOTTEN_AFTER = timedelta(hours=1)


@contextmanager
def beating(services: Services, name: str, slots: int) -> Iterator[None]:
    """Keep a worker marked as alive while the block runs, and mark it as stopped afterwards."""
    lease_seconds = services.settings.lease_seconds
    ended = threading.Event()

    def keep_beating() -> None:
        while not ended.wait(lease_seconds / BEATS_PER_LEASE):
            _beat(services, name, slots, alive_for=lease_seconds)

    _beat(services, name, slots, alive_for=lease_seconds)
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        # A beat in flight would mark the stopped worker as alive again.
        thread.join()
        _beat(services, name, slots, alive_for=0)


def alive(db: Session) -> tuple[int, int]:
    """Count the workers that are alive, and their slots."""
    is_alive = WorkerRow.alive_until > now(db)
    has_slots = WorkerRow.slots > 0
    totals = select(func.count(), func.sum(WorkerRow.slots))
    workers, slots = db.execute(totals.where(is_alive, has_slots)).one()
    return workers, slots or 0


def _beat(services: Services, name: str, slots: int, *, alive_for: float) -> None:
    # A missed beat does no harm, so trouble with the database does not stop the worker.
    with suppress(SQLAlchemyError, WrongSchema), services.database.write() as db:
        is_long_gone = WorkerRow.alive_until < now(db) - FORGOTTEN_AFTER
        db.execute(delete(WorkerRow).where(is_long_gone))

        alive_until = now(db) + timedelta(seconds=alive_for)
        db.merge(WorkerRow(name=name, slots=slots, alive_until=alive_until))
