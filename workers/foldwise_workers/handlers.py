"""Turns a claimed unit into an assignment, and what comes back into a change of state."""

from sqlalchemy.orm import Session

from foldwise.core.experiment.variants import MAIN, SEARCH, Unit
from foldwise.infra.services import Services
from foldwise.predictions.reuse import find_reuse_source, reused_fits_for
from foldwise.work import states
from foldwise.work.files import folder_key, search_folder_key
from foldwise.work.history import history_of
from foldwise.work.queries import fits_files_of, stored_evaluation
from foldwise.work.records import Broken, Extended, Fitted
from foldwise.work.tables import EvaluationRow, UnitRow
from foldwise_client.schemas.common import Reason
from foldwise_workers.messages import Assignment, Output


def assignment_for(db: Session, row: EvaluationRow, unit: UnitRow) -> Assignment:
    failures = {model.position: Reason(**model.error) for model in row.models if model.error}
    folder = (search_folder_key if unit.study == SEARCH else folder_key)(row.id)
    key = f"{folder}/{unit.id}-{unit.attempt}.npz"
    assignment = Assignment(evaluation=stored_evaluation(db, row), unit=unit.work, key=key, failures=failures)
    assignment.lost = {one.position: reason for one in row.models if (reason := states.why_lost(one, unit))}
    if unit.kind != "fit":
        assignment.files = fits_files_of(db, row.id)
    if unit.kind == "summary":
        assignment.history = history_of(db, row)
    if unit.kind != "summary":
        work = unit.work if unit.kind == "fit" else Unit("fit", MAIN, 0, row.plan["folds"] * len(row.partitions))
        assignment.reused = {one.position: found for one in row.models if (found := reused_fits_for(db, one, work))}
    return assignment


def record(services: Services, db: Session, row: EvaluationRow, unit: UnitRow, key: str, output: Output) -> None:
    if isinstance(output, Broken):
        states.record_broken(services, db, row, unit, output)
    elif isinstance(output, Fitted):
        states.record_fits(services, db, row, unit, key, output)
    elif isinstance(output, Extended):
        states.extend(db, row, unit, output)
        for model in row.models if row.request["reuse"] and output.plan else []:
            find_reuse_source(db, model, row)
    else:
        states.finish(services, db, row, unit, output)
