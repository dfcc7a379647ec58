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

    def serve() -> None:
        slot, seen = Slot(services, worker=worker_name(os.getpid()), slots=slots), -1
        while not services.stopping.is_set():
            slot.supervisor.warm()
            seen = dispatch.wait(seen)
            slot.drain()
        slot.supervisor.kill()

    threads = [threading.Thread(target=serve, name=f"slot-{number}", daemon=True) for number in range(slots)]
    for thread in threads:
        thread.start()
    try:
        with beating(services, worker_name(os.getpid()), slots):
            yield
    finally:
        services.stopping.set()
        dispatch.wake()
        for thread in threads:
            thread.join(10)
