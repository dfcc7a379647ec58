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

# How the worker tells its pool processes how many of them there are.
SLOTS_VARIABLE = "FOLDWISE_WORKER_SLOTS"
# This signal is ignored by default, so a pool process that has not set its handler yet comes to no harm.
HAND_BACK_SIGNAL = signal.SIGURG

settings = Settings()
app = celery_app(settings.broker_url or "")
app.conf.imports = [__name__]


def fit() -> None:
    """The only task: does units until none is left."""
    slot = _slot()
    slot.drain()
    # The last unit may have cost the slot its fit process.
    slot.fitter.warm()


@cache
def _slot() -> Slot:
    """This pool process's slot, which the first call starts."""
    services = Services.of(settings)
    services.stop_on_signal(HAND_BACK_SIGNAL)
    # A pool process ends without running exit handlers.
    signals.worker_process_shutdown.connect(lambda **_: services.tracing.close(), weak=False)

    slots = int(os.environ.get(SLOTS_VARIABLE, 1))
    slot = Slot(services, worker=worker_name(os.getppid()), slots=slots)
    slot.fitter.warm()
    return slot


def _use_json_logging(**_: object) -> None:
    configure_logging(settings.log_level)


def _start_slot(**_: object) -> None:
    _use_json_logging()
    _slot()


def _hand_back_units(**_: object) -> None:
    """Tells slots to hand their units back. Celery would wait for them, and a fit may take an hour."""
    for pool_process in psutil.Process().children():
        with suppress(psutil.Error):
            pool_process.send_signal(HAND_BACK_SIGNAL)


app.task(name=FIT_TASK)(fit)
signals.setup_logging.connect(_use_json_logging)
signals.worker_process_init.connect(_start_slot)
signals.worker_shutting_down.connect(_hand_back_units)
