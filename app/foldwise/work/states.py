"""Every change to the state of an evaluation or its models. Each expects the evaluation's row to be locked.

queued -> running <-> awaiting_predictions -> succeeded, failed or canceled
"""

import logging
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FitsFile, FittingUnit, PlanUnit, SummaryUnit
from foldwise.core.experiment.variants import MAIN
from foldwise.infra import counters, usage
from foldwise.infra.database import after_commit, new_id, now
from foldwise.infra.garbage import discard
from foldwise.infra.leases import Lease, has_lapsed
from foldwise.infra.services import Services
from foldwise.webhooks.outbox import emit
from foldwise.work import queue
from foldwise.work.files import folder_key, search_folder_key
from foldwise.work.fold_rows import insert_folds
from foldwise.work.records import Broken, Fitted, NextStage, StoredPlan
from foldwise.work.tables import ComparisonRow, EvaluationRow, ModelRow, ScoreRow, UnitRow, to_columns
from foldwise.work.unit_rows import SEARCH, row_of
from foldwise_client.errors import Conflict
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.evaluations import OPEN, Status
from foldwise_client.schemas.results import Result

logger = logging.getLogger(__name__)

UNFINISHED = UnitRow.state.in_(("queued", "running"))
# A unit is tried 8 times, or for trouble with storage 40, which gives an operator two minutes to make room.
MAX_SETBACKS, USUAL_SETBACK = 40, 5
# A model that has brought down this many rounds of an analysis sits out the rest.
MOST_LOST_ROUNDS = 3
# How often one fit may bring down its process. A crash or a full memory may be another's doing; a hang is not.
ATTEMPTS = {"fit_timeout": 1, "out_of_memory": 2, "fit_crashed": 3}


def begin(services: Services, db: Session, row: EvaluationRow, units: list[FittingUnit]) -> None:
    row.status = "queued"
    for model in row.models:
        model.status = "awaiting" if model.external else "pending"
    db.add(row)
    db.flush()
    queue.enqueue(db, row.id, units)
    _advance(services, db, row)
    after_commit(db, services.dispatch.wake)


def start(db: Session, row: EvaluationRow) -> None:
    row.status, row.started_at = "running", row.started_at or now(db)


def set_plan(row: EvaluationRow, plan: StoredPlan) -> None:
    row.plan, row.fingerprint = plan.summary.model_dump() | {"inferred": plan.inferred}, plan.summary.fingerprint
    row.plan_key, row.partitions = plan.key, plan.partitions


def record_stage(services: Services, db: Session, row: EvaluationRow, unit: UnitRow, stage: NextStage) -> None:
    """Queue the units that the planner wants next, or move on to the summary if it wants none."""
    db.delete(unit)
    if not stage.units:
        _summarise_or_wait(services, db, row)
        return

    if stage.plan:
        set_plan(row, stage.plan)
    for position, splits in stage.dropped.items():
        row.models[position].dropped_after = splits
    row.fits_total += stage.added_splits * row.fitted_models

    queued = queue.enqueue(db, row.id, stage.units)
    queued[0].instructions = stage.search_step_key


def record_fits(services: Services, db: Session, row: EvaluationRow, unit: UnitRow, key: str, fitted: Fitted) -> None:
    queue.split_off(db, unit, row_of(fitted.done).stop)
    unit.state, unit.key, unit.positions, unit.seconds = "done", key, fitted.positions, fitted.seconds
    if fitted.folds:
        insert_folds(db, row.id, fitted.folds)
        times = [one.fit_seconds for one in fitted.folds if one.fit_seconds is not None and not one.reused]
        counters.observe(db, "fit_seconds", times)
    for position, reason in fitted.failures.items():
        _fail_model(db, row.models[position], reason)
    splits = unit.stop - unit.start
    if row.fits_run is not None:
        row.fits_run += fitted.fits_run
    if unit.study != SEARCH:
        row.fits_done += splits * len(fitted.positions)
        row.fits_reused += fitted.fits_reused
        # Fits that a failure or a race makes pointless leave the total.
        row.fits_total -= splits * (row.fitted_models - len(fitted.positions))
    queue.reschedule(db, row, fitted.seconds / splits)
    _advance(services, db, row)


def record_external(
    services: Services, db: Session, row: EvaluationRow, model: ModelRow, file: FitsFile, content: str
) -> None:
    """Records an external model's predictions. `content` is their hash, which is all that identifies the model."""
    model.status, model.fit_key = "pending", content
    (unit,) = queue.enqueue(db, row.id, [file.unit])
    unit.state = "done"
    unit.key = file.key
    unit.positions = file.positions
    _advance(services, db, row)
    after_commit(db, services.dispatch.wake)


def record_broken(services: Services, db: Session, row: EvaluationRow, unit: UnitRow, broken: Broken) -> None:
    """Queues a broken unit again. Its attempts are bounded, so that every evaluation ends."""
    counters.count(db, "units_broken", (reason := broken.reason).code)
    if broken.position is None:
        unit.setbacks += 1 if reason.code.startswith("storage") else USUAL_SETBACK
    else:
        model, fit = row.models[broken.position], f"{unit.study} {unit.round} {broken.split}"
        model.crashes = model.crashes | {fit: model.crashes.get(fit, 0) + 1}
        if model.crashes[fit] >= ATTEMPTS[reason.code]:
            _give_up(db, model, unit, reason)
    if unit.setbacks < MAX_SETBACKS:
        queue.hand_back(db, unit)
    else:
        end(services, db, row, "failed", Reason(code=reason.code, message=f"{reason.message} Every retry failed too."))


def _give_up(db: Session, model: ModelRow, unit: UnitRow, reason: Reason) -> None:
    """A model's own scores do not depend on an analysis, so only that round is lost."""
    if unit.study in (MAIN.kind, SEARCH):
        _fail_model(db, model, reason)
    else:
        lost = model.crashes.get("lost", {}) | {f"{unit.study} {unit.round}": reason.model_dump()}
        model.crashes = model.crashes | {"lost": lost}


def crashed_models(row: EvaluationRow, unit: UnitRow) -> dict[int, Reason]:
    return {model.position: reason for model in row.models if (reason := why_lost(model, unit))}


def why_lost(model: ModelRow, unit: UnitRow) -> Reason | None:
    lost = {name: one for name, one in model.crashes.get("lost", {}).items() if name.startswith(f"{unit.study} ")}
    found = next(iter(lost.values())) if len(lost) >= MOST_LOST_ROUNDS else lost.get(f"{unit.study} {unit.round}")
    return Reason(**found) if found else None


def recover_lapsed(services: Services, db: Session) -> None:
    lapsed = select(UnitRow).where(queue.RUNNING, has_lapsed(db, UnitRow)).order_by(UnitRow.evaluation_id)
    lost = Broken(reason=Reason(code="worker_lost", message="The worker stopped answering."))
    for evaluation_id, lease in [(unit.evaluation_id, Lease.of(unit)) for unit in db.scalars(lapsed)]:
        if held := queue.hold(db, evaluation_id, lease):
            record_broken(services, db, *held, lost)


def _fail_model(db: Session, model: ModelRow, reason: Reason) -> None:
    if not model.error:
        counters.count(db, "model_failures", reason.code)
    model.status, model.error = "failed", model.error or reason.model_dump()


def _advance(services: Services, db: Session, row: EvaluationRow) -> None:
    """Once no unit is left, plans the next stage, or waits for external predictions, or else queues the summary."""
    if db.scalar(select(UnitRow.id).where(UnitRow.evaluation_id == row.id, UNFINISHED).limit(1)):
        return

    # The planner is not asked where it can have nothing to add, which saves most evaluations a unit.
    has_fits_left = row.fits_done < row.fits_total
    may_grow = row.request["cv"].get("until") or row.request["analyses"].get("final_fit") is not None
    if has_fits_left:
        queue.enqueue(db, row.id, [PlanUnit()])
    elif may_grow and not _is_awaiting(row):
        _resume(db, row, PlanUnit())
    else:
        _summarise_or_wait(services, db, row)


def _is_awaiting(row: EvaluationRow) -> bool:
    return any(model.status == "awaiting" for model in row.models)


def _resume(db: Session, row: EvaluationRow, unit: PlanUnit | SummaryUnit) -> None:
    row.status = "running"
    row.expires_at = None
    queue.enqueue(db, row.id, [unit])


def _summarise_or_wait(services: Services, db: Session, row: EvaluationRow) -> None:
    if not _is_awaiting(row):
        _resume(db, row, SummaryUnit())
    elif row.status != "awaiting_predictions":
        row.expires_at = now(db) + timedelta(seconds=services.settings.max_awaiting_seconds)
        _become(services, db, row, "awaiting_predictions")


def finish(services: Services, db: Session, row: EvaluationRow, unit: UnitRow, result: Result) -> None:
    unit.state = "done"
    for model, found in zip(row.models, result.models, strict=True):
        for name, value in to_columns(type(model), found.model_dump(mode="json", exclude={"scores"})).items():
            setattr(model, name, value)
        db.add_all(
            ScoreRow(
                evaluation_id=row.id,
                position=model.position,
                metric=metric,
                **to_columns(ScoreRow, score.model_dump(mode="json")),
            )
            for metric, score in found.scores.items()
        )
    db.add_all(comparison_row(row.project, one, row.id, row.id, place) for place, one in enumerate(result.comparisons))
    row.result = result.model_dump(mode="json", exclude={"models", "comparisons"})
    errors = [model.error for model in result.models if model.error]
    if len(errors) == len(result.models):
        end(services, db, row, "failed", Reason(code="all_models_failed", message=errors[0].message))
    else:
        end(services, db, row, "succeeded")


def comparison_row(project: str, found: Comparison, a_id: str, b_id: str, place: int | None = None) -> ComparisonRow:
    ids = {"id": new_id("cmp"), "a_evaluation_id": a_id, "b_evaluation_id": b_id}
    return ComparisonRow(
        project=project, in_result=place, **to_columns(ComparisonRow, found.model_dump(mode="json") | ids)
    )


def end(services: Services, db: Session, row: EvaluationRow, status: Status, error: Reason | None = None) -> None:
    """Ends the evaluation. Workers stop when they find their units gone."""
    searched = (UnitRow.evaluation_id == row.id) & UnitRow.instructions.is_not(None)
    if db.scalar(select(UnitRow.id).where(searched).limit(1)):
        db.execute(delete(UnitRow).where(searched, UnitRow.study == SEARCH))
        discard(services, db, search_folder_key(row.id))
    db.execute(delete(UnitRow).where(UnitRow.evaluation_id == row.id, UNFINISHED))
    row.error, row.finished_at, row.expires_at = error.model_dump() if error else None, now(db), None
    usage.measure_later(db, folder_key(row.id))
    counters.count(db, "evaluations_finished", status)
    counters.observe(db, "evaluation_seconds", [(row.finished_at - row.created_at).total_seconds()])
    _become(services, db, row, status)


def cancel(services: Services, db: Session, row: EvaluationRow) -> None:
    if row.status in OPEN:
        end(services, db, row, "canceled")
    elif row.status != "canceled":
        message = f"{row.id} has already {row.status}."
        raise Conflict("already_finished", message, remedy="Delete it if you do not want its result.")


def remove(services: Services, db: Session, row: EvaluationRow) -> None:
    """Deletes the evaluation and its files. Others that reused its fits hold their own copies."""
    if row.status in OPEN:
        end(services, db, row, "canceled")
    db.flush()
    discard(services, db, folder_key(row.id))
    db.execute(delete(EvaluationRow).filter_by(id=row.id))


def expire_overdue(services: Services, db: Session) -> None:
    overdue = select(EvaluationRow).where(
        EvaluationRow.status == "awaiting_predictions", EvaluationRow.expires_at < now(db)
    )
    for row in db.scalars(overdue.limit(100).with_for_update(skip_locked=True)).all():
        missing = ", ".join(model.name for model in row.models if model.status == "awaiting")
        reason = Reason(code="predictions_expired", message=f"No predictions came for {missing} in time.")
        end(services, db, row, "failed", reason)


def _become(services: Services, db: Session, row: EvaluationRow, status: Status) -> None:
    row.status = status
    result = row.result or {}
    data = {
        "id": row.id,
        "status": status,
        "metadata": row.request["metadata"],
        "summary": result.get("summary") or (row.error or {}).get("message"),
        "gate": result.get("gate"),
    }
    emit(services, db, row.project, f"evaluation.{status}", data)
    services.notifications.send(db, row.id)
    facts = {"evaluation_id": row.id, "status": status, "cause": (row.error or {}).get("code")}
    after_commit(db, lambda: logger.info("Evaluation changed state", extra=facts))
