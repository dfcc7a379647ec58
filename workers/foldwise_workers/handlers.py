"""Turns a claimed unit into a task, and a task's outcome into rows. Each runs inside its caller's transaction."""

from typing import Any

from sqlalchemy.orm import Session

from foldwise.evaluations import lifecycle, queue
from foldwise.evaluations.fold_rows import fit_times, insert_folds
from foldwise.evaluations.history import history_of
from foldwise.evaluations.job import folder_key
from foldwise.evaluations.reuse import find_donor, gift_for
from foldwise.evaluations.stored import job_of, pieces_of
from foldwise.evaluations.tables import EvaluationRow, UnitRow
from foldwise.infra import tallies
from foldwise.infra.database import new_id, now
from foldwise.infra.services import Services
from foldwise.schemas.common import Reason
from foldwise_workers.tasks import Broken, Extended, FitTask, Fitted, Outcome, SummaryTask, Task

# How often one fit may bring down its process. A crash or a full memory may be another's doing; a hang is not.
ATTEMPTS = {"fit_timeout": 1, "out_of_memory": 2, "fit_crashed": 3}


def task_for(db: Session, row: EvaluationRow, unit: UnitRow) -> Task:
    job, key = job_of(db, row), f"{folder_key(row.id)}/{unit.id}-{unit.attempt}.npz"
    if unit.kind == "summary":
        failures = {model.position: Reason(**model.error) for model in row.models if model.error}
        return SummaryTask(
            job=job, key=key, pieces=pieces_of(db, row.id), failures=failures, history=history_of(db, row)
        )
    models = [model for model in row.models if not model.external and not model.error]
    gifts = {model.position: gift for model in models if (gift := gift_for(db, model, unit))}
    where = {name: getattr(unit, name) for name in ("study", "round", "start", "stop")}
    return FitTask(job=job, key=key, positions=[model.position for model in models], gifts=gifts, **where)


def record(services: Services, db: Session, row: EvaluationRow, unit: UnitRow, task: Task, outcome: Outcome) -> None:
    if isinstance(outcome, Broken):
        _record_broken(services, db, row, unit, outcome)
    elif isinstance(outcome, Fitted):
        _record_fits(db, row, unit, task.key, outcome)
        lifecycle.advance(services, db, row)
    elif isinstance(outcome, Extended):
        _extend(db, row, unit, outcome)
    else:
        unit.state = "done"
        lifecycle.finish(services, db, row, outcome.result)


def _record_fits(db: Session, row: EvaluationRow, unit: UnitRow, key: str, fitted: Fitted) -> None:
    queue.split_off(db, unit, fitted.stop)
    unit.state, unit.key, unit.positions, unit.seconds = "done", key, fitted.positions, fitted.seconds
    if fitted.folds:
        insert_folds(db, row.id, fitted.folds)
        tallies.observe(db, "fit_seconds", fit_times(fitted.folds))
    for position, reason in fitted.failures.items():
        _fail_model(db, row, position, reason)
    splits = unit.stop - unit.start
    row.fits_done += splits * len(fitted.positions)
    row.fits_reused += fitted.reused
    # Fits that a failure makes pointless leave the total.
    row.fits_total -= splits * (row.fitted_models - len(fitted.positions))
    queue.reschedule(db, row, fitted.seconds / splits)


def _extend(db: Session, row: EvaluationRow, unit: UnitRow, extended: Extended) -> None:
    fields: dict[str, Any] = extended.fields
    for name, value in fields.items():
        setattr(row, name, value)
    row.fits_total += (extended.stop - extended.start) * row.fitted_models
    for model in row.models if row.request["reuse"] else []:
        model.donor = find_donor(db, model.fit_key, row)
    db.delete(unit)
    db.add(
        UnitRow(
            id=new_id("un"),
            evaluation_id=row.id,
            kind="fit",
            start=extended.start,
            stop=extended.stop,
            queued_at=now(db),
        )
    )


def _record_broken(services: Services, db: Session, row: EvaluationRow, unit: UnitRow, broken: Broken) -> None:
    tallies.count(db, "units_broken", broken.reason.code)
    if broken.position is None:
        return queue.set_back(services, db, row, unit, broken.reason)
    model, fit = row.models[broken.position], f"{unit.study} {unit.round} {broken.split}"
    model.crashes = model.crashes | {fit: model.crashes.get(fit, 0) + 1}
    if model.crashes[fit] >= ATTEMPTS[broken.reason.code]:
        _fail_model(db, row, model.position, broken.reason)
    return queue.hand_back(db, unit)


def _fail_model(db: Session, row: EvaluationRow, position: int, reason: Reason) -> None:
    model = row.models[position]
    if not model.error:
        tallies.count(db, "model_failures", reason.code)
    model.status, model.error = "failed", model.error or reason.model_dump()
