"""Starts a child process, sends it requests, and stops it when it takes too much time or memory.

A slot runs its fits this way, and an API its heavy work. They run apart because C code ignores signals and can starve
a heartbeat thread. `foldwise.infra.child_process` is the other end.

The child is started with `subprocess`, since forking after OpenMP hangs and Celery's children may not use
`multiprocessing`.
"""

import os
import selectors
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import psutil

from foldwise.infra import child_process
from foldwise.infra.child_process import LENGTH, with_length
from foldwise_client.schemas.common import Reason

POLL_SECONDS = 0.1
READ_BYTES = 1024**2

Watch = Callable[[], None]
"""Called ten times a second while the child works. If it raises, the child is killed and the error passes on."""


class ChildFailed(Exception):
    """The child gave no reply. `reason` is what to tell the user."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.message)
        self.reason = reason


class ChildDied(ChildFailed):
    """The child crashed, exited, or was killed by something else."""


class LimitExceeded(ChildFailed):
    """The child took too much time or memory."""


class ReplyTooLarge(Exception):
    """The child announced a reply of `size` bytes, which is more than was allowed. It was not read."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = size


class Supervisor:
    """Runs one child process, which answers one request at a time. Use it from one thread at a time.

    `module` names the module whose `main` the child runs. The child inherits `shared_descriptors`, and gets
    `environment` on top of this process's own. Where a method takes `work`, that names the request in a message to the
    user, such as "The fit".
    """

    def __init__(
        self, module: str, *, environment: Mapping[str, str] | None = None, shared_descriptors: Sequence[int] = ()
    ) -> None:
        self._connection, childs_end = socket.socketpair()
        # A frozen child must not freeze its supervisor.
        self._connection.setblocking(False)
        self._is_ready = False
        self._is_killed = False

        with childs_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", child_process.__name__, module, str(childs_end.fileno())],
                # The child exits when this pipe closes.
                stdin=subprocess.PIPE,
                # Libraries print, and may print cells.
                stdout=subprocess.DEVNULL,
                pass_fds=[childs_end.fileno(), *shared_descriptors],
                env={**os.environ, **(environment or {})},
                start_new_session=True,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self, *, work: str, watch: Watch) -> None:
        """Waits until the child has finished starting, which takes seconds. Call it before `ask`."""
        if not self._is_ready:
            self._exchange(b"", work, watch, max_reply_bytes=0)
            self._is_ready = True

    def ask(self, request: bytes, *, work: str, watch: Watch, max_reply_bytes: int) -> bytearray:
        """Sends a request and returns the reply. Raises `ChildDied`, `ReplyTooLarge`, or whatever `watch` raises."""
        return self._exchange(with_length(request), work, watch, max_reply_bytes)

    def check_limits(self, *, work: str, seconds: float, max_seconds: float, max_bytes: int) -> None:
        """Raises `LimitExceeded` if work that has run for `seconds` has taken too long, or holds too much memory."""
        if seconds > max_seconds:
            message = f"{work} ran past {max_seconds:g} seconds (FOLDWISE_MAX_FIT_SECONDS)."
            raise LimitExceeded(Reason(code="fit_timeout", message=message))

        if self._resident_bytes() > max_bytes:
            mebibytes = max_bytes / 1024**2
            message = f"{work} needed over {mebibytes:,.0f} MiB of memory (FOLDWISE_MAX_FIT_MEMORY_BYTES)."
            raise LimitExceeded(Reason(code="out_of_memory", message=message))

    def kill(self) -> None:
        """Kills the child and whatever it started, and waits until it has gone."""
        # A second signal could reach a stranger that has since been given the same process id.
        if self._is_killed:
            return
        self._is_killed = True

        with self._process, self._connection, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _exchange(self, outgoing: bytes, work: str, watch: Watch, max_reply_bytes: int) -> bytearray:
        """Sends bytes and returns the next message. After any error the child is dead, so no late reply can come."""
        try:
            return self._send_and_receive(outgoing, watch, max_reply_bytes)
        except _HungUp:
            exit_code = self._process.wait()
            self.kill()
            raise ChildDied(_cause_of_death(work, exit_code)) from None
        except BaseException:
            self.kill()
            raise

    def _send_and_receive(self, outgoing: bytes, watch: Watch, max_reply_bytes: int) -> bytearray:
        unsent = memoryview(outgoing)
        received = bytearray()

        with selectors.PollSelector() as selector:
            selector.register(self._connection, selectors.EVENT_WRITE)
            while unsent:
                self._wait_for_socket(selector, watch)
                sent_bytes = self._send(unsent)
                unsent = unsent[sent_bytes:]

            selector.modify(self._connection, selectors.EVENT_READ)
            while len(received) < LENGTH.size:
                self._wait_for_socket(selector, watch)
                received += self._receive()

            [size] = LENGTH.unpack_from(received)
            if size > max_reply_bytes:
                raise ReplyTooLarge(size)
            while len(received) < LENGTH.size + size:
                self._wait_for_socket(selector, watch)
                received += self._receive()

        del received[: LENGTH.size]
        return received

    def _wait_for_socket(self, selector: selectors.BaseSelector, watch: Watch) -> None:
        while not selector.select(POLL_SECONDS):
            # A process that the child forked can keep the socket open after the child's death.
            if not self.is_running:
                raise _HungUp
            watch()

    def _send(self, data: memoryview) -> int:
        try:
            return self._connection.send(data)
        except ConnectionError:
            raise _HungUp from None

    def _receive(self) -> bytes:
        try:
            chunk = self._connection.recv(READ_BYTES)
        except ConnectionError:
            raise _HungUp from None
        if not chunk:
            raise _HungUp
        return chunk

    def _resident_bytes(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:
            # It has just died, which the next poll will show.
            return 0


class _HungUp(Exception):
    """The child's end of the connection has gone."""


def _cause_of_death(work: str, exit_code: int) -> Reason:
    if exit_code < 0:
        signal_number = -exit_code
        how = f"by signal {signal_number} ({signal.strsignal(signal_number)})"
    else:
        how = f"with exit code {exit_code}"
    return Reason(code="fit_crashed", message=f"{work} ended its process {how}.")
