"""A pool of helper processes, in which an API does its heavy work under the time and memory limits of a fit.

A call and its answer are pickled by our own code, over a private socket. Callers' bytes travel inside as plain values.
"""

import pickle
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from foldwise.infra.logs import current_ids
from foldwise.infra.services import Services
from foldwise.infra.supervisor import ChildDied, LimitExceeded, ReplyTooLarge, Supervisor
from foldwise_client.errors import FoldwiseError, TooLarge, Unavailable

Answer = TypeVar("Answer")

HELPER_MODULE = "foldwise_workers.helper_process"
MAX_HELPERS = 6
# A helper is added only once a call has taken this long, since starting one costs more than many small calls.
SLOW_CALL_SECONDS = 0.3
# This many idle helpers are always kept. Any others end after the idle time.
KEPT_HELPERS = 2
MAX_IDLE_SECONDS = 60


@dataclass
class _IdleHelper:
    supervisor: Supervisor
    since: float = field(default_factory=time.monotonic)


class HelperPool:
    """Lends helpers to the API's threads. Helpers keep nothing between calls, so one pool serves the whole process."""

    def __init__(self) -> None:
        # The one that has been idle longest comes first.
        self._idle: list[_IdleHelper] = []
        self._busy_count = 0
        self._changed = threading.Condition()

    def run(self, services: Services, work: str, call: Callable[[], Answer]) -> Answer:
        """Runs `call` in a helper, and returns what it returns or raises its refusal.

        `call` is a `partial` of a module's function, and may not use the database. `work` names it in a refusal, such
        as "The comparison".
        """
        request = pickle.dumps((call, current_ids()))

        helper = self._borrow()
        try:
            reply = self._ask(helper, request, services, work)
        except LimitExceeded as error:
            remedy = "Send less, or have the operator raise that limit."
            raise TooLarge("too_costly", error.reason.message, remedy=remedy) from None
        except ReplyTooLarge as error:
            message = f"{work} gave {error.size:,} bytes, which is too much to load."
            remedy = "Send less, or have the operator raise FOLDWISE_MAX_FIT_MEMORY_BYTES."
            raise TooLarge("too_costly", message, remedy=remedy) from None
        except ChildDied as error:
            remedy = "Try again. If it happens again, the machine may have too little memory for this table."
            raise Unavailable("helper_crashed", error.reason.message, remedy=remedy) from None
        finally:
            self._give_back(helper)

        answer: Answer | FoldwiseError = pickle.loads(reply)
        if isinstance(answer, FoldwiseError):
            raise answer
        return answer

    def add_spare(self) -> None:
        """Starts a helper for the next call, unless one is idle or the pool is full."""
        with self._changed:
            if not self._idle and self._busy_count < MAX_HELPERS:
                self._idle.append(_IdleHelper(Supervisor(HELPER_MODULE)))
                self._changed.notify()

    def end_unused(self) -> None:
        """Ends the helpers that a burst of calls left behind."""
        cutoff = time.monotonic() - MAX_IDLE_SECONDS
        with self._changed:
            while len(self._idle) > KEPT_HELPERS and self._idle[0].since < cutoff:
                unused = self._idle.pop(0)
                unused.supervisor.kill()

    def end_idle(self) -> None:
        """Ends every helper that is not at work. A later service starts its own, from the environment as it is then."""
        with self._changed:
            while self._idle:
                self._idle.pop().supervisor.kill()

    def _borrow(self) -> Supervisor:
        """Takes an idle helper, or starts the first. While all are busy, it waits for one of them or for a spare."""
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._idle or self._busy_count == 0)
                helper = self._idle.pop().supervisor if self._idle else Supervisor(HELPER_MODULE)
                if helper.is_running:
                    self._busy_count += 1
                    return helper
                helper.kill()

    def _give_back(self, helper: Supervisor) -> None:
        with self._changed:
            self._busy_count -= 1
            if helper.is_running:
                self._idle.append(_IdleHelper(helper))
            self._changed.notify()

    def _ask(self, helper: Supervisor, request: bytes, services: Services, work: str) -> bytearray:
        # Starting up does not count towards the limits.
        helper.wait_until_ready(work=work, watch=lambda: _refuse_if_stopping(services))
        started_at = time.monotonic()

        def watch() -> None:
            _refuse_if_stopping(services)
            seconds = time.monotonic() - started_at
            if seconds > SLOW_CALL_SECONDS:
                self.add_spare()
            helper.check_limits(
                work=work,
                seconds=seconds,
                max_seconds=services.settings.max_fit_seconds,
                max_bytes=services.settings.max_fit_memory_bytes,
            )

        return helper.ask(request, work=work, watch=watch, max_reply_bytes=services.settings.max_reply_bytes)


def _refuse_if_stopping(services: Services) -> None:
    if services.stopping.is_set():
        raise Unavailable("shutting_down", "The service is shutting down.", remedy="Try again shortly.")


HELPERS = HelperPool()
