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

_HAS_QUEUED_UNIT = exists().where(UnitRow.evaluation_id == EvaluationRow.id, QUEUED)
_NEXT_EVALUATION = (
    select(EvaluationRow)
    .where(EvaluationRow.status.in_(BUSY), _HAS_QUEUED_UNIT)
    .order_by(EvaluationRow.due_at)
    .limit(1)
    .with_for_update(of=EvaluationRow, skip_locked=True)
)

_BUSY_PROJECTS = select(EvaluationRow.project).where(EvaluationRow.status.in_(BUSY)).distinct().subquery()
_OF_PROJECT = EvaluationRow.project == _BUSY_PROJECTS.c.project
_SLOTS_HELD = select(func.count()).select_from(UnitRow).join(EvaluationRow).where(RUNNING, _OF_PROJECT)
_LAST_SERVED = select(func.max(EvaluationRow.served_until)).where(_OF_PROJECT)
# First the project that holds the fewest slots, and among equals the one that was served longest ago.
_PROJECTS_IN_TURN = select(_BUSY_PROJECTS.c.project).order_by(
    _SLOTS_HELD.scalar_subquery(), _LAST_SERVED.scalar_subquery().nulls_first()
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
    """Say whether any unit waits for a slot."""
    any_queued = select(UnitRow.id).where(QUEUED).limit(1)
    return db.scalar(any_queued) is not None


def claim(db: Session, *, worker: str, seconds: float) -> tuple[EvaluationRow, UnitRow] | None:
    """Lease the front of the next unit to a worker for some `seconds`, and leave its rest in the queue.

    It passes over a locked evaluation. The slot that holds the lock claims next, and wakes others if more is left.
    """
    for project in db.scalars(_PROJECTS_IN_TURN).all():
        next_in_line = _next_unit_of(db, project)
        if next_in_line is None:
            continue

        evaluation, unit = next_in_line
        split_off(db, unit, _end_of_claim(db, evaluation, unit))
        unit.state = "running"
        unit.worker = worker
        Lease.take(db, unit, seconds)
        return evaluation, unit
    return None


def _next_unit_of(db: Session, project: str) -> tuple[EvaluationRow, UnitRow] | None:
    """Lock the project's most urgent evaluation that has a queued unit, and find that unit."""
    while True:
        evaluation = db.scalar(_NEXT_EVALUATION.where(EvaluationRow.project == project))
        if evaluation is None:
            return None

        queued = select(UnitRow).where(UnitRow.evaluation_id == evaluation.id, QUEUED)
        unit = db.scalar(queued.order_by(UnitRow.round, UnitRow.start).limit(1))
        # Another worker may have taken the last unit just before this one locked the evaluation.
        if unit is not None:
            return evaluation, unit


def _end_of_claim(db: Session, evaluation: EvaluationRow, unit: UnitRow) -> int:
    """Say where to cut a unit: after one split until their cost is known, and then after a fair share."""
    cost = evaluation.seconds_per_split
    if cost is None or unit.setbacks:
        size = 1
    else:
        # A share of what is left, so that the workers finish together.
        running = select(func.count()).where(UnitRow.evaluation_id == evaluation.id, RUNNING)
        other_workers = db.execute(running).scalar_one()
        workers = max(other_workers + 1, 2)
        splits_left = unit.stop - unit.start
        share = math.ceil(splits_left / workers)

        most = int(LONGEST_UNIT_SECONDS / cost)
        fewest = max(round(SHORTEST_UNIT_SECONDS / cost), 1)
        size = max(min(share, most), fewest)

    # Splits that share their work, such as the folds of one repeat, are not cut apart.
    step = unit.step or 1
    whole_steps = math.ceil((unit.start + size) / step)
    return whole_steps * step


def split_off(db: Session, unit: UnitRow, stop: int) -> None:
    """Give the part of a unit from `stop` onward back to the queue."""
    if stop >= unit.stop:
        return
    (rest,) = enqueue(db, unit.evaluation_id, [unit_of(unit)])
    rest.start = stop
    rest.instructions = unit.instructions
    rest.queued_at = unit.queued_at
    unit.stop = stop


def charge(db: Session, evaluation: EvaluationRow, seconds: float) -> None:
    """Let other projects go first for as long as this evaluation's latest unit took."""
    evaluation.served_until = now(db) + timedelta(seconds=seconds)


def reschedule(db: Session, evaluation: EvaluationRow, seconds_per_split: float) -> None:
    """Note the measured speed, and when the evaluation would end if it ran alone.

    A project's evaluations are served in that order, so short ones pass long ones, and none starves.
    """
    evaluation.seconds_per_split = max(seconds_per_split, 1e-6)

    splits_left = (evaluation.fits_total - evaluation.fits_done) / max(evaluation.fitted_models, 1)
    seconds_left = splits_left * seconds_per_split
    due_at = now(db) + timedelta(seconds=seconds_left)
    if seconds_left > LONGEST_UNIT_SECONDS:
        evaluation.due_at = due_at
    else:
        # One that is nearly done does not lose its place.
        evaluation.due_at = min(evaluation.due_at, due_at)


def hold(db: Session, evaluation_id: str, lease: Lease) -> tuple[EvaluationRow, UnitRow] | None:
    """Lock the evaluation. Give it with its unit, if the lease is still the unit's latest and the unit is running."""
    evaluation = db.get(EvaluationRow, evaluation_id, with_for_update=True)
    unit = db.scalar(select(UnitRow).where(lease.is_current, RUNNING))
    if evaluation is None or unit is None:
        return None
    return evaluation, unit


def is_held(db: Session, lease: Lease) -> bool:
    """Say whether the lease is still the unit's latest, and the unit is running."""
    held_unit = select(UnitRow.id).where(lease.is_current, RUNNING)
    return db.scalar(held_unit) is not None


def busy_slots(db: Session, worker: str) -> int:
    """Count the units that a worker is running."""
    running = select(func.count()).where(RUNNING, UnitRow.worker == worker)
    return db.execute(running).scalar_one()


def hand_back(db: Session, unit: UnitRow) -> None:
    """Put a claimed unit back in the queue."""
    unit.state = "queued"
    unit.lease_until = None
    unit.worker = None
    unit.queued_at = now(db)
