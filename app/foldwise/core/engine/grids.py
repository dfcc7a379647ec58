"""Fits candidates on one split, by a shortcut wherever one fit can serve several of them."""

from collections import defaultdict

import numpy as np

from foldwise.core.fitting.fit import fit_and_predict
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs
from foldwise.core.shortcuts import boosting_rounds, forest_sizes, neighbour_counts, ridge

# In each, `varies` recognises a spec and names the one parameter in which candidates may differ. `run` gives their
# outputs, or None for each that it steps aside for.
SHORTCUTS = (ridge, forest_sizes, boosting_rounds, neighbour_counts)


def fit_candidates(split: Split, candidates: list[ModelSpec]) -> list[Outputs]:
    found: dict[int, Outputs | None] = {}
    for shortcut in SHORTCUTS if split.context.shortcuts and len(split.classes) != 1 else ():
        alike = defaultdict(list)
        for position, spec in enumerate(candidates):
            if parameter := shortcut.varies(spec):
                alike[spec.key_without(parameter)].append(position)
        for positions in alike.values():
            specs = [candidates[one] for one in positions]
            if _suits_shortcuts(own := split.for_spec(specs[0]), specs[0]):
                found.update(zip(positions, shortcut.run(own, specs), strict=True))
    outputs = (found.get(at) or fit_and_predict(split.for_spec(spec), spec) for at, spec in enumerate(candidates))
    return [
        Outputs(np.expm1(one.prediction)) if spec.log_target else one
        for spec, one in zip(candidates, outputs, strict=True)
    ]


def _suits_shortcuts(split: Split, spec: ModelSpec) -> bool:
    """They compute with a dense matrix of the training rows, which only the plain default preprocessing promises."""
    return spec.default_preprocessing is not None or (not spec.resamples and split.prepared(spec).is_finite_matrix)
