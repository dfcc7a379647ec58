"""Turns a claimed unit into an assignment, and what comes back into a change of state."""

from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FinalFitUnit, FittedModelUnit, FitUnit, PlanUnit, SearchUnit, SummaryUnit
from foldwise.infra.services import Services
from foldwise.predictions.reuse import find_reuse_source, reused_fits_for
from foldwise.work import states
from foldwise.work.crashes import crashed_models
from foldwise.work.files import folder_key, search_folder_key
from foldwise.work.history import history_of
from foldwise.work.queries import fits_files_of, stored_evaluation
from foldwise.work.records import Broken, Fitted, NextStage, ReusedFits
from foldwise.work.tables import EvaluationRow, UnitRow
from foldwise.work.unit_rows import unit_of
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.results import Result
from foldwise_workers.messages import Assignment, UnitOutcome


def assignment_for(db: Session, evaluation: EvaluationRow, unit_row: UnitRow) -> Assignment:
    """Gather from the database all that the fit process needs for a unit."""
    unit = unit_of(unit_row)
    folder = search_folder_key(evaluation.id) if isinstance(unit, SearchUnit) else folder_key(evaluation.id)
    assignment = Assignment(
        evaluation=stored_evaluation(db, evaluation),
        unit=unit,
        key=f"{folder}/{unit_row.id}-{unit_row.attempt}.npz",
        failures={model.position: Reason(**model.error) for model in evaluation.models if model.error},
        crashed=crashed_models(evaluation, unit_row),
        search_step_key=unit_row.instructions,
    )

    match unit:
        case FitUnit():
            assignment.reused = _reused_fits(db, evaluation, unit)
        case PlanUnit():
            split_count = evaluation.plan["folds"] * len(evaluation.partitions)
            assignment.reused = _reused_fits(db, evaluation, FitUnit(0, split_count))
            assignment.files = fits_files_of(db, evaluation.id)
        case FinalFitUnit() | FittedModelUnit():
            # An ensemble chooses its weights on stored predictions, and a saved model follows the final fit.
            assignment.files = fits_files_of(db, evaluation.id)
        case SummaryUnit():
            assignment.files = fits_files_of(db, evaluation.id)
            assignment.history = history_of(db, evaluation)
    return assignment


def record(
    services: Services, db: Session, evaluation: EvaluationRow, unit_row: UnitRow, key: str, outcome: UnitOutcome
) -> None:
    """Record what came of a unit. `key` is where the fit process stored its arrays."""
    match outcome:
        case Fitted():
            states.record_fits(services, db, evaluation, unit_row, key, outcome)
        case NextStage():
            states.record_stage(services, db, evaluation, unit_row, outcome)
            if outcome.plan and evaluation.request["reuse"]:
                # Another earlier evaluation may share more of the longer plan.
                for model in evaluation.models:
                    find_reuse_source(db, model, evaluation)
        case Result():
            states.finish(services, db, evaluation, unit_row, outcome)
        case Broken():
            states.record_broken(services, db, evaluation, unit_row, outcome)


def _reused_fits(db: Session, evaluation: EvaluationRow, unit: FitUnit) -> dict[int, ReusedFits]:
    reused = {}
    for model in evaluation.models:
        earlier = reused_fits_for(db, model, unit)
        if earlier is not None:
            reused[model.position] = earlier
    return reused
