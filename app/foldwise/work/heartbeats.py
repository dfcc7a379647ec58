"""Which workers are alive. Only health checks and metrics read this: leases, not heartbeats, recover work."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from foldwise.infra.database import now
from foldwise.infra.services import Services
from foldwise.work.tables import WorkerRow


@contextmanager
def beating(services: Services, name: str, slots: int) -> Iterator[None]:
    ended, seconds = threading.Event(), services.settings.lease_seconds

    def beat(alive_for: float) -> None:
        with suppress(SQLAlchemyError), services.database.write() as db:
            db.execute(delete(WorkerRow).where(WorkerRow.alive_until < now(db) - timedelta(hours=1)))
            db.merge(WorkerRow(name=name, slots=slots, alive_until=now(db) + timedelta(seconds=alive_for)))

    def keep_beating() -> None:
        while not ended.wait(seconds / 4):
            beat(seconds)

    beat(seconds)
    threading.Thread(target=keep_beating, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        beat(0)


def alive(db: Session) -> tuple[int, int]:
    """The number of workers, and of their slots."""
    found = select(func.count(), func.sum(WorkerRow.slots)).where(WorkerRow.alive_until > now(db), WorkerRow.slots > 0)
    workers, slots = db.execute(found).one()
    return workers, slots or 0
