"""Runs a Celery worker."""

import os

from foldwise.infra.settings import Settings
from foldwise_workers.local import default_slots


def work(settings: Settings, *, slots: int | None) -> None:
    from foldwise_workers.celery_app import SLOTS_VARIABLE, app

    os.environ[SLOTS_VARIABLE] = str(slots := slots or default_slots())
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", f"--concurrency={slots}", f"--hostname=foldwise-{os.getpid()}@%h", *quiet])
