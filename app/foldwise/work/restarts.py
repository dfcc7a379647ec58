"""Fits an unfinished evaluation again when a file that its fits made is gone, as after a restore from a backup.

It starts from the first split, because a race or a search depends on all that came before. The plan is kept, so the
result is the same. The table, the plan and uploaded predictions cannot be made again.
"""

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FinalFitUnit, FitUnit, SuppliedUnit
from foldwise.core.models.sources import source_of
from foldwise.infra import usage
from foldwise.infra.garbage import discard
from foldwise.infra.services import Services
from foldwise.work.files import fitted_model_key, folder_key
from foldwise.work.tables import EvaluationRow, FoldRow, UnitRow
from foldwise.work.unit_rows import FITTED_MODEL, unit_of

# Storage that keeps losing files must not keep an evaluation going for ever.
MAX_RESTARTS = 3


def can_make_again(db: Session, evaluation: EvaluationRow, missing_key: str) -> bool:
    """Say whether a restart would replace the file."""
    if evaluation.restarts >= MAX_RESTARTS:
        return False
    names_the_file = or_(UnitRow.key == missing_key, UnitRow.instructions == missing_key)
    unit = db.scalar(select(UnitRow).where(UnitRow.evaluation_id == evaluation.id, names_the_file).limit(1))
    return unit is not None and not isinstance(unit_of(unit), SuppliedUnit)


def forget_fits(services: Services, db: Session, evaluation: EvaluationRow) -> None:
    """Take the evaluation back to before its first fit. A model that has failed stays failed."""
    rows = db.scalars(select(UnitRow).filter_by(evaluation_id=evaluation.id)).all()
    units = [row for row in rows if not isinstance(unit_of(row), SuppliedUnit)]
    _undo_progress(evaluation, units)

    keys: set[str] = set()
    for unit in units:
        keys.update(key for key in (unit.key, unit.instructions) if key)
        if unit.key and unit.study == FITTED_MODEL:
            keys.add(fitted_model_key(unit.key))
        db.delete(unit)
    for key in keys:
        discard(services, db, key)
    usage.forget_writes(db, folder_key(evaluation.id))

    to_refit = [model for model in evaluation.models if source_of(model).can_fit and model.status != "failed"]
    for model in to_refit:
        model.dropped_after = None
    positions = [model.position for model in to_refit]
    db.execute(delete(FoldRow).where(FoldRow.evaluation_id == evaluation.id, FoldRow.position.in_(positions)))

    evaluation.restarts += 1


def _undo_progress(evaluation: EvaluationRow, units: list[UnitRow]) -> None:
    for row in units:
        unit = unit_of(row)
        if row.state == "done" and isinstance(unit, FitUnit | FinalFitUnit):
            # The fits of models that a failure or a race left out had left the total.
            models_left_out = evaluation.fitted_models - len(row.positions or [])
            evaluation.fits_total += (row.stop - row.start) * models_left_out
        if isinstance(unit, FinalFitUnit):
            # The planner will add it again.
            evaluation.fits_total -= evaluation.fitted_models

    evaluation.fits_done = 0
    evaluation.fits_reused = 0
