"""The Celery worker's entry point: one thin task around a slot. Celery imports this module in each pool process."""

import os
import signal
from contextlib import suppress
from functools import cache

import psutil
from celery import signals

from foldwise.infra.dispatch import FIT_TASK, celery_app
from foldwise.infra.logs import configure_logging
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise_workers.local import worker_name
from foldwise_workers.slot import Slot

SLOTS_VARIABLE = "FOLDWISE_WORKER_SLOTS"
# Ignored by default, so a child that has not set its handler yet comes to no harm.
HAND_BACK = signal.SIGURG

settings = Settings()
app = celery_app(settings.broker_url or "")
app.conf.imports = [__name__]


@cache
def _slot() -> Slot:
    services = Services.of(settings)
    signal.signal(HAND_BACK, lambda *_: services.stopping.set())
    slot = Slot(services, worker=worker_name(os.getppid()), slots=int(os.environ.get(SLOTS_VARIABLE, 1)))
    slot.supervisor.warm()
    return slot


def fit() -> None:
    _slot().drain()
    _slot().supervisor.warm()


def _start_slot(**_: object) -> None:
    configure_logging(settings.log_level)
    _slot()


def _hand_back(**_: object) -> None:
    """Tells slots to hand their units back. Celery would wait for them, and a fit may take an hour."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            child.send_signal(HAND_BACK)


def _own_logging(**_: object) -> None:
    configure_logging(settings.log_level)


app.task(name=FIT_TASK)(fit)
signals.setup_logging.connect(_own_logging)
signals.worker_process_init.connect(_start_slot)
signals.worker_shutting_down.connect(_hand_back)
