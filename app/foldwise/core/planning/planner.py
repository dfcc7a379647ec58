"""Decides what runs next, from the experiment and the results so far. It reads no database and changes nothing."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.variants import MAIN, SEARCH, Unit, Variant
from foldwise.core.fitting.models import InnerFits
from foldwise.core.fitting.tasks import Instructions
from foldwise.core.inference.comparisons import pairs_of
from foldwise.core.inference.resolution import next_repeats
from foldwise.core.planning import race, searches
from foldwise.core.planning.studies import models_to_fit, variants
from foldwise.core.results.analyses.catalog import analyses_of
from foldwise.core.splitting.schemes import make_plan


@dataclass(frozen=True)
class WorkDone:
    splits: int
    """Of the main variant."""
    inner_fits: Callable[[int], Mapping[int, InnerFits]] = lambda position: {}
    """By split."""
    reusable: Mapping[int, Collection[int]] = field(default_factory=dict)
    """For each model, the splits that can be copied from an earlier evaluation, and so need no search."""


@dataclass(frozen=True)
class MoreFits:
    experiment: Experiment
    """With its plan extended, if `cv.until` wants that."""
    units: list[Unit]
    added: int = 0
    """Splits that the total did not count yet."""
    dropped: Mapping[int, int] = field(default_factory=dict)
    instructions: Instructions | None = None


def first_units(experiment: Experiment) -> list[Unit]:
    """None where the work comes in stages, which `next_units` gives."""
    staged = experiment.request.cv.race or searches.heavy_searches(experiment)
    return [] if staged or not experiment.fitted_models else _units(experiment, 0, experiment.plan.size)


def next_units(predictions: Predictions, failed: Collection[int], done: WorkDone) -> MoreFits | None:
    """Asked whenever all units are done. None means that the result can be written."""
    experiment, dropped = predictions.experiment, dict(predictions.dropped)
    if experiment.fitted_models and done.splits < experiment.plan.size:
        if experiment.request.cv.race and 0 < done.splits < _first_size(experiment):
            dropped |= dict.fromkeys(race.losers(predictions, [*failed, *dropped], done.splits), done.splits)
        return replace(_next_stage(experiment, [*failed, *dropped], done), dropped=dropped)
    if longer := _more_repeats(predictions, [*failed, *dropped]):
        return replace(_next_stage(longer, [*failed, *dropped], done), added=longer.plan.size - experiment.plan.size)
    units = [unit for one in analyses_of(experiment) for unit in one.later_units(predictions, failed)]
    return MoreFits(experiment, units, sum(unit.stop - unit.start for unit in units)) if units else None


def _next_stage(experiment: Experiment, out: Collection[int], done: WorkDone) -> MoreFits:
    """The inner fits that the next splits wait for, or else those splits."""
    start, stop, models = done.splits, experiment.plan.size, models_to_fit(experiment, out)
    if experiment.request.cv.race and len(models) > 1 and start < _first_size(experiment):
        stop = min(race.next_look(experiment.plan.folds, start), _first_size(experiment))
    instructions = Instructions()
    for position in (one for one in searches.heavy_searches(experiment) if one in models):
        splits = (index for index in range(start, stop) if index not in done.reusable.get(position, ()))
        own = searches.advance(experiment, position, models[position], splits, done.inner_fits(position))
        instructions.tasks += own.tasks
        instructions.decisions |= own.decisions
    if instructions.tasks:
        unit = Unit("fit", Variant(SEARCH), 0, len(instructions.tasks))
        return MoreFits(experiment, [unit], instructions=Instructions(tasks=instructions.tasks))
    return MoreFits(
        experiment, _units(experiment, start, stop), instructions=instructions if instructions.decisions else None
    )


def _units(experiment: Experiment, start: int, stop: int) -> list[Unit]:
    """Splits of the main variant. The other variants come with the last of the first repeats, when a race is over."""
    step = (
        experiment.plan.folds if set(searches.shares_fits(experiment)) - set(searches.heavy_searches(experiment)) else 1
    )
    others = variants(experiment) if start < _first_size(experiment) <= stop else {}
    return [
        Unit("fit", MAIN, start, stop, step),
        *(Unit("fit", variant, 0, splits, step) for variant, splits in others.items() if variant != MAIN),
    ]


def _first_size(experiment: Experiment) -> int:
    return experiment.first_repeats * experiment.plan.folds


def _more_repeats(predictions: Predictions, out: Collection[int]) -> Experiment | None:
    experiment = predictions.experiment
    request, plan = experiment.request, experiment.plan
    if request.cv.until is None or plan.repeats < 2:
        return None
    scores = {one.name: predictions.scores(at, MAIN)[:, 0] for at, one in enumerate(request.models) if at not in out}
    series = [*scores.values(), *(scores[a] - scores[b] for a, b in pairs_of(list(scores), request.compare.baseline))]
    if not (series := [one for one in series if np.isfinite(one.std())]):
        return None
    repeats = next_repeats(series, plan.folds, margin=request.cv.until.margin, most=request.cv.until.max_repeats)
    longer = make_plan(experiment.targets, request.cv.model_copy(update={"repeats": repeats}), extending=plan)
    return replace(experiment, plan=longer) if longer.size > plan.size else None
