"""Spreads heavy searches over workers: says which inner fits are needed next, and at last what they decide."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from foldwise.core.experiment.effort import seconds_per_split
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.models import Decision, InnerFits, ModelToFit
from foldwise.core.fitting.searches.search import Search, order_of
from foldwise.core.fitting.tasks import Instructions, Task

# Lighter work stays in one unit, where it needs no further round of planning.
HEAVY_SECONDS = 1.0


def shares_fits(experiment: Experiment) -> list[int]:
    return [at for at, one in enumerate(experiment.request.models) if one.tune and one.tune.inner == "shared"]


def heavy_searches(experiment: Experiment) -> list[int]:
    """Their positions. A shared search that is not spread keeps a whole repeat of every model in one unit."""
    models = experiment.request.models
    if not any(model.tune for model in models):
        return []
    seconds = [seconds_per_split(experiment, model) for model in models]
    shared = shares_fits(experiment) if sum(seconds) * experiment.plan.folds > HEAVY_SECONDS else []
    return [at for at, model in enumerate(models) if at in shared or (model.tune and seconds[at] > HEAVY_SECONDS)]


def advance(
    experiment: Experiment, position: int, model: ModelToFit, splits: Iterable[int], fits: Mapping[int, InnerFits]
) -> Instructions:
    assert model.inner_folds is not None
    shared, folds = model.inner_folds.shared, experiment.plan.folds
    wanted: dict[tuple[int, int], set[int]] = {}
    decisions = {}
    for index in splits:
        outer = index % folds
        order = (
            order_of(folds - 1, outer=outer)
            if shared
            else order_of(model.inner_folds.folds, forward=experiment.resampling.forward)
        )
        # A search that can decide nothing is left to the split's own unit, which fails with the reason.
        with suppress(ValueError):
            if isinstance(step := Search(model, experiment.targets, order, fits.get(index, {})).advance(), Decision):
                decisions[index] = step
                continue
            for fold, candidates in step:
                # A shared fit is asked for by the earlier of its two outer folds.
                place = (index - outer + fold, outer - 1) if shared and fold < outer else (index, fold)
                wanted.setdefault(place, set()).update(candidates)
    tasks = [
        Task(position, *place, members)
        for place, candidates in sorted(wanted.items())
        for family in model.families
        if (members := family.only(candidates).members)
    ]
    return Instructions(tasks=tasks, decisions={position: decisions})
