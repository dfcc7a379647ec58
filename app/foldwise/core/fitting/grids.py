"""Fits candidates on one split, by a shortcut wherever one fit can serve several of them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foldwise.core.fitting.fit import fit_and_predict
from foldwise.core.fitting.forecast import forecast
from foldwise.core.fitting.shortcuts import (
    boosting_rounds,
    forest_sizes,
    lasso_path,
    logistic,
    neighbour_counts,
    ridge,
)
from foldwise.core.fitting.split import Split
from foldwise.core.fitting.thresholds import at_threshold
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs


class Shortcut(Protocol):
    """A module of `shortcuts/`."""

    def varies(self, spec: ModelSpec) -> str | None:
        """Name the one parameter in which candidates may differ, or give None if the shortcut does not apply."""

    def run(self, split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
        """Predict the test rows for each candidate. A candidate that gets None must be fitted by itself."""


EXACT: tuple[Shortcut, ...] = (ridge, forest_sizes, boosting_rounds, neighbour_counts)
# These agree with separate fits only within the solver's tolerance, so a caller's own object never gets them.
PATHS: tuple[Shortcut, ...] = (lasso_path, logistic)


@dataclass(frozen=True)
class CandidateSet:
    """Candidates that are fitted together, by their positions."""

    members: list[int]
    shortcut: Shortcut | None = None

    @property
    def is_path(self) -> bool:
        return self.shortcut in PATHS and len(self.members) >= lasso_path.SHORTEST_PATH

    @property
    def fits(self) -> float:
        """Its cost, in fits of one member."""
        if self.is_path or self.shortcut in EXACT:
            return 1
        return len(self.members)

    def only(self, wanted: Collection[int]) -> "CandidateSet":
        """Keep the wanted members. A path stays whole, since each of its answers depends a little on those before."""
        members = [member for member in self.members if member in wanted]
        if members and self.is_path:
            return self
        return CandidateSet(members, self.shortcut)


def candidate_sets(candidates: Sequence[ModelSpec]) -> list[CandidateSet]:
    """Gather the candidates that differ only in a parameter that a shortcut can vary."""
    members_of: defaultdict[tuple[Shortcut | None, str | int], list[int]] = defaultdict(list)
    for position, spec in enumerate(candidates):
        shortcut = _shortcut_for(spec)
        if shortcut is None:
            members_of[None, position].append(position)
        else:
            varied_parameter = str(shortcut.varies(spec))
            other_settings = spec.key_without(varied_parameter)
            members_of[shortcut, other_settings].append(position)
    sets = [CandidateSet(members, shortcut) for (shortcut, _), members in members_of.items()]
    if candidates[0].as_written and len(sets) > 1:
        return _without_ridge_shortcut(sets)
    return sets


def _without_ridge_shortcut(sets: list[CandidateSet]) -> list[CandidateSet]:
    """Leave ridge to the library. Candidates of two sets can be one model, and then the last digit picks the winner."""
    plain_sets = []
    for together in sets:
        if together.shortcut is ridge:
            plain_sets += [CandidateSet([member]) for member in together.members]
        else:
            plain_sets.append(together)
    return plain_sets


def _shortcut_for(spec: ModelSpec) -> Shortcut | None:
    if spec.lags:
        # Each candidate's lags hold its own forecasts, so no two share their test rows.
        return None
    shortcuts = EXACT if spec.as_written else EXACT + PATHS
    return next((shortcut for shortcut in shortcuts if shortcut.varies(spec)), None)


def fit_together(split: Split, candidates: Sequence[ModelSpec], together: CandidateSet) -> list[Outputs]:
    """Fit the members of one set, and give each one's outputs for the test rows."""
    specs = [candidates[member] for member in together.members]
    split = split.for_spec(specs[0])
    split.context.tally["fits"] += len(specs)

    by_shortcut: list[Outputs | None] = [None] * len(specs)
    if together.shortcut and _suits_shortcuts(split, specs[0]):
        by_shortcut = together.shortcut.run(split, specs)

    all_outputs = []
    for spec, outputs in zip(specs, by_shortcut, strict=True):
        run = forecast if spec.lags else fit_and_predict
        all_outputs.append(outputs or run(split, spec))
    return [split.target.in_target_units(outputs) for outputs in all_outputs]


def predict(split: Split, spec: ModelSpec, threshold: float | None) -> Outputs:
    """Fit one candidate on the split's training rows, and predict its test rows."""
    (alone,) = candidate_sets([spec])
    (outputs,) = fit_together(split, [spec], alone)
    if not all(np.isfinite(array).all() for array in outputs.arrays().values()):
        raise ValueError("The model's predictions hold NaN or infinity.")
    return at_threshold(outputs, threshold, split.context.targets.positive)


def _suits_shortcuts(split: Split, spec: ModelSpec) -> bool:
    """Say whether the training rows make one dense matrix, as shortcuts need. The default preprocessing always does."""
    if not split.context.shortcuts or split.keeps_fitted_models or len(split.classes) == 1:
        return False
    if spec.default_preprocessing is not None:
        return True
    return not spec.resamples and split.prepared(spec).is_finite_matrix
