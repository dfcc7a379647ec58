"""Runs a worker: Celery for fits, and a thread that sends webhook deliveries."""

import os
import signal
import threading

from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise.webhooks.sender import delivering
from foldwise.work.heartbeats import beating


def run_worker(settings: Settings, *, slots: int | None, only: str | None) -> None:
    """Works until the process is told to stop. `only` is "fits", "deliveries", or None for both."""
    services = Services.of(settings)
    if only == "fits":
        _run_celery(services, slots)
        return

    # The sender hears of new deliveries through notifications.
    threading.Thread(target=services.notifications.relay, args=(services.stopping,), daemon=True).start()
    with delivering(services):
        if only == "deliveries":
            services.stop_on_signal(signal.SIGTERM)
            services.stopping.wait()
        else:
            _run_celery(services, slots)


def _run_celery(services: Services, slots: int | None) -> None:
    # A worker that only sends deliveries does without these, and without the libraries that they load.
    from foldwise_workers.celery_app import SLOTS_VARIABLE, app
    from foldwise_workers.local import default_slots, worker_name

    slots = slots or default_slots()
    os.environ[SLOTS_VARIABLE] = str(slots)

    arguments = [
        "--quiet",
        "worker",
        f"--concurrency={slots}",
        f"--hostname=foldwise-{os.getpid()}@%h",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    ]
    with beating(services, worker_name(os.getpid()), slots):
        app.start(arguments)
