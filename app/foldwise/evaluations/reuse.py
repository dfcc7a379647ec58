"""Finds earlier fits that are the same as the ones asked for. They are copied, so evaluations share no files."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.evaluations.job import Gift
from foldwise.evaluations.stored import pieces_of
from foldwise.evaluations.tables import EvaluationRow, ModelRow, UnitRow

CONSIDERED = 20


class Donor(BaseModel):
    evaluation_id: str
    position: int
    splits: int
    """How many of the first splits hold the same rows in both plans."""
    studies: list[str]


def find_donor(db: Session, fit_key: str, row: EvaluationRow) -> dict[str, Any] | None:
    """The recent model with this key that shares the most repeats. It need not have finished."""
    same = (
        select(ModelRow.position, EvaluationRow)
        .join(EvaluationRow)
        .where(ModelRow.fit_key == fit_key, ModelRow.status != "failed", EvaluationRow.project == row.project)
        .where(EvaluationRow.id != row.id)
        .order_by((EvaluationRow.status == "succeeded").desc(), EvaluationRow.id.desc())
        .limit(CONSIDERED)
    )
    curve = row.request["analyses"]["learning_curve"]
    best, most = None, 0.0
    for position, earlier in db.execute(same):
        alike = [ours == theirs for ours, theirs in zip(row.partitions, earlier.partitions, strict=False)]
        repeats = [*alike, False].index(False)
        studies = ["main", "halves", *(["curve"] if earlier.request["analyses"]["learning_curve"] == curve else [])]
        if (worth := repeats * earlier.fits_done / max(earlier.fits_total, 1)) > most:
            donor = Donor(
                evaluation_id=earlier.id, position=position, splits=repeats * row.plan["folds"], studies=studies
            )
            best, most = donor.model_dump(), worth
    return best


def gift_for(db: Session, model: ModelRow, unit: UnitRow) -> Gift | None:
    donor = model.donor and Donor(**model.donor)
    if not donor or unit.study not in donor.studies or unit.start >= donor.splits:
        return None
    overlapping = pieces_of(
        db,
        donor.evaluation_id,
        UnitRow.study == unit.study,
        UnitRow.round == unit.round,
        UnitRow.start < min(unit.stop, donor.splits),
        UnitRow.stop > unit.start,
    )
    pieces = [piece for piece in overlapping if donor.position in piece.positions]
    return Gift(position=donor.position, stop=donor.splits, pieces=pieces)
