"""Finds earlier fits that are the same as the ones asked for. They are copied, so evaluations share no files."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FitUnit
from foldwise.core.experiment.variants import MAIN
from foldwise.work.queries import fits_files_of
from foldwise.work.records import ReusedFits, ReuseSource
from foldwise.work.tables import EvaluationRow, ModelRow, UnitRow

CONSIDERED = 20


def find_reuse_source(
    db: Session, model: ModelRow, row: EvaluationRow, studies: Mapping[str, str] | None = None
) -> None:
    """Points the model at the recent one with its key that shares the most repeats. That need not have finished.

    `studies` are those besides the main one whose fits may be copied, each with the analysis that must be asked alike.
    """
    same = (
        select(ModelRow.position, EvaluationRow)
        .join(EvaluationRow)
        .where(ModelRow.fit_key == model.fit_key, ModelRow.status != "failed", EvaluationRow.project == row.project)
        .where(EvaluationRow.id != row.id, EvaluationRow.predictions_deleted_at.is_(None))
        .order_by((EvaluationRow.status == "succeeded").desc(), EvaluationRow.id.desc())
        .limit(CONSIDERED)
    )
    asked, most = row.request["analyses"], 0.0
    for position, earlier in db.execute(same):
        alike = [ours == theirs for ours, theirs in zip(row.partitions, earlier.partitions, strict=False)]
        repeats = [*alike, False].index(False)
        if (worth := repeats * earlier.fits_done / max(earlier.fits_total, 1)) > most:
            same_studies = (
                one for one, name in (studies or {}).items() if earlier.request["analyses"].get(name) == asked.get(name)
            )
            source = ReuseSource(
                evaluation_id=earlier.id,
                position=position,
                splits=repeats * row.plan["folds"],
                studies=[MAIN.kind, *same_studies],
            )
            model.reuse_source, most = source.model_dump(), worth


def reused_fits_for(db: Session, model: ModelRow, unit: FitUnit) -> ReusedFits | None:
    source = model.reuse_source and ReuseSource(**model.reuse_source)
    if not source or unit.variant.kind not in source.studies or unit.start >= source.splits:
        return None
    same_variant = (UnitRow.study == unit.variant.kind) & (UnitRow.round == unit.variant.number)
    overlapping = (UnitRow.start < min(unit.stop, source.splits)) & (UnitRow.stop > unit.start)
    files = fits_files_of(db, source.evaluation_id, same_variant, overlapping)
    return ReusedFits(source=source, files=[file for file in files if source.position in file.positions])
