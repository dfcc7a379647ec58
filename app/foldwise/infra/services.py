"""The adapters that routes and handlers share. The embedded mode and a cluster differ only in these."""

import threading
from dataclasses import dataclass, field
from functools import partial

from foldwise.infra.blobs import Blobs, open_blobs
from foldwise.infra.database import Database
from foldwise.infra.dispatch import CeleryDispatch, Dispatch, LocalDispatch, celery_app
from foldwise.infra.network import Network, fresh_transport
from foldwise.infra.notifications import Notifications
from foldwise.infra.settings import Settings


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    blobs: Blobs
    dispatch: Dispatch
    notifications: Notifications
    network: Network
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set when the process begins to shut down."""

    @classmethod
    def of(cls, settings: Settings, *, network: Network | None = None) -> "Services":
        database = Database(settings)
        dispatch = CeleryDispatch(celery_app(settings.broker_url)) if settings.broker_url else LocalDispatch()
        notifications = Notifications(database, other_processes=settings.broker_url is not None)
        network = network or Network(transport=partial(fresh_transport, settings.webhook_ca_file))
        return cls(settings, database, open_blobs(settings), dispatch, notifications, network)
