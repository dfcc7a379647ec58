"""Sends deliveries from a thread of its own, so that they need neither the broker nor a fit slot."""

import asyncio
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from foldwise.infra.logs import log_context
from foldwise.infra.services import Services
from foldwise.webhooks import deliveries
from foldwise.webhooks.outbox import TOPIC
from foldwise.webhooks.sending import Answer, Outgoing, send

logger = logging.getLogger(__name__)

# A receiver that hangs can hold only its own few places.
PER_WEBHOOK = 4
IN_ALL = 512
SHORTEST_REST_SECONDS = 0.05


@contextmanager
def delivering(services: Services) -> Iterator[None]:
    """Sends deliveries in a thread. On the way out, attempts under way are handed back."""
    thread = threading.Thread(target=lambda: asyncio.run(Sender(services).run()), name="webhooks", daemon=True)
    thread.start()
    try:
        yield
    finally:
        services.stopping.set()
        services.notifications.deliver(TOPIC)
        thread.join(5)


class Sender:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._sending: dict[asyncio.Task[None], str] = {}

    async def run(self) -> None:
        # Name look-ups block a thread each, and slow ones must not leave the database without any.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * IN_ALL))
        with self._services.notifications.watching(TOPIC) as watch:
            while not self._services.stopping.is_set():
                try:
                    claimed, rest = await asyncio.to_thread(self._claim, Counter(self._sending.values()))
                except Exception as error:
                    logger.warning("Deliveries could not be claimed", extra={"error": type(error).__name__})
                    claimed, rest = [], 1
                for outgoing in claimed:
                    task = asyncio.create_task(self._deliver(outgoing))
                    self._sending[task] = outgoing.webhook_id
                    task.add_done_callback(self._done)
                await watch.wait(max(rest, SHORTEST_REST_SECONDS))
        for task in self._sending:
            task.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)

    def _done(self, task: asyncio.Task[None]) -> None:
        del self._sending[task]
        self._services.notifications.deliver(TOPIC)

    def _claim(self, busy: Counter[str]) -> tuple[list[Outgoing], float]:
        """Claims the deliveries that are due, and returns the seconds until more will be."""
        with self._services.database.read() as db:
            turns = deliveries.next_turns(db)
        room, free, rest = Counter[str](), IN_ALL - busy.total(), math.inf
        for seconds, webhook_id in turns:
            if places := min(PER_WEBHOOK - busy[webhook_id], free):
                rest = min(rest, seconds)
                if seconds <= 0:
                    room[webhook_id], free = places, free - places
        if not room:
            return [], rest
        with self._services.database.write() as db:
            return deliveries.claim(db, self._services.settings, room), rest

    async def _deliver(self, outgoing: Outgoing) -> None:
        started, answer = time.monotonic(), None
        with log_context(delivery_id=outgoing.lease.id, webhook_id=outgoing.webhook_id, event_id=outgoing.event_id):
            try:
                answer = await send(self._services, outgoing)
            finally:
                await asyncio.to_thread(self._record, outgoing, answer, time.monotonic() - started)

    def _record(self, outgoing: Outgoing, answer: Answer | None, seconds: float) -> None:
        try:
            with self._services.database.write() as db:
                if answer is None:
                    return outgoing.lease.renew(db, 0)
                deliveries.record(db, self._services.settings, outgoing, answer, seconds)
        except Exception as error:
            logger.warning("An attempt went unrecorded, and will be repeated", extra={"error": type(error).__name__})
        else:
            facts = {"status": answer.status_code, "cause": answer.error and answer.error.code}
            logger.info("Delivery attempted", extra=facts)
        return None
