"""Makes every change to the state of an evaluation or its models. Each expects the evaluation's row to be locked.

queued -> running <-> awaiting_predictions -> succeeded, failed or canceled
"""

import logging
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FitsFile, FittingUnit, PlanUnit, SummaryUnit
from foldwise.core.experiment.variants import MAIN
from foldwise.core.models.sources import source_of
from foldwise.infra import counters, usage
from foldwise.infra.database import after_commit, now
from foldwise.infra.garbage import discard
from foldwise.infra.leases import Lease, has_lapsed
from foldwise.infra.services import Services
from foldwise.webhooks.outbox import emit
from foldwise.work import crashes, queue, restarts
from foldwise.work.files import fitted_model_key, folder_key, search_folder_key
from foldwise.work.fold_rows import insert_folds
from foldwise.work.records import Broken, Fitted, NextStage, StoredPlan
from foldwise.work.result_rows import store_result
from foldwise.work.tables import EvaluationRow, ModelRow, UnitRow
from foldwise.work.unit_rows import FITTED_MODEL, SEARCH, row_of
from foldwise_client.errors import Conflict
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.evaluations import OPEN, Status
from foldwise_client.schemas.results import Result

logger = logging.getLogger(__name__)

UNFINISHED = UnitRow.state.in_(("queued", "running"))
# A broken unit collects setbacks until it has too many. That makes 8 tries, or for trouble with storage 40, which
# gives an operator two minutes to make room.
MAX_SETBACKS = 40
USUAL_SETBACK = 5
STORAGE_SETBACK = 1
EXPIRED_AT_ONCE = 100
WORKER_LOST = Broken(reason=Reason(code="worker_lost", message="The worker stopped answering."))
NO_ROOM_FOR_MODEL = Reason(
    code="quota_exceeded", message="The project's quota (FOLDWISE_QUOTA_BYTES) has no room for its file."
)
OUTGREW_QUOTA = Reason(
    code="quota_exceeded",
    message=(
        "The evaluation stores more than was expected, and the project's quota has no room for it. "
        "Delete evaluations or datasets, or have the operator raise FOLDWISE_QUOTA_BYTES."
    ),
)


# Starting


def begin(
    services: Services, db: Session, evaluation: EvaluationRow, units: list[FittingUnit], files: Sequence[FitsFile] = ()
) -> None:
    """Store a new evaluation, and queue its first units. `files` hold the predictions that it has from the start."""
    evaluation.status = "queued"
    evaluation.traceparent = services.tracing.current_traceparent()
    for model in evaluation.models:
        model.status = source_of(model).first_status
    db.add(evaluation)
    db.flush()

    for file in files:
        _add_finished_unit(db, evaluation, file)
    queue.enqueue(db, evaluation.id, units)
    _advance(services, db, evaluation)
    after_commit(db, services.dispatch.wake)


def start(db: Session, evaluation: EvaluationRow) -> None:
    """Note that a worker has claimed one of the evaluation's units."""
    evaluation.status = "running"
    if evaluation.started_at is None:
        evaluation.started_at = now(db)


def set_plan(evaluation: EvaluationRow, plan: StoredPlan) -> None:
    evaluation.plan = plan.summary.model_dump() | {"inferred": plan.inferred}
    evaluation.plan_key = plan.key
    evaluation.fingerprint = plan.summary.fingerprint
    evaluation.partitions = plan.partitions


# What came of a unit


def record_fits(
    services: Services, db: Session, evaluation: EvaluationRow, unit: UnitRow, key: str, fitted: Fitted
) -> None:
    """Record a unit whose arrays are stored under `key`. What it had no time for goes back to the queue."""
    # The files of a search do not count, since they go when the evaluation ends.
    kept_bytes = 0 if unit.study == SEARCH else fitted.stored_bytes
    if not usage.add_written(services, db, evaluation.project, folder_key(evaluation.id), kept_bytes):
        _refuse_files(services, db, evaluation, unit, key)
        return

    queue.split_off(db, unit, row_of(fitted.done).stop)
    unit.state = "done"
    unit.key = key
    unit.positions = fitted.positions
    unit.seconds = fitted.seconds

    if fitted.folds:
        insert_folds(db, evaluation.id, fitted.folds)
        times = [fold.fit_seconds for fold in fitted.folds if fold.fit_seconds is not None and not fold.reused]
        counters.observe(db, "fit_seconds", times)
    for position, reason in fitted.failures.items():
        _fail_model(db, evaluation.models[position], reason)

    _count_progress(evaluation, unit, fitted)
    queue.reschedule(db, evaluation, fitted.seconds / (unit.stop - unit.start))
    _advance(services, db, evaluation)


def _refuse_files(services: Services, db: Session, evaluation: EvaluationRow, unit: UnitRow, key: str) -> None:
    """Delete what a unit stored, since the quota has no room for it. Only the fitted model can be done without."""
    discard(services, db, key)
    if unit.study == FITTED_MODEL and not crashes.crashed_models(evaluation, unit):
        discard(services, db, fitted_model_key(key))
        # The unit runs again, and then stores only this reason.
        crashes.give_up_variant(evaluation.models[unit.round], unit, NO_ROOM_FOR_MODEL)
        queue.hand_back(db, unit)
    else:
        end(services, db, evaluation, "failed", OUTGREW_QUOTA)


def _count_progress(evaluation: EvaluationRow, unit: UnitRow, fitted: Fitted) -> None:
    if evaluation.fits_run is not None:
        evaluation.fits_run += fitted.fits_run
    if unit.study in (SEARCH, FITTED_MODEL):
        # One model on one split is one fit, however many inner fits it takes, and whether or not it is saved.
        return

    splits = unit.stop - unit.start
    evaluation.fits_done += splits * len(fitted.positions)
    evaluation.fits_reused += fitted.fits_reused

    # Fits that a failure or a race makes pointless leave the total.
    models_left_out = evaluation.fitted_models - len(fitted.positions)
    evaluation.fits_total -= splits * models_left_out


def record_stage(services: Services, db: Session, evaluation: EvaluationRow, unit: UnitRow, stage: NextStage) -> None:
    """Queue the units that the planner wants next, or move on to the summary if it wants none."""
    db.delete(unit)
    if not stage.units:
        _summarise_or_wait(services, db, evaluation)
        return

    if stage.plan:
        set_plan(evaluation, stage.plan)
    for position, splits in stage.dropped.items():
        evaluation.models[position].dropped_after = splits
    evaluation.fits_total += stage.added_splits * evaluation.fitted_models

    queued = queue.enqueue(db, evaluation.id, stage.units)
    queued[0].instructions = stage.search_step_key


def record_external(
    services: Services, db: Session, evaluation: EvaluationRow, model: ModelRow, file: FitsFile, content: str
) -> None:
    """Record an external model's predictions. `content` is their hash, which is all that identifies the model."""
    model.status = "pending"
    model.fit_key = content

    _add_finished_unit(db, evaluation, file)

    _advance(services, db, evaluation)
    after_commit(db, services.dispatch.wake)


def _add_finished_unit(db: Session, evaluation: EvaluationRow, file: FitsFile) -> None:
    (unit,) = queue.enqueue(db, evaluation.id, [file.unit])
    unit.state = "done"
    unit.key = file.key
    unit.positions = file.positions


def record_broken(services: Services, db: Session, evaluation: EvaluationRow, unit: UnitRow, broken: Broken) -> None:
    """Queue a broken unit again. Its attempts are bounded, so that every evaluation ends."""
    reason = broken.reason
    counters.count(db, "units_broken", reason.code)

    if broken.is_final:
        end(services, db, evaluation, "failed", reason)
        return
    if broken.missing_key and restarts.can_make_again(db, evaluation, broken.missing_key):
        restarts.forget_fits(services, db, evaluation)
        _resume_with(db, evaluation, PlanUnit())
        return

    if broken.position is None:
        unit.setbacks += STORAGE_SETBACK if reason.code.startswith("storage") else USUAL_SETBACK
    else:
        _blame_model(db, evaluation.models[broken.position], unit, broken)

    if unit.setbacks < MAX_SETBACKS:
        queue.hand_back(db, unit)
    else:
        error = Reason(code=reason.code, message=f"{reason.message} Every retry failed too.")
        end(services, db, evaluation, "failed", error)


def recover_lapsed(services: Services, db: Session) -> None:
    """Treat each unit whose lease has lapsed as broken."""
    lapsed = select(UnitRow).where(queue.RUNNING, has_lapsed(db, UnitRow)).order_by(UnitRow.evaluation_id)
    leases = [(unit.evaluation_id, Lease.of(unit)) for unit in db.scalars(lapsed)]
    for evaluation_id, lease in leases:
        held = queue.hold(db, evaluation_id, lease)
        if held is not None:
            evaluation, unit = held
            record_broken(services, db, evaluation, unit, WORKER_LOST)


def _blame_model(db: Session, model: ModelRow, unit: UnitRow, broken: Broken) -> None:
    is_hopeless = crashes.count_crash(model, unit, broken.split, broken.reason)
    if not is_hopeless:
        return
    if unit.study in (MAIN.kind, SEARCH):
        _fail_model(db, model, broken.reason)
    else:
        # A model's own scores do not depend on an analysis, so only that variant is lost.
        crashes.give_up_variant(model, unit, broken.reason)


def _fail_model(db: Session, model: ModelRow, reason: Reason) -> None:
    """Mark a model as failed. The first reason stays."""
    model.status = "failed"
    if not model.error:
        model.error = reason.model_dump()
        counters.count(db, "model_failures", reason.code)


# What comes next


def _advance(services: Services, db: Session, evaluation: EvaluationRow) -> None:
    """Once no unit is left, ask the planner for more, or wait for external predictions, or queue the summary."""
    unfinished = select(UnitRow.id).where(UnitRow.evaluation_id == evaluation.id, UNFINISHED)
    if db.scalar(unfinished.limit(1)):
        return

    if evaluation.fits_done < evaluation.fits_total:
        queue.enqueue(db, evaluation.id, [PlanUnit()])
    elif _may_gain_stages(evaluation) and not _is_awaiting(evaluation):
        _resume_with(db, evaluation, PlanUnit())
    else:
        # The planner could have nothing to add, so most evaluations save that unit.
        _summarise_or_wait(services, db, evaluation)


def _may_gain_stages(evaluation: EvaluationRow) -> bool:
    """Say whether the planner may want fits that `fits_total` does not count yet."""
    until = evaluation.request["cv"].get("until")
    final_fit = evaluation.request["analyses"].get("final_fit")
    return until is not None or final_fit is not None


def _is_awaiting(evaluation: EvaluationRow) -> bool:
    return any(model.status == "awaiting" for model in evaluation.models)


def _summarise_or_wait(services: Services, db: Session, evaluation: EvaluationRow) -> None:
    if not _is_awaiting(evaluation):
        _resume_with(db, evaluation, SummaryUnit())
    elif evaluation.status != "awaiting_predictions":
        evaluation.expires_at = now(db) + timedelta(seconds=services.settings.max_awaiting_seconds)
        _become(services, db, evaluation, "awaiting_predictions")


def _resume_with(db: Session, evaluation: EvaluationRow, unit: PlanUnit | SummaryUnit) -> None:
    evaluation.status = "running"
    evaluation.expires_at = None
    queue.enqueue(db, evaluation.id, [unit])


# Ending


def finish(services: Services, db: Session, evaluation: EvaluationRow, unit: UnitRow, result: Result) -> None:
    """Store the result. The evaluation has succeeded unless every model failed."""
    unit.state = "done"
    store_result(db, evaluation, result)

    errors = [model.error for model in result.models if model.error]
    if len(errors) == len(result.models):
        end(services, db, evaluation, "failed", Reason(code="all_models_failed", message=errors[0].message))
    else:
        end(services, db, evaluation, "succeeded")


def end(
    services: Services, db: Session, evaluation: EvaluationRow, status: Status, error: Reason | None = None
) -> None:
    """End the evaluation. Workers stop when they find their units gone."""
    _discard_searches(services, db, evaluation)
    db.execute(delete(UnitRow).where(UnitRow.evaluation_id == evaluation.id, UNFINISHED))

    evaluation.error = error.model_dump() if error else None
    evaluation.finished_at = now(db)
    evaluation.expires_at = None

    usage.measure_later(db, folder_key(evaluation.id))
    duration = evaluation.finished_at - evaluation.created_at
    counters.count(db, "evaluations_finished", status)
    counters.observe(db, "evaluation_seconds", [duration.total_seconds()])
    _become(services, db, evaluation, status)


def _discard_searches(services: Services, db: Session, evaluation: EvaluationRow) -> None:
    """Delete the inner fits and steps of the searches that were spread over workers, if there were any."""
    has_search_step = (UnitRow.evaluation_id == evaluation.id) & UnitRow.instructions.is_not(None)
    if db.scalar(select(UnitRow.id).where(has_search_step).limit(1)):
        db.execute(delete(UnitRow).where(has_search_step, UnitRow.study == SEARCH))
        discard(services, db, search_folder_key(evaluation.id))


def cancel(services: Services, db: Session, evaluation: EvaluationRow) -> None:
    if evaluation.status in OPEN:
        end(services, db, evaluation, "canceled")
    elif evaluation.status != "canceled":
        message = f"{evaluation.id} has already {evaluation.status}."
        raise Conflict("already_finished", message, remedy="Delete it if you do not want its result.")


def remove(services: Services, db: Session, evaluation: EvaluationRow) -> None:
    """Delete the evaluation and its files. Others that reused its fits hold their own copies."""
    if evaluation.status in OPEN:
        end(services, db, evaluation, "canceled")
    db.flush()
    discard(services, db, folder_key(evaluation.id))
    db.execute(delete(EvaluationRow).filter_by(id=evaluation.id))


def expire_overdue(services: Services, db: Session) -> None:
    """Fail the evaluations that have waited too long for external predictions."""
    overdue = select(EvaluationRow).where(
        EvaluationRow.status == "awaiting_predictions", EvaluationRow.expires_at < now(db)
    )
    for evaluation in db.scalars(overdue.limit(EXPIRED_AT_ONCE).with_for_update(skip_locked=True)).all():
        missing = ", ".join(model.name for model in evaluation.models if model.status == "awaiting")
        reason = Reason(code="predictions_expired", message=f"No predictions came for {missing} in time.")
        end(services, db, evaluation, "failed", reason)


def _become(services: Services, db: Session, evaluation: EvaluationRow, status: Status) -> None:
    """Set a status that callers wait for, and tell webhooks, waiting requests and the log."""
    evaluation.status = status
    result = evaluation.result or {}
    error = evaluation.error or {}

    event = {
        "id": evaluation.id,
        "status": status,
        "metadata": evaluation.request["metadata"],
        "summary": result.get("summary") or error.get("message"),
        "gate": result.get("gate"),
    }
    emit(services, db, evaluation.project, f"evaluation.{status}", event, traceparent=evaluation.traceparent)
    services.notifications.send(db, evaluation.id)

    facts = {"evaluation_id": evaluation.id, "status": status, "cause": error.get("code")}
    after_commit(db, lambda: logger.info("Evaluation changed state", extra=facts))
