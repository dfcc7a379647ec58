"""Counts how often a model has brought down a fit process, and decides when to stop trying.

The counts are kept in `ModelRow.crashes`. They are replaced and never changed in place, so that they are saved.
"""

from foldwise.work.tables import EvaluationRow, ModelRow, UnitRow
from foldwise_client.schemas.common import Reason

# How often one fit may bring down its process. A crash or a full memory may be another's doing; a hang is not.
ATTEMPTS = {"fit_timeout": 1, "out_of_memory": 2, "fit_crashed": 3}
# A model that has brought down this many variants of an analysis sits out the rest.
MOST_LOST_VARIANTS = 3


def count_crash(model: ModelRow, unit: UnitRow, split: int, reason: Reason) -> bool:
    """Count one more crash of the model on this split. Return whether that fit has used up its attempts."""
    fit = f"{_variant_name(unit)} {split}"
    count: int = model.crashes.get(fit, 0) + 1
    model.crashes = model.crashes | {fit: count}
    return count >= ATTEMPTS[reason.code]


def give_up_variant(model: ModelRow, unit: UnitRow, reason: Reason) -> None:
    """Have the model sit out the unit's variant."""
    lost_variants = model.crashes.get("lost", {}) | {_variant_name(unit): reason.model_dump()}
    model.crashes = model.crashes | {"lost": lost_variants}


def crashed_models(evaluation: EvaluationRow, unit: UnitRow) -> dict[int, Reason]:
    """Find the models that sit this unit out, by position, each with the reason."""
    variant = _variant_name(unit)
    reasons = {}
    for model in evaluation.models:
        lost_variants = model.crashes.get("lost", {})
        lost_of_this_kind = [reason for name, reason in lost_variants.items() if name.startswith(f"{unit.study} ")]
        if len(lost_of_this_kind) >= MOST_LOST_VARIANTS:
            reasons[model.position] = Reason(**lost_of_this_kind[0])
        elif variant in lost_variants:
            reasons[model.position] = Reason(**lost_variants[variant])
    return reasons


def _variant_name(unit: UnitRow) -> str:
    return f"{unit.study} {unit.round}"
