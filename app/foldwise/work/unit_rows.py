"""Converts between units and rows of the `units` table.

A row has the same columns for every type of unit, so that the queue can order and cut any of them. `kind` and
`study` together tell the type. `start` and `stop` are what the queue may cut: splits, or the jobs of a search.
"""

from foldwise.core.experiment.units import (
    FinalFitUnit,
    FittedModelUnit,
    FitUnit,
    PlanUnit,
    SearchUnit,
    SummaryUnit,
    SuppliedUnit,
    Unit,
)
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.work.tables import UnitRow

SEARCH = "search"
FINAL_FIT = "final"
FITTED_MODEL = "fitted_model"
# Marks a summary for which the planner has nothing left.
PLANNED = "planned"


def row_of(unit: Unit) -> UnitRow:
    """Make a row that describes the unit. It still lacks an id and an evaluation."""
    match unit:
        case FitUnit():
            variant = unit.variant
            return UnitRow(
                kind="fit", study=variant.kind, round=variant.number, start=unit.start, stop=unit.stop, step=unit.step
            )
        case SearchUnit():
            return UnitRow(kind="fit", study=SEARCH, start=unit.start_job, stop=unit.stop_job)
        case FinalFitUnit():
            return UnitRow(kind="fit", study=FINAL_FIT, round=unit.position, start=0, stop=1)
        case FittedModelUnit():
            return UnitRow(kind="fit", study=FITTED_MODEL, round=unit.position, start=0, stop=1)
        case SuppliedUnit():
            return UnitRow(kind="supplied", study=MAIN.kind, start=0, stop=unit.split_count)
        case PlanUnit():
            return UnitRow(kind="plan")
        case SummaryUnit():
            return UnitRow(kind="summary", study=PLANNED)


def unit_of(row: UnitRow) -> Unit:
    """Read the unit that a row describes, whichever release stored it."""
    if row.kind == "fit":
        if row.study == SEARCH:
            return SearchUnit(row.start, row.stop)
        if row.study == FINAL_FIT:
            return FinalFitUnit(row.round)
        if row.study == FITTED_MODEL:
            return FittedModelUnit(row.round)
        return FitUnit(row.start, row.stop, Variant(row.study, row.round), step=row.step or 1)

    if row.kind == "supplied":
        return SuppliedUnit(row.stop)
    if row.kind == "summary" and row.study == PLANNED:
        return SummaryUnit()

    # The summaries that earlier releases queued were to ask the planner first, so they count as planning.
    return PlanUnit()
