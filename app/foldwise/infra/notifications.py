"""Tells waiting coroutines that something changed, once its transaction commits.

On Postgres a notification reaches every process, and on SQLite only this one. It can be lost, so waiters also look
again from time to time. A pooler in transaction mode passes none on, and then they look more often.
"""

import asyncio
import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, cast

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.infra.database import Database, after_commit, is_behind_pooler, is_postgres

if TYPE_CHECKING:
    import psycopg

logger = logging.getLogger(__name__)

CHANNEL = "foldwise"
# How often a waiter looks again: in case a notification was lost, and where none can come from the other processes.
RECHECK_SECONDS = 3.0
POLL_SECONDS = 0.2
# Where a process sends itself a notification, and how long it waits for that.
TRIAL_CHANNEL = "foldwise_trial"
TRIAL_SECONDS = 1.0


class Watch:
    """One coroutine's subscription to a topic."""

    def __init__(self, notified: asyncio.Event, recheck_seconds: Callable[[], float]) -> None:
        self._notified = notified
        self._recheck_seconds = recheck_seconds

    async def wait(self, seconds: float) -> None:
        """Waits until a notification comes, it is time to look again, or `seconds` pass."""
        timeout = min(seconds, self._recheck_seconds())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._notified.wait(), timeout)
        self._notified.clear()


class Notifications:
    """Sends and receives notifications by topic. `other_processes` says whether others write to this database."""

    def __init__(self, database: Database, *, other_processes: bool) -> None:
        self._database = database
        self._listeners: dict[str, set[Callable[[], None]]] = {}
        self._listeners_lock = threading.Lock()

        must_poll = database.is_sqlite and other_processes
        self.recheck_seconds = POLL_SECONDS if must_poll else RECHECK_SECONDS

    def send(self, db: Session, topic: str) -> None:
        """Notifies the topic's waiters when this transaction commits."""
        if is_postgres(db):
            db.execute(select(func.pg_notify(CHANNEL, topic)))
        else:
            after_commit(db, lambda: self.deliver(topic))

    def deliver(self, topic: str) -> None:
        """Notifies this process's waiters at once."""
        with self._listeners_lock:
            for notify in self._listeners.get(topic, ()):
                notify()

    @contextmanager
    def watching(self, topic: str) -> Iterator[Watch]:
        """Listens for changes. Start before reading the state, or a change between the two is missed."""
        loop = asyncio.get_running_loop()
        notified = asyncio.Event()

        def notify() -> None:
            loop.call_soon_threadsafe(notified.set)

        with self._listeners_lock:
            listeners = self._listeners.setdefault(topic, set())
            listeners.add(notify)
        try:
            yield Watch(notified, lambda: self.recheck_seconds)
        finally:
            with self._listeners_lock:
                listeners.discard(notify)
                if not listeners:
                    del self._listeners[topic]

    def relay(self, stopping: threading.Event) -> None:
        """Passes Postgres's notifications on to this process's waiters, until told to stop. Run it in a thread."""
        if self._database.is_sqlite:
            return

        while not stopping.is_set():
            try:
                self._listen(stopping)
                return
            except Exception as error:
                facts = {"error": type(error).__name__}
                logger.warning("Listening to Postgres failed, so waits end later", extra=facts)
                stopping.wait(1)

    def _listen(self, stopping: threading.Event) -> None:
        with closing(self._database.engine.raw_connection()) as pooled:
            connection = cast("psycopg.Connection", pooled.driver_connection)
            # A connection that listens must never go back into the pool.
            pooled.detach()
            connection.autocommit = True
            if is_behind_pooler(connection) and not self._can_hear(connection):
                self.recheck_seconds = POLL_SECONDS
                logger.info("The pooler passes no notifications on, so waits poll the database")
                return

            connection.execute(f"LISTEN {CHANNEL}")
            while not stopping.is_set():
                for notification in connection.notifies(timeout=0.5):
                    self.deliver(notification.payload)

    def _can_hear(self, connection: "psycopg.Connection") -> bool:
        """Tries whether a notification from another connection reaches this one while it is idle."""
        token = secrets.token_hex(8)
        connection.execute(f"LISTEN {TRIAL_CHANNEL}")
        with self._database.engine.begin() as sender:
            sender.execute(select(func.pg_notify(TRIAL_CHANNEL, token)))

        heard = [notification.payload for notification in connection.notifies(timeout=TRIAL_SECONDS)]
        connection.execute(f"UNLISTEN {TRIAL_CHANNEL}")
        return token in heard
