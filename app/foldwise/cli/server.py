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

# How long open requests get to finish.
SHUTDOWN_SECONDS = 5
# Longer than a proxy's usual 60 seconds, so that the proxy is the one to close an idle connection.
KEEP_ALIVE_SECONDS = 75


def serve(settings: Settings, *, host: str, port: int, workers: int | None) -> None:
    """Runs the service until the process is told to stop."""
    use_one_heap()
    with running(settings, host=host, port=port, workers=workers) as (server, listener):
        url = _url_of(listener)
        home = (settings.public_url or url).rstrip("/") + "/"
        logger.info("Foldwise is listening", extra={"url": url, "home": home, "docs": f"{home}docs"})
        # Anything but a terminal may be collecting the log, which holds only JSON.
        if sys.stdout.isatty():
            print(f"Open {home} in a browser.", flush=True)

        # Otherwise each full collection walks every object that the imports made, and stalls a request.
        gc.freeze()
        server.run([listener])


@contextmanager
def embedded(settings: Settings, *, workers: int | None = None, network: Network | None = None) -> Iterator[str]:
    """Runs the service on a free loopback port, in a thread of this process, and gives its URL."""
    with running(settings, host="127.0.0.1", port=0, workers=workers, network=network) as (server, listener):
        url = _url_of(listener)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.stop()
            thread.join(SHUTDOWN_SECONDS + 1)


class Server(uvicorn.Server):
    """The HTTP server. When it stops, it tells the rest of the service to stop too."""

    def __init__(self, services: Services, *, may_be_open: bool) -> None:
        app = create_app(services, schema_version=latest_version(), may_be_open=may_be_open)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            root_path=services.settings.path_prefix,
        )
        super().__init__(config)
        self._services = services

    def stop(self) -> None:
        """Begins to shut down. A second call no longer waits for open requests."""
        if self.should_exit:
            self.force_exit = True
            return
        self.should_exit = True
        self._services.stopping.set()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Handles SIGINT and SIGTERM. uvicorn's own handler would end the process before units are handed back."""
        self.stop()


@contextmanager
def running(
    settings: Settings, *, host: str, port: int, workers: int | None, network: Network | None = None
) -> Iterator[tuple[Server, socket.socket]]:
    """Starts everything but the HTTP loop, which the caller runs on the socket."""
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        services = Services.of(settings, network=network)
        stack.callback(services.tracing.close)
        stack.callback(services.database.engine.dispose)
        # A helper takes seconds to start, so it should not wait for the first upload.
        HELPERS.add_spare()
        stack.callback(HELPERS.end_idle)

        if services.database.is_sqlite:
            settings.data_dir.mkdir(parents=True, exist_ok=True)
            migrate(services.database)

        if settings.broker_url is None:
            slots = default_slots() if workers is None else workers
            stack.enter_context(delivering(services))
            stack.enter_context(local_pool(services, slots))

        server = Server(services, may_be_open=_is_local_only(settings, host))
        threading.Thread(target=sweep_until_stopped, args=(services,), daemon=True).start()
        threading.Thread(target=services.notifications.relay, args=(services.stopping,), daemon=True).start()
        stack.callback(services.stopping.set)
        yield server, listener


def _is_local_only(settings: Settings, host: str) -> bool:
    """Whether only programs on this machine can reach the service."""
    if not is_loopback(host):
        return False
    if settings.public_url is None:
        return True
    # A proxy's requests come from loopback too, whoever sent them.
    return is_loopback(urlsplit(settings.public_url).hostname)


def _listen(host: str, port: int) -> socket.socket:
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, socket_type, protocol, _, address = addresses[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", error)
        message = f"Cannot listen on {host}:{port}: {cause}."
        raise Unavailable("cannot_listen", message, remedy="Choose another --port or --host.") from error

    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    return socket.socket(family, socket_type, protocol, listener.detach())


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if listener.family == socket.AF_INET6:
        host = f"[{host}]"
    return f"http://{host}:{port}"
