"""What the benchmarks share."""

import os
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis

MEGABYTE = 1e6


def real_table(name):
    folder = Path(os.environ.get("FOLDWISE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / name).exists():
        raise SystemExit(f"{name} is missing: point FOLDWISE_TEST_DATA at the folder of real tables.")
    return folder / name


def timed(action):
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


@contextmanager
def deployed(*, cluster=False, **options):
    """Embedded, or on its own Postgres and Redis."""
    with ExitStack() as stack:
        if cluster:
            for name, server in {"postgres": Postgres(), "redis": Redis()}.items():
                stack.callback(server.close)
                options[name] = server.start()
        yield stack.enter_context(Deployment(stack.enter_context(TemporaryDirectory()), **options))


@contextmanager
def peak_memory(processes):
    """Gives a list whose one item becomes the largest resident size that any one of the processes reached."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.02):
            for process in processes:
                with suppress(psutil.Error):
                    peak[0] = max(peak[0], process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def print_table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def fit_processes(parent):
    return [member for member in parent.family() if "foldwise_workers.fit_process" in member.cmdline()]


def helper_processes(parent):
    return [member for member in parent.family() if "foldwise_workers.helper_process" in member.cmdline()]
