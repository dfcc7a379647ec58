"""Wakes fit workers: threads of this process in the embedded mode, and Celery workers in a cluster.

A message says only "there may be work". The worker then claims from the database, so a lost message costs a
delay until the next sweep, and a doubled one costs a query.
"""

import logging
import os
import threading
import time
from typing import TYPE_CHECKING, Protocol
from urllib.parse import parse_qsl, urlsplit

if TYPE_CHECKING:
    from celery import Celery

logger = logging.getLogger(__name__)

FIT_TASK = "foldwise.fit"
QUEUE = "foldwise"
# The pause after a failed publish, so that a frozen broker does not stall every request.
PAUSE_SECONDS = 2
REDIS_SCHEMES = ("redis", "rediss", "redis+socket")


class Dispatch(Protocol):
    """A way to wake workers."""

    def wake(self) -> None:
        """Tells workers that there may be work. It never raises."""

    def waiting(self) -> int:
        """Counts the wake-ups that no worker has taken yet. Raises if the broker cannot be reached."""


class LocalDispatch:
    """Wakes slots that are threads of this process."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._wake_ups = 0

    def wake(self) -> None:
        with self._changed:
            self._wake_ups += 1
            self._changed.notify_all()

    def waiting(self) -> int:
        return 0

    def wait(self, wake_ups_seen: int | None) -> int:
        """Waits for a wake-up that the caller has not seen, and returns the count to pass next time.

        With None it returns at once, so that a new slot looks for work that was queued before it started.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._wake_ups != wake_ups_seen)
            return self._wake_ups


class CeleryDispatch:
    """Wakes Celery workers through Redis."""

    def __init__(self, app: "Celery") -> None:
        self._app = app
        self._paused_until = 0.0

    def wake(self) -> None:
        if time.monotonic() < self._paused_until:
            return

        try:
            # One is enough: whoever takes it wakes the next. A long evaluation would otherwise leave one for each unit.
            if not self.waiting():
                self._app.send_task(FIT_TASK, ignore_result=True)
        except Exception as error:
            self._paused_until = time.monotonic() + PAUSE_SECONDS
            facts = {"error": type(error).__name__}
            logger.warning("The broker took no message; the sweeper will try again", extra=facts)

    def waiting(self) -> int:
        with self._app.pool.acquire(block=True) as connection:
            redis = connection.default_channel.client
            return int(redis.llen(QUEUE))


def broker_warning(url: str) -> str | None:
    """What an operator should be told about this broker at start-up, if anything."""
    parts = urlsplit(url)
    if parts.scheme not in REDIS_SCHEMES:
        return "FOLDWISE_BROKER_URL names an unsupported broker, and workers may never be woken. Use Redis."

    # If the option is given twice, the last one counts.
    options = dict(parse_qsl(parts.query))
    checks_certificate = options.get("ssl_cert_reqs") in ("required", "CERT_REQUIRED")
    if parts.scheme == "rediss" and not checks_certificate:
        return "Redis's certificate is not checked. Add ?ssl_cert_reqs=required to FOLDWISE_BROKER_URL."
    return None


def celery_app(broker_url: str) -> "Celery":
    """Builds the Celery application that both senders and workers use.

    With these settings the broker never redelivers, and a worker outlives a Redis restart. Leases recover lost work.
    """
    # The embedded mode never needs Celery, which is slow to import.
    from celery import Celery

    # Celery lets these override any setting, and the host may have set them for something else.
    for name in list(os.environ):
        if name.startswith("CELERY_"):
            del os.environ[name]

    app = Celery("foldwise")
    app.conf.update(
        broker_url=broker_url,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "ack_emulation": False,
            "max_retries": 0,
            "socket_timeout": 2,
            "socket_connect_timeout": 2,
            "socket_keepalive": True,
        },
        accept_content=["json"],
        task_default_queue=QUEUE,
        task_acks_late=False,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_prefetch_count_reduction=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_pool_start_method="spawn",
        worker_proc_alive_timeout=60,
    )
    return app
