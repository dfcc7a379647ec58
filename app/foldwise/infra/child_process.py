"""The entry point of every child process, and its end of the connection to `foldwise.infra.supervisor`.

It is run as `python -m foldwise.infra.child_process MODULE SOCKET`. It imports MODULE and calls its `main(parent)`,
which answers one request after another.

Each message is a length and then that many bytes. The child's first message is empty, and says that it is ready.
"""

import gc
import os
import select
import socket
import struct
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

LENGTH = struct.Struct("!Q")


def with_length(message: bytes) -> bytes:
    """A message as it travels."""
    return LENGTH.pack(len(message)) + message


class Parent:
    """A child's connection to the process that started it."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")

    def requests(self) -> Iterator[bytes]:
        """Says that this process is ready, and yields requests until the parent hangs up. Each needs one `reply`."""
        # A warning can quote a cell.
        warnings.simplefilter("ignore")
        # Otherwise each full collection walks every object that the imports made.
        gc.freeze()
        gc.enable()
        self.reply(b"")

        while True:
            header = self._incoming.read(LENGTH.size)
            if len(header) < LENGTH.size:
                return
            [length] = LENGTH.unpack(header)

            request = self._incoming.read(length)
            if len(request) < length:
                return
            yield request

    def reply(self, message: bytes) -> None:
        self._connection.sendall(with_length(message))

    def asks_within(self, seconds: float) -> bool:
        """Waits for the next request, without reading it. Returns whether it came in time."""
        # `select.select` fails on the high descriptor that a busy parent may have passed.
        poller = select.poll()
        poller.register(self._connection, select.POLLIN)
        return bool(poller.poll(seconds * 1000))


def main(module_name: str, socket_descriptor: int) -> None:
    # Imports make many objects and little garbage, so collecting during them only slows the start.
    gc.disable()
    threading.Thread(target=_exit_with_the_parent, daemon=True).start()

    connection = socket.socket(fileno=socket_descriptor)
    # A program that a library starts must not hold the connection open after this process has died.
    connection.set_inheritable(False)

    module = import_module(module_name)
    with suppress(ConnectionError):
        module.main(Parent(connection))


def _exit_with_the_parent() -> None:
    """Nothing is ever written to standard input, so the read returns only when the parent has gone."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main(module_name=sys.argv[1], socket_descriptor=int(sys.argv[2]))
