"""The process that fits. It reads its settings and then assignments from standard input, one JSON line each."""

import gc
import logging
import os
import signal
import sys
import warnings
from importlib import import_module

from foldwise.core.models.libraries.sklearn import ESTIMATORS
from foldwise.infra.logs import configure_logging, log_context
from foldwise.infra.memory import keep_for_reuse
from foldwise.infra.settings import Settings
from foldwise_workers.fit_status import FitStatus
from foldwise_workers.messages import Assignment, Output, broken_by
from foldwise_workers.runner import Runner

logger = logging.getLogger("foldwise_workers.fit_process")

PR_SET_PDEATHSIG = 1


def main() -> None:
    # Libraries print. Replies keep the pipe to themselves.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if not (first := sys.stdin.buffer.readline()):
        return
    settings = Settings.model_validate_json(first)
    configure_logging(settings.log_level)
    runner = Runner(settings, FitStatus(int(sys.argv[1])))
    for module in {estimator.module for estimator in ESTIMATORS}:
        import_module(module)
    # A warning can quote a cell.
    warnings.simplefilter("ignore")
    # Otherwise each full collection walks every object that the imports made.
    gc.freeze()
    keep_for_reuse()
    for line in sys.stdin.buffer:
        replies.write(_do(runner, Assignment.model_validate_json(line)).model_dump_json().encode() + b"\n")
        replies.flush()


def _do(runner: Runner, assignment: Assignment) -> Output:
    with log_context(evaluation_id=assignment.evaluation.id):
        try:
            return runner.fit(assignment) if assignment.unit.kind == "fit" else runner.summarise(assignment)
        except Exception as error:
            logger.exception("A unit failed")
            return broken_by(error)


if __name__ == "__main__":
    main()
