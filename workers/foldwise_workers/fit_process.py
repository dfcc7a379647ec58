"""The process that fits. It gets assignments from its slot's `Fitter`, and replies with their outcomes, as JSON."""

import ctypes
import logging
import os
import signal
import sys
from importlib import import_module

from foldwise.core.models.libraries.sklearn import ESTIMATORS
from foldwise.infra import memory
from foldwise.infra.child_process import Parent
from foldwise.infra.logs import configure_logging, log_context
from foldwise.infra.settings import Settings
from foldwise_workers.fit_status import FitStatus
from foldwise_workers.fitter import SETTINGS_VARIABLE, STATUS_VARIABLE
from foldwise_workers.messages import Assignment, UnitOutcome, broken_by
from foldwise_workers.runner import Runner

logger = logging.getLogger(__name__)

PR_SET_PDEATHSIG = 1


def main(parent: Parent) -> None:
    _die_with_the_slot()
    settings = Settings.model_validate_json(os.environ[SETTINGS_VARIABLE])
    configure_logging(settings.log_level)
    fit_status = FitStatus(int(os.environ[STATUS_VARIABLE]))
    runner = Runner(settings, fit_status)

    # Loaded now, so that no fit is timed with its imports.
    for module in {estimator.module for estimator in ESTIMATORS}:
        import_module(module)
    memory.keep_for_reuse()

    for request in parent.requests():
        assignment = Assignment.model_validate_json(request)
        output = _do(runner, assignment)
        parent.reply(output.model_dump_json().encode())


def _do(runner: Runner, assignment: Assignment) -> UnitOutcome:
    with log_context(evaluation_id=assignment.evaluation.id):
        try:
            return runner.run(assignment)
        except Exception as error:
            logger.exception("A unit failed")
            return broken_by(error)


def _die_with_the_slot() -> None:
    """Asks Linux to kill this process when its slot ends.

    Every child has a thread that exits with the parent, but a fit's C code can keep that thread from running.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
