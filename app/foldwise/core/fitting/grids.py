"""Fits candidates on one split, by a shortcut wherever one fit can serve several of them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from foldwise.core.fitting.fit import fit_and_predict
from foldwise.core.fitting.shortcuts import (
    boosting_rounds,
    forest_sizes,
    lasso_path,
    logistic_path,
    neighbour_counts,
    ridge,
)
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

# In each, `varies` recognises a spec and names the one parameter in which candidates may differ. `run` gives their
# outputs, or None for each that it steps aside for.
SHORTCUTS = (ridge, forest_sizes, boosting_rounds, neighbour_counts, lasso_path, logistic_path)
PATHS = (lasso_path, logistic_path)


@dataclass(frozen=True)
class Family:
    """Candidates that are fitted together, by their positions."""

    members: list[int]
    shortcut: ModuleType | None = None

    @property
    def is_path(self) -> bool:
        return self.shortcut in PATHS and len(self.members) >= lasso_path.SHORTEST_PATH

    @property
    def fits(self) -> float:
        """Its cost, in fits of one member."""
        if self.shortcut is None or (self.shortcut in PATHS and not self.is_path):
            return len(self.members)
        return len(self.members) / 2 if self.shortcut is logistic_path else 1

    def only(self, wanted: Collection[int]) -> "Family":
        """A path stays whole, since each of its answers depends a little on those before it."""
        members = [one for one in self.members if one in wanted]
        return self if members and self.is_path else Family(members, self.shortcut)


def families_of(candidates: Sequence[ModelSpec]) -> list[Family]:
    alike: dict[tuple[ModuleType | None, object], list[int]] = defaultdict(list)
    for position, spec in enumerate(candidates):
        shortcut = next((one for one in SHORTCUTS if one.varies(spec)), None)
        alike[shortcut, spec.key_without(shortcut.varies(spec)) if shortcut else position].append(position)
    return [Family(members, shortcut) for (shortcut, _), members in alike.items()]


def fit_family(split: Split, candidates: Sequence[ModelSpec], family: Family) -> list[Outputs]:
    specs = [candidates[one] for one in family.members]
    split, found = split.for_spec(specs[0]), [None] * len(specs)
    split.context.tally["fits"] += len(specs)
    if family.shortcut and split.context.shortcuts and len(split.classes) != 1 and _suits_shortcuts(split, specs[0]):
        found = family.shortcut.run(split, specs)
    outputs = [one or fit_and_predict(split, spec) for one, spec in zip(found, specs, strict=True)]
    return [Outputs(np.expm1(one.prediction)) for one in outputs] if specs[0].log_target else outputs


def _suits_shortcuts(split: Split, spec: ModelSpec) -> bool:
    """They compute with a dense matrix of the training rows, which only the plain default preprocessing promises."""
    return spec.default_preprocessing is not None or (not spec.resamples and split.prepared(spec).is_finite_matrix)
