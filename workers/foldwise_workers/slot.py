"""One worker slot: claims a unit, has its fit process do it, records the outcome, and goes on while there is work."""

import logging
import time
from dataclasses import dataclass, field

from opentelemetry.trace import SpanKind
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from foldwise.infra.database import after_commit
from foldwise.infra.garbage import delete_quietly
from foldwise.infra.leases import Lease
from foldwise.infra.logs import log_context
from foldwise.infra.schema_version import WrongSchema
from foldwise.infra.services import Services
from foldwise.infra.tracing import Attributes, mark_failed
from foldwise.work import queue, states
from foldwise.work.files import fitted_model_key
from foldwise.work.records import Broken, Fitted
from foldwise.work.tables import EvaluationRow, UnitRow
from foldwise_workers import handlers
from foldwise_workers.fitter import Fitter
from foldwise_workers.messages import UnitOutcome, broken_by

logger = logging.getLogger(__name__)

# How often the database is asked whether a unit is still wanted. It bounds how long a canceled fit runs on.
CHECK_SECONDS = 0.5
# The pause after trouble with storage, so that a short outage does not use up a unit's attempts.
BACK_OFF_SECONDS = 3
# The pause between tries at recording an outcome while the database is down.
RETRY_SECONDS = 0.5


@dataclass
class Claim:
    """A unit that this slot holds. The times are on the monotonic clock."""

    evaluation_id: str
    lease: Lease
    kind: str
    traceparent: str | None
    output_key: str | None = None
    """Where the fit process stores what it makes."""
    claimed_at: float = field(default_factory=time.monotonic)
    checked_at: float = field(default_factory=time.monotonic)
    renewed_at: float = field(default_factory=time.monotonic)


class Slot:
    """Does one unit at a time. `worker` names the process or pool whose `slots` share this machine's cores."""

    def __init__(self, services: Services, *, worker: str, slots: int) -> None:
        self._services = services
        self._database = services.database
        self._lease_seconds = services.settings.lease_seconds
        self._worker = worker
        self._slots = slots
        self.fitter = Fitter(services.settings)

    def drain(self) -> None:
        """Works until no unit is left. It never raises: what is left undone comes back when its lease lapses."""
        try:
            claim = self._claim_next()
            while claim is not None:
                with log_context(evaluation_id=claim.evaluation_id):
                    self._do(claim)
                    claim = self._claim_next()
        except WrongSchema:
            # The log already says why. The work waits for a worker of the right release.
            return
        except Exception:
            logger.exception("A slot dropped its work")
            self.fitter.kill()

    def _do(self, claim: Claim) -> None:
        """Runs the unit and records it, as one span of its evaluation's trace."""
        attributes: Attributes = {
            "foldwise.evaluation_id": claim.evaluation_id,
            "foldwise.unit_id": claim.lease.id,
            "foldwise.attempt": claim.lease.attempt,
            "foldwise.worker": self._worker,
        }
        tracing = self._services.tracing
        with tracing.span(f"unit {claim.kind}", claim.traceparent, attributes, SpanKind.CONSUMER) as span:
            output = self._run(claim)
            if isinstance(output, Fitted):
                span.set_attribute("foldwise.fits", output.fits_run)
            if isinstance(output, Broken):
                mark_failed(span, output.reason.code)
            self._finish(claim, output)

    def _claim_next(self) -> Claim | None:
        if self._services.stopping.is_set():
            return None

        with self._database.write() as db:
            claimed = queue.claim(db, worker=self._worker, seconds=self._lease_seconds)
            if claimed is None:
                return None
            row, unit = claimed
            states.start(db, row)

            if queue.has_work(db):
                after_commit(db, self._services.dispatch.wake)
                self.fitter.fit_status.threads = 1
            else:
                self._share_idle_cores(db)
            return Claim(row.id, Lease.of(unit), unit.kind, row.traceparent)

    def _share_idle_cores(self, db: Session) -> None:
        """Lets the next fit use its share of the cores of this worker's idle slots."""
        busy_slots = max(queue.busy_slots(db, self._worker), 1)
        self.fitter.fit_status.threads = self._slots // busy_slots

    def _run(self, claim: Claim) -> UnitOutcome | None:
        """Has the fit process do the unit. Returns None if the unit is no longer wanted here."""
        # The claim has committed, so an evaluation that cannot be read uses up its tries and blocks no other.
        try:
            with self._database.read() as db:
                row = db.get(EvaluationRow, claim.evaluation_id)
                unit = db.get(UnitRow, claim.lease.id)
                if row is None or unit is None or unit.attempt != claim.lease.attempt:
                    return None
                assignment = handlers.assignment_for(db, row, unit)
        except Exception as error:
            logger.exception("A unit could not be prepared")
            return broken_by(error)

        claim.output_key = assignment.key
        output = self.fitter.run(assignment, is_wanted=lambda: self._is_still_wanted(claim))

        if isinstance(output, Broken):
            logger.warning("A unit broke", extra={"cause": output.reason.code})
            if output.reason.code.startswith("storage"):
                self._services.stopping.wait(min(BACK_OFF_SECONDS, self._lease_seconds / 4))
        return output

    def _is_still_wanted(self, claim: Claim) -> bool:
        """Whether the running unit should go on. Asking also keeps its lease alive."""
        if self._services.stopping.is_set():
            return False

        now = time.monotonic()
        if now - claim.checked_at < CHECK_SECONDS:
            return True
        claim.checked_at = now

        try:
            if now - claim.renewed_at > self._lease_seconds / 4:
                with self._database.write() as db:
                    claim.lease.renew(db, self._lease_seconds)
                claim.renewed_at = now

            with self._database.read() as db:
                self._share_idle_cores(db)
                return queue.is_held(db, claim.lease)
        except SQLAlchemyError:
            # The fit goes on. If the lease lapses meanwhile, its outcome is simply not recorded.
            return True

    def _finish(self, claim: Claim, output: UnitOutcome | None) -> None:
        """Records the outcome, and keeps trying for a lease's time if the database is down."""
        deadline = time.monotonic() + self._lease_seconds
        may_have_committed = False
        while True:
            try:
                was_recorded = self._record(claim, output)
                break
            except SQLAlchemyError:
                if time.monotonic() > deadline or self._services.stopping.wait(RETRY_SECONDS):
                    raise
                # The commit may have gone through, and then the file is in use.
                may_have_committed = True

        if claim.output_key and not was_recorded and not may_have_committed:
            delete_quietly(self._services, claim.output_key)
            delete_quietly(self._services, fitted_model_key(claim.output_key))

    def _record(self, claim: Claim, output: UnitOutcome | None) -> bool:
        """Commits the outcome, or with none hands the unit back uncharged. Returns False if the lease was lost."""
        with self._database.write() as db:
            held = queue.hold(db, claim.evaluation_id, claim.lease)
            if held is None:
                return False
            row, unit = held

            queue.charge(db, row, time.monotonic() - claim.claimed_at)
            if output is None:
                queue.hand_back(db, unit)
                after_commit(db, self._services.dispatch.wake)
            else:
                handlers.record(self._services, db, row, unit, claim.output_key or "", output)

            facts = {"worker": self._worker, "kind": unit.kind, "splits": unit.stop - unit.start, "state": unit.state}
            after_commit(db, lambda: logger.info("Unit recorded", extra=facts))
        return True
