"""Runs the API, with its background threads and, when there is no broker, its own fit workers."""

import gc
import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from urllib.parse import urlsplit

import uvicorn

from foldwise.api import create_app
from foldwise.auth.guard import is_loopback
from foldwise.infra.helpers import HELPERS
from foldwise.infra.memory import use_one_heap
from foldwise.infra.network import Network
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise.operations.sweeper import sweep_until_stopped
from foldwise.webhooks.sender import delivering
from foldwise_client.errors import Unavailable
from foldwise_migrations.runner import latest_version, migrate
from foldwise_workers.local import default_slots, local_pool

logger = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 5


class Server(uvicorn.Server):
    def __init__(self, services: Services, *, may_be_open: bool) -> None:
        app = create_app(services, schema_version=latest_version(), may_be_open=may_be_open)
        options = {
            "timeout_graceful_shutdown": SHUTDOWN_SECONDS,
            "timeout_keep_alive": 75,
            "root_path": services.settings.path_prefix,
        }
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", **options))  # type: ignore[arg-type]
        self._services = services

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Stops the service. uvicorn's own handler would end the process before units are handed back."""
        self._services.stopping.set()
        self.force_exit, self.should_exit = self.should_exit, True


@contextmanager
def running(
    settings: Settings, *, host: str, port: int, workers: int | None, network: Network | None = None
) -> Iterator[tuple[Server, socket.socket]]:
    """Starts everything but the HTTP loop, which the caller runs on the socket."""
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        services = Services.of(settings, network=network)
        HELPERS.add_spare()
        stack.callback(services.database.engine.dispose)
        if services.database.is_sqlite:
            settings.data_dir.mkdir(parents=True, exist_ok=True)
            migrate(services.database)
        if settings.broker_url is None:
            stack.enter_context(delivering(services))
            stack.enter_context(local_pool(services, default_slots() if workers is None else workers))
        # A proxy's requests come from loopback too, whoever sent them.
        public_host = urlsplit(settings.public_url).hostname if settings.public_url else host
        server = Server(services, may_be_open=is_loopback(host) and is_loopback(public_host))
        threading.Thread(target=sweep_until_stopped, args=(services,), daemon=True).start()
        threading.Thread(target=services.notifications.relay, args=(services.stopping,), daemon=True).start()
        stack.callback(services.stopping.set)
        yield server, listener


def serve(settings: Settings, *, host: str, port: int, workers: int | None) -> None:
    use_one_heap()
    with running(settings, host=host, port=port, workers=workers) as (server, listener):
        home = f"{(settings.public_url or _url(listener)).rstrip('/')}/"
        logger.info("Foldwise is listening", extra={"url": _url(listener), "home": home, "docs": f"{home}docs"})
        # Anything but a terminal may be collecting the log, which holds only JSON.
        if sys.stdout.isatty():
            print(f"Open {home} in a browser.", flush=True)
        # Otherwise each full collection walks every object that the imports made, and stalls a request.
        gc.freeze()
        server.run([listener])


@contextmanager
def embedded(settings: Settings, *, workers: int | None = None, network: Network | None = None) -> Iterator[str]:
    """A service on a free loopback port, in a thread of this process. Gives its URL."""
    with running(settings, host="127.0.0.1", port=0, workers=workers, network=network) as (server, listener):
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = _url(listener)
        thread.start()
        try:
            yield url
        finally:
            server.handle_exit(0, None)
            thread.join(SHUTDOWN_SECONDS + 1)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        message = f"Cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}."
        raise Unavailable("cannot_listen", message, remedy="Choose another --port or --host.") from error
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    return socket.socket(family, kind, protocol, listener.detach())


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
