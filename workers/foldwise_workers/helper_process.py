"""The process in which an API reads uploads and plans evaluations. See `foldwise.infra.helpers`."""

import gc
import os
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

from foldwise.infra import memory
from foldwise.infra.logs import configure_logging, log_context
from foldwise.infra.outages import refusal_for

# After a pause this long, freed memory goes back to the system.
QUIET_SECONDS = 1


def main() -> None:
    threading.Thread(target=_end_with_the_api, daemon=True).start()
    configure_logging("warning")
    memory.use_one_heap()
    import_module("foldwise.evaluations.planning")
    # A warning can quote a cell.
    warnings.simplefilter("ignore")
    gc.freeze()
    with suppress(EOFError, ConnectionError), Connection(int(sys.argv[1])) as connection:
        connection.send(True)
        while True:
            connection.send(_answer(*connection.recv()))
            if not connection.poll(QUIET_SECONDS):
                gc.collect()
                memory.release_unused()


def _answer(call: Callable[[], object], ids: dict[str, str]) -> object:
    with log_context(**ids):
        try:
            return call()
        except Exception as error:
            return refusal_for(error)


def _end_with_the_api() -> None:
    """Nothing is ever written to standard input, which closes when the API ends."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main()
