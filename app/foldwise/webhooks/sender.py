"""The loop that sends deliveries. It has a thread to itself, so that they need neither the broker nor a fit slot."""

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

# Each attempt under way takes one place, so a receiver that hangs can hold only a few.
PLACES_PER_WEBHOOK = 4
PLACES_IN_ALL = 512

SHORTEST_REST_SECONDS = 0.05
REST_AFTER_ERROR_SECONDS = 1


@contextmanager
def delivering(services: Services) -> Iterator[None]:
    """Send deliveries in a thread while the block runs. On the way out, attempts under way are handed back."""

    def run_sender() -> None:
        asyncio.run(Sender(services).run())

    thread = threading.Thread(target=run_sender, name="webhooks", daemon=True)
    thread.start()
    try:
        yield
    finally:
        services.stopping.set()
        services.notifications.deliver(TOPIC)
        thread.join(timeout=5)


class Sender:
    """Claims the deliveries that are due, and makes many attempts at once."""

    def __init__(self, services: Services) -> None:
        self._services = services
        # Each attempt under way, with the id of its webhook.
        self._attempts: dict[asyncio.Task[None], str] = {}

    async def run(self) -> None:
        """Send deliveries until the service stops."""
        # Name look-ups block a thread each, and slow ones must not leave the database without any.
        threads = ThreadPoolExecutor(max_workers=2 * PLACES_IN_ALL)
        asyncio.get_running_loop().set_default_executor(threads)

        with self._services.notifications.watching(TOPIC) as watch:
            while not self._services.stopping.is_set():
                rest_seconds = await self._start_due_attempts()
                await watch.wait(max(rest_seconds, SHORTEST_REST_SECONDS))

        for attempt in self._attempts:
            attempt.cancel()
        await asyncio.gather(*self._attempts, return_exceptions=True)

    async def _start_due_attempts(self) -> float:
        """Start an attempt at each delivery that is due and has a place. Return the seconds until more will be."""
        places_taken = Counter(self._attempts.values())
        try:
            claimed, rest_seconds = await asyncio.to_thread(self._claim, places_taken)
        except Exception as error:
            logger.warning("Deliveries could not be claimed", extra={"error": type(error).__name__})
            return REST_AFTER_ERROR_SECONDS

        for outgoing in claimed:
            attempt = asyncio.create_task(self._attempt(outgoing))
            self._attempts[attempt] = outgoing.webhook_id
            attempt.add_done_callback(self._free_place)
        return rest_seconds

    def _free_place(self, attempt: asyncio.Task[None]) -> None:
        del self._attempts[attempt]
        self._services.notifications.deliver(TOPIC)

    def _claim(self, places_taken: Counter[str]) -> tuple[list[Outgoing], float]:
        """Claim the deliveries that are due. Return them, and the seconds until more will be."""
        with self._services.database.read() as db:
            turns = deliveries.next_turns(db)

        places, rest_seconds = _share_places(turns, places_taken)
        if not places:
            return [], rest_seconds

        with self._services.database.write() as db:
            claimed = deliveries.claim(db, self._services.settings, places)
        return claimed, rest_seconds

    async def _attempt(self, outgoing: Outgoing) -> None:
        started = time.monotonic()
        answer = None
        with log_context(delivery_id=outgoing.lease.id, webhook_id=outgoing.webhook_id, event_id=outgoing.event_id):
            try:
                answer = await send(self._services, outgoing)
            finally:
                seconds = time.monotonic() - started
                await asyncio.to_thread(self._record, outgoing, answer, seconds)

    def _record(self, outgoing: Outgoing, answer: Answer | None, seconds: float) -> None:
        """Store how an attempt went. One with no answer was cancelled, and its delivery is handed back."""
        try:
            with self._services.database.write() as db:
                if answer is None:
                    outgoing.lease.renew(db, seconds=0)
                    return
                deliveries.record(db, self._services.settings, outgoing, answer, seconds)
        except Exception as error:
            logger.warning("An attempt went unrecorded, and will be repeated", extra={"error": type(error).__name__})
            return

        cause = answer.error.code if answer.error else None
        logger.info("Delivery attempted", extra={"status": answer.status_code, "cause": cause})


def _share_places(turns: list[deliveries.Turn], places_taken: Counter[str]) -> tuple[Counter[str], float]:
    """Give the free places to the webhooks that are due, in turn.

    Return the places by webhook id, and the seconds until the first turn of a webhook that has a place free. A
    webhook with none needs no timer, since the end of an attempt wakes the sender.
    """
    places = Counter[str]()
    free_in_all = PLACES_IN_ALL - places_taken.total()
    rest_seconds = math.inf
    for turn in turns:
        free_for_webhook = PLACES_PER_WEBHOOK - places_taken[turn.webhook_id]
        free = min(free_for_webhook, free_in_all)
        if free == 0:
            continue

        rest_seconds = min(rest_seconds, turn.seconds_until_due)
        if turn.seconds_until_due <= 0:
            places[turn.webhook_id] = free
            free_in_all -= free
    return places, rest_seconds
