"""The embedded pool: the same slots as a Celery worker's, as threads of the API process."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import cpu_count

from foldwise.infra.dispatch import LocalDispatch
from foldwise.infra.services import Services
from foldwise.work.heartbeats import beating
from foldwise_workers.slot import Slot

# How long each slot gets to hand its unit back.
STOP_SECONDS = 10


def default_slots() -> int:
    """One per core that this process may use, which in a container can be fewer than the machine has."""
    return int(cpu_count())


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


@contextmanager
def local_pool(services: Services, slots: int) -> Iterator[None]:
    """Runs slots as threads. On the way out, running units are handed back for the next start."""
    dispatch = services.dispatch
    assert isinstance(dispatch, LocalDispatch)
    worker = worker_name(os.getpid())

    def run_slot() -> None:
        slot = Slot(services, worker=worker, slots=slots)
        wake_ups_seen = None
        while not services.stopping.is_set():
            slot.fitter.warm()
            wake_ups_seen = dispatch.wait(wake_ups_seen)
            slot.drain()
        slot.fitter.kill()

    threads = [threading.Thread(target=run_slot, name=f"slot-{number}", daemon=True) for number in range(slots)]
    for thread in threads:
        thread.start()

    try:
        with beating(services, worker, slots):
            yield
    finally:
        services.stopping.set()
        dispatch.wake()
        for thread in threads:
            thread.join(STOP_SECONDS)
