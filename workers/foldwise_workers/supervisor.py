"""Keeps one warm fit process, and watches it: for time, memory, death, and work that is no longer wanted.

Fits run apart because C code ignores signals and can starve a heartbeat thread. The process is started with
`subprocess`, since forking after OpenMP hangs and Celery's children may not use `multiprocessing`.
"""

import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile

from foldwise.infra.settings import Settings
from foldwise.infra.supervision import death, excess
from foldwise.work.records import Broken
from foldwise_client.schemas.common import Reason
from foldwise_workers.fit_status import SIZE, FitStatus
from foldwise_workers.messages import OUTPUT, Assignment, Output

POLL_SECONDS = 0.1
# Slots are the parallelism. A lone fit is given more threads through `FitStatus`.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Supervisor:
    """Use it from one thread, which must outlive the process: Linux kills the process when that thread ends."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._shared = TemporaryFile()  # noqa: SIM115
        self._shared.truncate(SIZE)
        self.fit_status = FitStatus(self._shared.fileno())
        self._process: subprocess.Popen[bytes] | None = None

    def warm(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.kill()
            descriptor = self._shared.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "foldwise_workers.fit_process", str(descriptor)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                pass_fds=[descriptor],
                env=os.environ | ONE_THREAD,
                start_new_session=True,
            )
            assert self._process.stdin
            settings = self._settings.model_dump_json(exclude={"database_url", "broker_url", "webhook_ca_file"})
            self._process.stdin.write(settings.encode() + b"\n")
            os.set_blocking(self._process.stdin.fileno(), False)
        return self._process

    def kill(self) -> None:
        if process := self._process:
            with process, suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        self._process = None

    def run(self, assignment: Assignment, wanted: Callable[[], bool]) -> Output | None:
        """Has the fit process do the work. None if `wanted`, which is asked ten times a second, says no."""
        process = self.warm()
        assert process.stdin and process.stdout
        self.fit_status.reset()
        unsent, reply = memoryview(assignment.model_dump_json().encode() + b"\n"), bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdin, selectors.EVENT_WRITE)
            selector.register(process.stdout, selectors.EVENT_READ)
            while not reply.endswith(b"\n"):
                ready = {key.fileobj for key, _ in selector.select(POLL_SECONDS)}
                if process.stdout in ready:
                    if not (chunk := os.read(process.stdout.fileno(), 1 << 20)):
                        return self._broken(death("The fit", process.wait()))
                    reply += chunk
                elif process.stdin in ready:
                    with suppress(BrokenPipeError):
                        unsent = unsent[process.stdin.write(unsent) or 0 :]
                    if not unsent:
                        selector.unregister(process.stdin)
                elif not wanted():
                    self.kill()
                    return None
                elif reason := self._excess(process.pid):
                    return self._broken(reason)
        return OUTPUT.validate_json(reply)

    def _excess(self, pid: int) -> Reason | None:
        settings = self._settings
        position, _, seconds = self.fit_status.current()
        # Starting up, loading and summarising are not a fit, and must not fall to a limit set for small fits.
        limit = settings.max_fit_seconds if position is not None else max(settings.max_fit_seconds, 3600)
        return excess("The fit", pid, seconds, limit, settings.max_fit_memory_bytes)

    def _broken(self, reason: Reason) -> Broken:
        position, split, _ = self.fit_status.current()
        self.kill()
        return Broken(reason=reason, position=position, split=split)
