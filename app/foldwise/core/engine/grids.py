"""Fits candidates on one split, by a shortcut wherever one fit can serve several of them."""

from collections import defaultdict

from foldwise.core.fitting.fit import fit_and_predict
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs
from foldwise.core.shortcuts import boosting_rounds, forest_sizes, neighbour_counts, ridge

# In each, `varies` recognises a spec and names the one parameter in which candidates may differ. `run` gives their
# outputs, or None for each that it steps aside for.
SHORTCUTS = (ridge, forest_sizes, boosting_rounds, neighbour_counts)


def fit_candidates(split: Split, candidates: list[ModelSpec]) -> list[Outputs]:
    split = split.for_spec(candidates[0])
    found: dict[int, Outputs | None] = {}
    for shortcut in SHORTCUTS if split.context.shortcuts and len(split.classes) != 1 else ():
        alike = defaultdict(list)
        for position, spec in enumerate(candidates):
            if parameter := shortcut.varies(spec):
                alike[spec.key_without(parameter)].append(position)
        for positions in alike.values():
            found.update(zip(positions, shortcut.run(split, [candidates[one] for one in positions]), strict=True))
    return [found.get(position) or fit_and_predict(split, spec) for position, spec in enumerate(candidates)]
