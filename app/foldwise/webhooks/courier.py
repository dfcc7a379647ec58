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
from foldwise.webhooks.sending import Answer, Parcel, send

logger = logging.getLogger(__name__)

# A receiver that hangs can hold only its own few places.
PER_WEBHOOK = 4
IN_ALL = 512
SHORTEST_REST_SECONDS = 0.05


@contextmanager
def delivering(services: Services) -> Iterator[None]:
    """On the way out, attempts under way are handed back."""
    thread = threading.Thread(target=lambda: asyncio.run(Courier(services).run()), name="courier", daemon=True)
    thread.start()
    try:
        yield
    finally:
        services.stopping.set()
        services.notices.deliver(TOPIC)
        thread.join(5)


class Courier:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._sending: dict[asyncio.Task[None], str] = {}

    async def run(self) -> None:
        # Name look-ups block a thread each, and slow ones must not leave the database without any.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * IN_ALL))
        with self._services.notices.watching(TOPIC) as watch:
            while not self._services.stopping.is_set():
                try:
                    parcels, rest = await asyncio.to_thread(self._claim, Counter(self._sending.values()))
                except Exception as error:
                    logger.warning("Deliveries could not be claimed", extra={"error": type(error).__name__})
                    parcels, rest = [], 1
                for parcel in parcels:
                    task = asyncio.create_task(self._deliver(parcel))
                    self._sending[task] = parcel.webhook_id
                    task.add_done_callback(self._done)
                await watch.wait(max(rest, SHORTEST_REST_SECONDS))
        for task in self._sending:
            task.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)

    def _done(self, task: asyncio.Task[None]) -> None:
        del self._sending[task]
        self._services.notices.deliver(TOPIC)

    def _claim(self, busy: Counter[str]) -> tuple[list[Parcel], float]:
        """Also returns the seconds until more will be due."""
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

    async def _deliver(self, parcel: Parcel) -> None:
        started, answer = time.monotonic(), None
        with log_context(delivery_id=parcel.delivery_id, webhook_id=parcel.webhook_id, event_id=parcel.event_id):
            try:
                answer = await send(self._services, parcel)
            finally:
                await asyncio.to_thread(self._record, parcel, answer, time.monotonic() - started)

    def _record(self, parcel: Parcel, answer: Answer | None, seconds: float) -> None:
        try:
            with self._services.database.write() as db:
                if answer is None:
                    return deliveries.hand_back(db, parcel)
                deliveries.record(db, self._services.settings, parcel, answer, seconds)
        except Exception as error:
            logger.warning("An attempt went unrecorded, and will be repeated", extra={"error": type(error).__name__})
        else:
            facts = {"status": answer.status_code, "cause": answer.error and answer.error.code}
            logger.info("Delivery attempted", extra=facts)
        return None
