"""Spreads heavy searches over workers: says which inner fits are needed next, and at last what they decide."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from foldwise.core.experiment.effort import seconds_per_split
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.models import Decision, InnerFits, ModelToFit
from foldwise.core.fitting.search_jobs import SearchJob, SearchStep
from foldwise.core.fitting.searches.search import Search, order_of

# Lighter work stays in one unit, where it needs no further round of planning.
HEAVY_SECONDS = 1.0


def shared_searches(experiment: Experiment) -> list[int]:
    """Find the positions of the models whose inner folds are the other outer folds."""
    models = experiment.request.models
    return [position for position, model in enumerate(models) if model.tune and model.tune.inner == "shared"]


def heavy_searches(experiment: Experiment) -> list[int]:
    """Find the positions of the models whose searches are worth spreading over workers."""
    models = experiment.request.models
    if not any(model.tune for model in models):
        return []

    seconds = [seconds_per_split(experiment, model) for model in models]
    heavy = {position for position, model in enumerate(models) if model.tune and seconds[position] > HEAVY_SECONDS}

    # A shared search that is not spread keeps a whole repeat of every model in one unit.
    seconds_per_repeat = sum(seconds) * experiment.plan.folds
    if seconds_per_repeat > HEAVY_SECONDS:
        heavy.update(shared_searches(experiment))
    return sorted(heavy)


def advance(
    experiment: Experiment, position: int, model: ModelToFit, splits: Iterable[int], fits: Mapping[int, InnerFits]
) -> SearchStep:
    """Take one model's search on each split a step further, given the inner `fits` so far, by split."""
    assert model.inner_folds is not None
    decisions = {}
    wanted_candidates: defaultdict[tuple[int, int], set[int]] = defaultdict(set)

    for split in splits:
        fold_order = _order_of_inner_folds(experiment, model, split)
        try:
            progress = Search(model, experiment.targets, fold_order, fits.get(split, {})).advance()
        except ValueError:
            # A search that can decide nothing is left to the split's own unit, which fails with the reason.
            continue

        if isinstance(progress, Decision):
            decisions[split] = progress
            continue
        for inner_fold, candidates in progress:
            if model.inner_folds.shared:
                place = _place_of_shared_fit(split, inner_fold, experiment.plan.folds)
            else:
                place = (split, inner_fold)
            wanted_candidates[place].update(candidates)

    return SearchStep(jobs=_jobs(position, model, wanted_candidates), decisions={position: decisions})


def _order_of_inner_folds(experiment: Experiment, model: ModelToFit, split: int) -> list[int]:
    assert model.inner_folds is not None
    outer_folds = experiment.plan.folds
    if model.inner_folds.shared:
        return order_of(outer_folds - 1, outer=split % outer_folds)
    return order_of(model.inner_folds.folds, forward=experiment.resampling.forward)


def _place_of_shared_fit(split: int, inner_fold: int, outer_folds: int) -> tuple[int, int]:
    """Give the split and inner fold under which a shared fit is made: those of the earlier of its two outer folds."""
    outer_fold = split % outer_folds
    if inner_fold >= outer_fold:
        return split, inner_fold
    first_split_of_repeat = split - outer_fold
    return first_split_of_repeat + inner_fold, outer_fold - 1


def _jobs(position: int, model: ModelToFit, wanted: Mapping[tuple[int, int], set[int]]) -> list[SearchJob]:
    """Make a job for each set of candidates that can be fitted together, on each split and inner fold."""
    jobs = []
    for (split, inner_fold), candidates in sorted(wanted.items()):
        for candidate_set in model.candidate_sets:
            members = candidate_set.only(candidates).members
            if members:
                jobs.append(SearchJob(position, split, inner_fold, members))
    return jobs
