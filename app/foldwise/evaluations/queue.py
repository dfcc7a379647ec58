"""Hands out units under leases. The database is the queue; messages only wake workers."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session

from foldwise.evaluations.lifecycle import end
from foldwise.evaluations.tables import EvaluationRow, UnitRow
from foldwise.infra import tallies
from foldwise.infra.database import new_id, now
from foldwise.infra.services import Services
from foldwise.schemas.common import Reason
from foldwise.schemas.evaluations import BUSY

# Shorter units drown in bookkeeping. Longer ones delay other jobs, and lose more when a worker dies.
SHORTEST_UNIT_SECONDS = 0.12
LONGEST_UNIT_SECONDS = 1.0
MAX_SETBACKS = 8

QUEUED = UnitRow.state == "queued"
RUNNING = UnitRow.state == "running"
_NEXT_EVALUATION = (
    select(EvaluationRow)
    .where(EvaluationRow.status.in_(BUSY), exists().where(UnitRow.evaluation_id == EvaluationRow.id, QUEUED))
    .order_by(EvaluationRow.due_at)
    .limit(1)
    .with_for_update(of=EvaluationRow)
)


@dataclass(frozen=True)
class Lease:
    evaluation_id: str
    unit_id: str
    attempt: int


def has_work(db: Session) -> bool:
    return db.scalar(select(UnitRow.id).where(QUEUED).limit(1)) is not None


def claim(db: Session, *, worker: str, seconds: float) -> tuple[EvaluationRow, UnitRow] | None:
    while row := db.scalar(_NEXT_EVALUATION):
        own = UnitRow.evaluation_id == row.id
        # Another worker may have taken the last unit while this one waited for the row.
        if unit := db.scalar(select(UnitRow).where(own, QUEUED).order_by(UnitRow.round, UnitRow.start).limit(1)):
            moment = now(db)
            running = db.execute(select(func.count()).where(own, RUNNING)).scalar_one()
            split_off(db, unit, unit.start + _size(unit, row.seconds_per_split, running))
            unit.state, unit.attempt, unit.worker = "running", unit.attempt + 1, worker
            unit.lease_until = moment + timedelta(seconds=seconds)
            row.status, row.started_at = "running", row.started_at or moment
            return row, unit
    return None


def _size(unit: UnitRow, cost: float | None, running: int) -> int:
    """One split until the cost is known. Then a share of what is left, so that all workers finish together."""
    if cost is None or unit.setbacks:
        return 1
    share = math.ceil((unit.stop - unit.start) / max(running + 1, 2))
    return max(min(share, int(LONGEST_UNIT_SECONDS / cost)), round(SHORTEST_UNIT_SECONDS / cost), 1)


def split_off(db: Session, unit: UnitRow, stop: int) -> None:
    """What lies beyond `stop` goes back to the queue."""
    if stop < unit.stop:
        same: dict[str, Any] = {
            name: getattr(unit, name) for name in ("evaluation_id", "kind", "study", "round", "queued_at")
        }
        db.add(UnitRow(id=new_id("un"), start=stop, stop=unit.stop, **same))
        unit.stop = stop


def reschedule(db: Session, row: EvaluationRow, seconds_per_split: float) -> None:
    """A job is due when it would end if it ran alone from now. So short jobs pass long ones, and none starves."""
    row.seconds_per_split = max(seconds_per_split, 1e-6)
    left = (row.fits_total - row.fits_done) / max(row.fitted_models, 1) * seconds_per_split
    due = now(db) + timedelta(seconds=left)
    row.due_at = due if left > LONGEST_UNIT_SECONDS else min(row.due_at, due)


def _held(lease: Lease) -> Any:
    return (UnitRow.id == lease.unit_id) & (UnitRow.attempt == lease.attempt) & RUNNING


def hold(db: Session, lease: Lease) -> tuple[EvaluationRow, UnitRow] | None:
    """Locks the evaluation, if the lease is still its unit's latest and the evaluation is still open."""
    row = db.get(EvaluationRow, lease.evaluation_id, with_for_update=True)
    unit = db.scalar(select(UnitRow).where(_held(lease)))
    return (row, unit) if row and unit else None


def is_held(db: Session, lease: Lease) -> bool:
    return db.scalar(select(UnitRow.id).where(_held(lease))) is not None


def busy_slots(db: Session, worker: str) -> int:
    return db.execute(select(func.count()).where(RUNNING, UnitRow.worker == worker)).scalar_one()


def renew(db: Session, lease: Lease, seconds: float) -> None:
    db.execute(update(UnitRow).where(_held(lease)).values(lease_until=now(db) + timedelta(seconds=seconds)))


def hand_back(db: Session, unit: UnitRow) -> None:
    unit.state, unit.lease_until, unit.worker, unit.queued_at = "queued", None, None, now(db)


def set_back(services: Services, db: Session, row: EvaluationRow, unit: UnitRow, reason: Reason) -> None:
    """For trouble that is no model's fault. Attempts are bounded, so that every job ends."""
    unit.setbacks += 1
    if unit.setbacks < MAX_SETBACKS:
        hand_back(db, unit)
    else:
        end(
            services,
            db,
            row,
            "failed",
            Reason(code=reason.code, message=f"{reason.message} It was tried {MAX_SETBACKS} times."),
        )


def recover_lapsed(services: Services, db: Session) -> None:
    lapsed = select(UnitRow.evaluation_id, UnitRow.id, UnitRow.attempt).where(RUNNING, UnitRow.lease_until < now(db))
    for lease in db.execute(lapsed.order_by(UnitRow.evaluation_id)).all():
        if held := hold(db, Lease(*lease)):
            tallies.count(db, "units_broken", "worker_lost")
            set_back(services, db, *held, Reason(code="worker_lost", message="The worker stopped answering."))
