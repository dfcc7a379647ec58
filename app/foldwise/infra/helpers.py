"""Runs an API's heavy work in helper processes, under the limits on time and memory that fits have.

A call and its answer are pickled by our own code, over a private socket. Callers' bytes travel inside as plain values.
"""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing import Pipe
from typing import TypeVar

from foldwise.infra.logs import current_ids
from foldwise.infra.services import Services
from foldwise.infra.supervision import death, excess
from foldwise_client.errors import FoldwiseError, TooLarge, Unavailable

Answer = TypeVar("Answer")

POLL_SECONDS = 0.1
# A helper is added only once a call has taken this long, since starting one costs more than many small calls.
SLOW_SECONDS = 0.3
MOST, KEPT, IDLE_SECONDS = 6, 2, 60


class Helper:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", "foldwise_workers.helper_process", str(theirs.fileno())]
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.started, self.idle_since = False, time.monotonic()

    def kill(self) -> None:
        with self.process, self.connection:
            self.process.kill()


class Helpers:
    """They keep nothing between calls, so one set serves the whole process."""

    def __init__(self) -> None:
        self._idle: list[Helper] = []
        self._busy = 0
        self._changed = threading.Condition()

    def run(self, services: Services, work: str, call: Callable[[], Answer]) -> Answer:
        """`work` names it in a refusal. `call` is a `partial` of a module's function, and may not use the database."""
        helper = self._take()
        try:
            answer: Answer | FoldwiseError = self._watch(helper, services, work, call)
        except BaseException:
            helper.kill()
            raise
        finally:
            self._give_back(helper)
        if isinstance(answer, FoldwiseError):
            raise answer
        return answer

    def add_spare(self) -> None:
        with self._changed:
            if not self._idle and self._busy < MOST:
                self._idle.append(Helper())
                self._changed.notify()

    def end_unused(self) -> None:
        with self._changed:
            while len(self._idle) > KEPT and time.monotonic() - self._idle[0].idle_since > IDLE_SECONDS:
                self._idle.pop(0).kill()

    def _take(self) -> Helper:
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._idle or not self._busy)
                helper = self._idle.pop() if self._idle else Helper()
                if helper.process.poll() is None:
                    self._busy += 1
                    return helper
                helper.kill()

    def _give_back(self, helper: Helper) -> None:
        with self._changed:
            self._busy, helper.idle_since = self._busy - 1, time.monotonic()
            if helper.process.poll() is None:
                self._idle.append(helper)
            self._changed.notify()

    def _watch(self, helper: Helper, services: Services, work: str, call: Callable[[], Answer]) -> Answer:
        most_seconds, most_bytes = services.settings.max_fit_seconds, services.settings.max_fit_memory_bytes
        try:
            helper.started = helper.started or helper.connection.recv()
            helper.connection.send((call, current_ids()))
            began = time.monotonic()
            while not helper.connection.poll(POLL_SECONDS):
                if services.stopping.is_set():
                    raise Unavailable("shutting_down", "The service is shutting down.", remedy="Try again shortly.")
                if (seconds := time.monotonic() - began) > SLOW_SECONDS:
                    self.add_spare()
                if reason := excess(work, helper.process.pid, seconds, most_seconds, most_bytes):
                    raise TooLarge(
                        "too_costly", reason.message, remedy="Send less, or have the operator raise that limit."
                    )
            answer: Answer = helper.connection.recv()
        except (EOFError, ConnectionError):
            remedy = "Try again. If it happens again, the machine may have too little memory for this table."
            raise Unavailable("helper_crashed", death(work, helper.process.wait()).message, remedy=remedy) from None
        return answer


HELPERS = Helpers()
