"""Finds earlier fits that are the same as the ones asked for. They are copied, so evaluations share no files."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.core.experiment.units import FitUnit
from foldwise.core.experiment.variants import MAIN
from foldwise.work.queries import fits_files_of
from foldwise.work.records import ReusedFits, ReuseSource
from foldwise.work.tables import EvaluationRow, ModelRow, UnitRow

MOST_CONSIDERED = 20


def find_reuse_source(
    db: Session, model: ModelRow, evaluation: EvaluationRow, reusable_kinds: Mapping[str, str] | None = None
) -> None:
    """Point the model at the recent equal model that has the most fits to offer. That one need not have finished.

    `reusable_kinds` are the kinds of variant whose fits may be copied too, each with the analysis that both requests
    must ask alike.
    """
    most_repeats_done = 0.0
    for position, earlier in _equal_models(db, model, evaluation):
        repeats = _repeats_in_common(evaluation, earlier)
        repeats_done = repeats * earlier.fits_done / max(earlier.fits_total, 1)
        if repeats_done <= most_repeats_done:
            continue

        kinds = [MAIN.kind]
        for kind, analysis in (reusable_kinds or {}).items():
            if earlier.request["analyses"].get(analysis) == evaluation.request["analyses"].get(analysis):
                kinds.append(kind)
        splits = repeats * evaluation.plan["folds"]
        source = ReuseSource(evaluation_id=earlier.id, position=position, splits=splits, studies=kinds)
        model.reuse_source = source.model_dump()
        most_repeats_done = repeats_done


def _equal_models(db: Session, model: ModelRow, evaluation: EvaluationRow) -> list[tuple[int, EvaluationRow]]:
    """List the position and the evaluation of the project's other models with this fit key, finished ones first."""
    query = (
        select(ModelRow.position, EvaluationRow)
        .join(EvaluationRow)
        .where(ModelRow.fit_key == model.fit_key, ModelRow.status != "failed")
        .where(EvaluationRow.project == evaluation.project, EvaluationRow.id != evaluation.id)
        .where(EvaluationRow.predictions_deleted_at.is_(None))
        .order_by((EvaluationRow.status == "succeeded").desc(), EvaluationRow.id.desc())
        .limit(MOST_CONSIDERED)
    )
    return [(position, earlier) for position, earlier in db.execute(query)]


def _repeats_in_common(evaluation: EvaluationRow, earlier: EvaluationRow) -> int:
    """Count the repeats, from the first on, in which both have the same folds."""
    repeats = 0
    for ours, theirs in zip(evaluation.partitions, earlier.partitions, strict=False):
        if ours != theirs:
            break
        repeats += 1
    return repeats


def reused_fits_for(db: Session, model: ModelRow, unit: FitUnit) -> ReusedFits | None:
    """Find the files of the model's source that hold fits for some of the unit's splits."""
    if not model.reuse_source:
        return None
    source = ReuseSource(**model.reuse_source)
    if unit.variant.kind not in source.studies or unit.start >= source.splits:
        return None

    same_variant = (UnitRow.study == unit.variant.kind) & (UnitRow.round == unit.variant.number)
    stop = min(unit.stop, source.splits)
    overlapping = (UnitRow.start < stop) & (UnitRow.stop > unit.start)
    files = fits_files_of(db, source.evaluation_id, same_variant, overlapping)

    files_of_model = [file for file in files if source.position in file.positions]
    return ReusedFits(source=source, files=files_of_model)
