"""Runs a worker: Celery for fits, and a thread that sends webhook deliveries."""

import os
import signal
import threading
from contextlib import nullcontext

from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise.webhooks.sender import delivering
from foldwise.work.heartbeats import beating


def work(settings: Settings, *, slots: int | None, only: str | None) -> None:
    services = Services.of(settings)
    if only != "fits":
        threading.Thread(target=services.notifications.relay, args=(services.stopping,), daemon=True).start()
    with nullcontext() if only == "fits" else delivering(services):
        if only == "deliveries":
            signal.signal(signal.SIGTERM, lambda *_: services.stopping.set())
            services.stopping.wait()
        else:
            _serve_fits(services, slots)


def _serve_fits(services: Services, slots: int | None) -> None:
    from foldwise_workers.celery_app import SLOTS_VARIABLE, app
    from foldwise_workers.local import default_slots, worker_name

    os.environ[SLOTS_VARIABLE] = str(slots := slots or default_slots())
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    with beating(services, worker_name(os.getpid()), slots):
        app.start(["--quiet", "worker", f"--concurrency={slots}", f"--hostname=foldwise-{os.getpid()}@%h", *quiet])
