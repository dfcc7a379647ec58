"""Tells waiting coroutines that something changed, once its transaction commits. A notice can be lost, so waiters
also look again from time to time."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.infra.database import Database, after_commit, is_postgres

logger = logging.getLogger(__name__)

CHANNEL = "foldwise"


class Notifications:
    def __init__(self, database: Database, *, other_processes: bool) -> None:
        self._database = database
        self._listeners: dict[str, set[Callable[[], object]]] = {}
        self._guard = threading.Lock()
        self.recheck_seconds = 0.2 if database.is_sqlite and other_processes else 3.0

    def send(self, db: Session, topic: str) -> None:
        if is_postgres(db):
            db.execute(select(func.pg_notify(CHANNEL, topic)))
        else:
            after_commit(db, lambda: self.deliver(topic))

    @contextmanager
    def watching(self, topic: str) -> Iterator["Watch"]:
        """Listens for changes. Start before reading the state, or a change between the two is missed."""
        loop, event = asyncio.get_running_loop(), asyncio.Event()

        def notify() -> None:
            loop.call_soon_threadsafe(event.set)

        with self._guard:
            self._listeners.setdefault(topic, set()).add(notify)
        try:
            yield Watch(event, self.recheck_seconds)
        finally:
            with self._guard:
                self._listeners[topic].discard(notify)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    def relay(self, stopping: threading.Event) -> None:
        """Passes on Postgres's notifications until told to stop. Run it in a thread."""
        if self._database.is_sqlite:
            return
        while not stopping.is_set():
            try:
                self._listen(stopping)
            except Exception as error:
                logger.warning(
                    "Listening to Postgres failed, so waits end later", extra={"error": type(error).__name__}
                )
                stopping.wait(1)

    def _listen(self, stopping: threading.Event) -> None:
        with closing(self._database.engine.raw_connection()) as pooled:
            connection: Any = pooled.driver_connection
            pooled.detach()
            connection.autocommit = True
            connection.execute(f"LISTEN {CHANNEL}")
            while not stopping.is_set():
                for notice in connection.notifies(timeout=0.5):
                    self.deliver(notice.payload)

    def deliver(self, topic: str) -> None:
        """Notifies this process's waiters at once."""
        with self._guard:
            for notify in self._listeners.get(topic, ()):
                notify()


class Watch:
    def __init__(self, event: asyncio.Event, recheck_seconds: float) -> None:
        self._event = event
        self._recheck_seconds = recheck_seconds

    async def wait(self, seconds: float) -> None:
        """Waits until a notification comes, it is time to look again, or `seconds` pass."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._event.wait(), min(seconds, self._recheck_seconds))
        self._event.clear()
