"""A slot's handle on its fit process: keeps one warm, hands it units, and says which model is to blame if it fails."""

from collections.abc import Callable
from tempfile import TemporaryFile

from foldwise.core.experiment.units import SummaryUnit
from foldwise.infra.settings import Settings
from foldwise.infra.supervisor import ChildDied, LimitExceeded, ReplyTooLarge, Supervisor
from foldwise.work.records import Broken
from foldwise_client.schemas.common import Reason
from foldwise_workers.fit_status import SIZE, CurrentFit, FitStatus
from foldwise_workers.messages import UNIT_OUTCOME, Assignment, UnitOutcome

FIT_MODULE = "foldwise_workers.fit_process"
# How a fit process is told its settings, and the file that holds its `FitStatus`.
SETTINGS_VARIABLE = "FOLDWISE_FIT_PROCESS_SETTINGS"
STATUS_VARIABLE = "FOLDWISE_FIT_PROCESS_STATUS"

# Slots are the parallelism. A lone fit is given more threads through `FitStatus`.
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}
# Starting up, loading and summarising are not a fit, and must not fall to a limit set for small fits.
MIN_SECONDS_OUTSIDE_FITS = 3600
THE_FIT = "The fit"


class _NotWanted(Exception):
    """The unit was canceled or taken over, or the worker is stopping."""


class Fitter:
    """Runs units in a fit process, and starts a new process whenever the last one has gone.

    Use it from one thread, which must outlive the process: Linux kills the process when that thread ends.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._supervisor: Supervisor | None = None

        self._status_file = TemporaryFile()  # noqa: SIM115
        self._status_file.truncate(SIZE)
        self.fit_status = FitStatus(self._status_file.fileno())

    def warm(self) -> Supervisor:
        """Starts a fit process unless one is running, so that its imports are done before work comes."""
        if self._supervisor is None or not self._supervisor.is_running:
            self.kill()
            self._supervisor = self._start()
        return self._supervisor

    def kill(self) -> None:
        if self._supervisor is not None:
            self._supervisor.kill()

    def run(self, assignment: Assignment, is_wanted: Callable[[], bool]) -> UnitOutcome | None:
        """Has the fit process do a unit, and returns the outcome.

        `is_wanted` is asked ten times a second. Once it says no, the process is killed and None is returned.
        """
        supervisor = self.warm()
        self.fit_status.reset()
        checked_fit = self.fit_status.current()

        def watch() -> None:
            nonlocal checked_fit
            if not is_wanted():
                raise _NotWanted
            checked_fit = self.fit_status.current()
            self._check_limits(supervisor, checked_fit)

        request = assignment.model_dump_json().encode()
        is_summary = isinstance(assignment.unit, SummaryUnit)
        max_reply_bytes = self._settings.max_result_bytes if is_summary else self._settings.max_reply_bytes
        try:
            supervisor.wait_until_ready(work=THE_FIT, watch=watch)
            reply = supervisor.ask(request, work=THE_FIT, watch=watch, max_reply_bytes=max_reply_bytes)
        except _NotWanted:
            return None
        except ReplyTooLarge as error:
            return _too_large(error.size, is_summary=is_summary)
        except LimitExceeded as error:
            # The status is not read again: the next model may have begun between the check and the kill.
            return _blame(checked_fit, error.reason)
        except ChildDied as error:
            return _blame(self.fit_status.current(), error.reason)
        return UNIT_OUTCOME.validate_json(reply)

    def _start(self) -> Supervisor:
        descriptor = self._status_file.fileno()
        settings_json = self._settings.model_dump_json(exclude={"database_url", "broker_url", "webhook_ca_file"})
        environment = ONE_THREAD | {SETTINGS_VARIABLE: settings_json, STATUS_VARIABLE: str(descriptor)}
        return Supervisor(FIT_MODULE, environment=environment, shared_descriptors=[descriptor])

    def _check_limits(self, supervisor: Supervisor, fit: CurrentFit) -> None:
        max_seconds = self._settings.max_fit_seconds
        if fit.position is None:
            max_seconds = max(max_seconds, MIN_SECONDS_OUTSIDE_FITS)
        max_bytes = self._settings.max_fit_memory_bytes
        supervisor.check_limits(work=THE_FIT, seconds=fit.seconds, max_seconds=max_seconds, max_bytes=max_bytes)


def _too_large(size: int, *, is_summary: bool) -> Broken:
    if is_summary:
        message = (
            f"The result takes {size:,} bytes, which is more than FOLDWISE_MAX_RESULT_BYTES allows. "
            "Ask for fewer models, metrics or segments, or have the operator raise that limit."
        )
    else:
        message = (
            f"One unit of work gave {size:,} bytes, which is too much to load. "
            "Ask for fewer models, metrics or folds, or have the operator raise FOLDWISE_MAX_FIT_MEMORY_BYTES."
        )
    return Broken(reason=Reason(code="result_too_large", message=message), is_final=True)


def _blame(fit: CurrentFit, reason: Reason) -> Broken:
    return Broken(reason=reason, position=fit.position, split=fit.split)
