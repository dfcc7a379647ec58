"""Hands out units of work under leases. The database is the queue; messages only wake workers."""

import math
from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import Unit
from foldwise.infra.database import new_id, now
from foldwise.infra.leases import Lease
from foldwise.work.records import LONGEST_UNIT_SECONDS, SHORTEST_UNIT_SECONDS
from foldwise.work.tables import EvaluationRow, UnitRow
from foldwise.work.unit_rows import row_of, unit_of
from foldwise_client.schemas.evaluations import BUSY

QUEUED = UnitRow.state == "queued"
RUNNING = UnitRow.state == "running"
_NEXT_EVALUATION = (
    select(EvaluationRow)
    .where(EvaluationRow.status.in_(BUSY), exists().where(UnitRow.evaluation_id == EvaluationRow.id, QUEUED))
    .order_by(EvaluationRow.due_at)
    .limit(1)
    .with_for_update(of=EvaluationRow, skip_locked=True)
)
_BUSY_PROJECTS = select(EvaluationRow.project).where(EvaluationRow.status.in_(BUSY)).distinct().subquery()
_OF_PROJECT = EvaluationRow.project == _BUSY_PROJECTS.c.project
# First the project that holds the fewest slots, and among equals the one that was served longest ago.
_PROJECTS_IN_TURN = select(_BUSY_PROJECTS.c.project).order_by(
    select(func.count()).select_from(UnitRow).join(EvaluationRow).where(RUNNING, _OF_PROJECT).scalar_subquery(),
    select(func.max(EvaluationRow.served_until)).where(_OF_PROJECT).scalar_subquery().nulls_first(),
)


def enqueue(db: Session, evaluation_id: str, units: Iterable[Unit]) -> list[UnitRow]:
    """Add units to the queue. This is the only place where their rows are added."""
    queued_at = now(db)
    rows = [row_of(unit) for unit in units]
    for row in rows:
        row.id = new_id("un")
        row.evaluation_id = evaluation_id
        row.queued_at = queued_at
    db.add_all(rows)
    return rows


def has_work(db: Session) -> bool:
    return db.scalar(select(UnitRow.id).where(QUEUED).limit(1)) is not None


def claim(db: Session, *, worker: str, seconds: float) -> tuple[EvaluationRow, UnitRow] | None:
    """Passes over a locked evaluation. The slot that holds it claims next, and wakes others if more is left."""
    for project in db.scalars(_PROJECTS_IN_TURN).all():
        while row := db.scalar(_NEXT_EVALUATION.where(EvaluationRow.project == project)):
            own = UnitRow.evaluation_id == row.id
            # Another worker may have taken the last unit just before this one locked the row.
            if unit := db.scalar(select(UnitRow).where(own, QUEUED).order_by(UnitRow.round, UnitRow.start).limit(1)):
                running = db.execute(select(func.count()).where(own, RUNNING)).scalar_one()
                stop = unit.start + _size(unit, row.seconds_per_split, running)
                split_off(db, unit, stop + -stop % (unit.step or 1))
                unit.state, unit.worker = "running", worker
                Lease.take(db, unit, seconds)
                return row, unit
    return None


def charge(db: Session, row: EvaluationRow, seconds: float) -> None:
    row.served_until = now(db) + timedelta(seconds=seconds)


def _size(unit: UnitRow, cost: float | None, running: int) -> int:
    """How many splits to claim: one until their cost is known, and then a share so that workers finish together."""
    if cost is None or unit.setbacks:
        return 1
    share = math.ceil((unit.stop - unit.start) / max(running + 1, 2))
    return max(min(share, int(LONGEST_UNIT_SECONDS / cost)), round(SHORTEST_UNIT_SECONDS / cost), 1)


def split_off(db: Session, unit: UnitRow, stop: int) -> None:
    """Gives the unit's splits from `stop` onward back to the queue."""
    if stop < unit.stop:
        (rest,) = enqueue(db, unit.evaluation_id, [unit_of(unit)])
        rest.start = stop
        rest.instructions = unit.instructions
        rest.queued_at = unit.queued_at
        unit.stop = stop


def reschedule(db: Session, row: EvaluationRow, seconds_per_split: float) -> None:
    """Orders a project's evaluations by when each would end alone. Short ones pass long ones, and none starves."""
    row.seconds_per_split = max(seconds_per_split, 1e-6)
    left = (row.fits_total - row.fits_done) / max(row.fitted_models, 1) * seconds_per_split
    due = now(db) + timedelta(seconds=left)
    row.due_at = due if left > LONGEST_UNIT_SECONDS else min(row.due_at, due)


def hold(db: Session, evaluation_id: str, lease: Lease) -> tuple[EvaluationRow, UnitRow] | None:
    """Locks the evaluation, if the lease is still its unit's latest and the evaluation is still open."""
    row = db.get(EvaluationRow, evaluation_id, with_for_update=True)
    unit = db.scalar(select(UnitRow).where(lease.is_current, RUNNING))
    return (row, unit) if row and unit else None


def is_held(db: Session, lease: Lease) -> bool:
    return db.scalar(select(UnitRow.id).where(lease.is_current, RUNNING)) is not None


def busy_slots(db: Session, worker: str) -> int:
    return db.execute(select(func.count()).where(RUNNING, UnitRow.worker == worker)).scalar_one()


def hand_back(db: Session, unit: UnitRow) -> None:
    unit.state, unit.lease_until, unit.worker, unit.queued_at = "queued", None, None, now(db)
