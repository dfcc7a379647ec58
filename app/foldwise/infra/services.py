"""The adapters that routes and handlers share. The embedded mode and a cluster differ only in these."""

import signal
import threading
from dataclasses import dataclass, field
from functools import partial

from foldwise.infra.blobs import Blobs, open_blobs
from foldwise.infra.database import Database
from foldwise.infra.dispatch import CeleryDispatch, Dispatch, LocalDispatch, celery_app
from foldwise.infra.network import Network, fresh_transport
from foldwise.infra.notifications import Notifications
from foldwise.infra.settings import Settings
from foldwise.infra.tracing import Tracing


@dataclass(frozen=True)
class Services:
    """Everything outside the process that it talks to. Each entry point builds one and passes it down."""

    settings: Settings
    database: Database
    blobs: Blobs
    dispatch: Dispatch
    notifications: Notifications
    network: Network
    tracing: Tracing = field(default_factory=Tracing)
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set when the process begins to shut down."""

    @classmethod
    def of(cls, settings: Settings, *, network: Network | None = None) -> "Services":
        """Builds the adapters that the settings ask for. Tests pass a fake `network`."""
        database = Database(settings)
        dispatch = CeleryDispatch(celery_app(settings.broker_url)) if settings.broker_url else LocalDispatch()
        if network is None:
            network = Network(transport=partial(fresh_transport, settings.webhook_ca_file))

        return cls(
            settings=settings,
            database=database,
            blobs=open_blobs(settings),
            dispatch=dispatch,
            notifications=Notifications(database, other_processes=settings.broker_url is not None),
            network=network,
            tracing=Tracing.from_environment(),
        )

    def stop_on_signal(self, signal_number: signal.Signals) -> None:
        """Sets `stopping` when the signal comes."""

        def handle(*_: object) -> None:
            # A handler interrupts the main thread, which may be inside `stopping.wait` and hold the event's lock.
            # Setting the event here would then wait for ever.
            threading.Thread(target=self.stopping.set, daemon=True).start()

        signal.signal(signal_number, handle)
