"""One worker slot: claims a unit, has its fit process do it, records the outcome, and goes on while there is work."""

import logging
import time
from dataclasses import dataclass, field

from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from foldwise.infra.database import after_commit
from foldwise.infra.garbage import delete_quietly
from foldwise.infra.leases import Lease
from foldwise.infra.logs import log_context
from foldwise.infra.services import Services
from foldwise.work import queue, states
from foldwise.work.records import Broken
from foldwise.work.tables import EvaluationRow, UnitRow
from foldwise_workers import handlers
from foldwise_workers.messages import Output, broken_by
from foldwise_workers.supervisor import Supervisor

logger = logging.getLogger(__name__)

# Bounds how long a canceled fit runs on.
CHECK_SECONDS = 0.5
# After trouble with storage, so that a short outage does not use up a unit's attempts.
BACK_OFF_SECONDS = 3


@dataclass
class Work:
    evaluation_id: str
    lease: Lease
    key: str | None = None
    """Where its outcome is stored."""
    claimed_at: float = field(default_factory=time.monotonic)
    checked_at: float = field(default_factory=time.monotonic)
    renewed_at: float = field(default_factory=time.monotonic)


class Slot:
    def __init__(self, services: Services, *, worker: str, slots: int) -> None:
        """`worker` names the process or pool whose `slots` share this machine's cores."""
        self._services = services
        self._worker = worker
        self._slots = slots
        self.supervisor = Supervisor(services.settings)

    def drain(self) -> None:
        """Works until no unit is left. It never raises: what is left undone comes back when its lease lapses."""
        try:
            with self._services.database.write() as db:
                work = self._claim(db)
            while work:
                with log_context(evaluation_id=work.evaluation_id):
                    work = self._finish(work, self._run(work))
        except Exception:
            logger.exception("A slot dropped its work")
            self.supervisor.kill()

    def _claim(self, db: Session) -> Work | None:
        services = self._services
        if services.stopping.is_set():
            return None
        if (claimed := queue.claim(db, worker=self._worker, seconds=services.settings.lease_seconds)) is None:
            return None
        row, unit = claimed
        states.start(db, row)
        if more := queue.has_work(db):
            after_commit(db, services.dispatch.wake)
        self.supervisor.fit_status.threads = 1 if more else self._slots // queue.busy_slots(db, self._worker)
        return Work(row.id, Lease.of(unit))

    def _run(self, work: Work) -> Output | None:
        # The claim has committed, so an evaluation that cannot be read uses up its tries and blocks no other.
        try:
            with self._services.database.read() as db:
                row, unit = db.get(EvaluationRow, work.evaluation_id), db.get(UnitRow, work.lease.id)
                if row is None or unit is None or unit.attempt != work.lease.attempt:
                    return None
                assignment = handlers.assignment_for(db, row, unit)
        except Exception as error:
            logger.exception("A unit could not be prepared")
            return broken_by(error)
        work.key = assignment.key
        output = self.supervisor.run(assignment, lambda: self._still_wanted(work))
        if isinstance(output, Broken):
            logger.warning("A unit broke", extra={"cause": output.reason.code})
            if output.reason.code.startswith("storage"):
                self._services.stopping.wait(min(BACK_OFF_SECONDS, self._services.settings.lease_seconds / 4))
        return output

    def _still_wanted(self, work: Work) -> bool:
        services, moment = self._services, time.monotonic()
        if services.stopping.is_set():
            return False
        if moment - work.checked_at < CHECK_SECONDS:
            return True
        work.checked_at, seconds = moment, services.settings.lease_seconds
        try:
            if moment - work.renewed_at > seconds / 4:
                with services.database.write() as db:
                    work.lease.renew(db, seconds)
                work.renewed_at = moment
            with services.database.read() as db:
                self.supervisor.fit_status.threads = self._slots // max(queue.busy_slots(db, self._worker), 1)
                return queue.is_held(db, work.lease)
        except SQLAlchemyError:
            # The fit goes on. If the lease lapses meanwhile, its outcome is simply not recorded.
            return True

    def _finish(self, work: Work, output: Output | None) -> Work | None:
        """Records the outcome, or hands the unit back uncharged if there is none. Then claims the next unit."""
        services = self._services
        deadline = time.monotonic() + services.settings.lease_seconds
        doubt = False
        while True:
            try:
                with services.database.write() as db:
                    if held := queue.hold(db, work.evaluation_id, work.lease):
                        self._record(db, work, output, *held)
                break
            except SQLAlchemyError:
                if time.monotonic() > deadline or services.stopping.wait(0.5):
                    raise
                # The commit may have gone through, and then the file is in use.
                doubt = True
        if work.key and not held and not doubt:
            delete_quietly(services, work.key)
        with services.database.write() as db:
            return self._claim(db)

    def _record(self, db: Session, work: Work, output: Output | None, row: EvaluationRow, unit: UnitRow) -> None:
        queue.charge(db, row, time.monotonic() - work.claimed_at)
        if output is None:
            queue.hand_back(db, unit)
            after_commit(db, self._services.dispatch.wake)
        else:
            handlers.record(self._services, db, row, unit, work.key or "", output)
        facts = {"worker": self._worker, "kind": unit.kind, "splits": unit.stop - unit.start, "state": unit.state}
        after_commit(db, lambda: logger.info("Unit recorded", extra=facts))
