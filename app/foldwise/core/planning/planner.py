"""Decides what is fitted next, from the experiment and the predictions so far. It changes nothing.

Most evaluations have one stage, which fits every model on every split. There are more stages where later work
depends on earlier scores: in a race, in a heavy search, with `cv.until`, and for the final fit.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_fit import pending_final_fit
from foldwise.core.experiment.fitted_model import pending_fitted_model
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.units import FittingUnit, FitUnit, SearchUnit
from foldwise.core.experiment.variants import MAIN
from foldwise.core.fitting.models import Decision
from foldwise.core.fitting.search_jobs import SearchStep
from foldwise.core.inference.comparisons import pairs_of
from foldwise.core.inference.resolution import next_repeats
from foldwise.core.planning import race, searches
from foldwise.core.planning.workload import models_to_fit, variants
from foldwise.core.splitting.schemes import make_plan

ReusableSplits = Mapping[int, Collection[int]]
"""For each model, the splits that can be copied from an earlier evaluation, and so need no search."""


@dataclass(frozen=True)
class Stage:
    """Units that can run side by side. The planner is asked again when all of them are done."""

    experiment: Experiment
    """With a longer plan, if `cv.until` wants more repeats."""
    units: list[FittingUnit]
    search_step: SearchStep = field(default_factory=SearchStep)
    """The jobs of a `SearchUnit`, or what finished searches decided for the `FitUnit` of the main plan."""
    dropped: Mapping[int, int] = field(default_factory=dict)
    """After how many splits a race dropped each of its losers so far."""
    added_splits: int = 0
    """How many splits the evaluation has gained, for the count of its progress."""


def next_stage(
    predictions: Predictions, failed: Collection[int], reusable: ReusableSplits | None = None
) -> Stage | None:
    """Plan the next stage. None means that nothing is left to fit."""
    experiment = predictions.experiment
    dropped = dict(predictions.dropped)

    # First, the splits of the plan.
    if experiment.fitted_models and predictions.splits_done < experiment.plan.size:
        for loser in race.losers(predictions, excluded=[*failed, *dropped]):
            dropped[loser] = predictions.splits_done
        stage = _next_splits(experiment, predictions, [*failed, *dropped], reusable or {})
        return replace(stage, dropped=dropped)

    # Then more repeats, for as long as `cv.until` wants them.
    longer = _with_more_repeats(predictions, excluded=[*failed, *dropped])
    if longer is not None:
        stage = _next_splits(longer, predictions, [*failed, *dropped], reusable or {})
        return replace(stage, dropped=dropped, added_splits=longer.plan.size - experiment.plan.size)

    # Then the final fit, which needs to know the winner.
    final_fit = pending_final_fit(predictions, failed)
    if final_fit is not None:
        return Stage(experiment, [final_fit], dropped=dropped, added_splits=1)

    # Last, its model is saved.
    fitted_model = pending_fitted_model(predictions, failed)
    if fitted_model is not None:
        return Stage(experiment, [fitted_model], dropped=dropped)
    return None


def first_units(experiment: Experiment) -> list[FittingUnit]:
    """Give the first stage's units where they follow from the experiment alone, and otherwise none.

    The service queues these at submission, which saves most evaluations a round of planning.
    """
    if experiment.request.cv.race or searches.heavy_searches(experiment) or not experiment.fitted_models:
        return []
    return _fit_units(experiment, range(experiment.plan.size))


def _next_splits(
    experiment: Experiment, predictions: Predictions, excluded: Collection[int], reusable: ReusableSplits
) -> Stage:
    """Plan the fits of the next splits, or first the inner fits that those splits wait for."""
    models = models_to_fit(experiment, without=excluded)
    start = predictions.splits_done
    stop = experiment.plan.size
    if experiment.request.cv.race and len(models) > 1 and start < experiment.first_splits:
        look = race.next_look(experiment.plan.folds, start)
        if _shares_inner_predictions(experiment):
            # A look within a repeat would part the folds that share fits.
            look = max(look, experiment.plan.folds)
        stop = min(look, experiment.first_splits)

    jobs = []
    decisions: dict[int, dict[int, Decision]] = {}
    for position in searches.heavy_searches(experiment):
        if position in models:
            splits = [split for split in range(start, stop) if split not in reusable.get(position, ())]
            step = searches.advance(experiment, position, models[position], splits, predictions.inner_fits(position))
            jobs += step.jobs
            decisions |= step.decisions

    if jobs:
        return Stage(experiment, [SearchUnit(0, len(jobs))], SearchStep(jobs=jobs))
    return Stage(experiment, _fit_units(experiment, range(start, stop)), SearchStep(decisions=decisions))


def _fit_units(experiment: Experiment, splits: range) -> list[FittingUnit]:
    """Make the unit for these splits of the main plan, followed by those of the other variants if they are due."""
    # A shared search that runs inside the unit needs all folds of a repeat at once.
    light_shared_searches = set(searches.shared_searches(experiment)) - set(searches.heavy_searches(experiment))
    step = experiment.plan.folds if light_shared_searches or _shares_inner_predictions(experiment) else 1
    units: list[FittingUnit] = [FitUnit(splits.start, splits.stop, MAIN, step)]

    # The other variants come with the last of the first repeats, when a race is over.
    if splits.start < experiment.first_splits <= splits.stop:
        for variant, split_count in variants(experiment).items():
            if variant != MAIN:
                units.append(FitUnit(0, split_count, variant, step))
    return units


def _shares_inner_predictions(experiment: Experiment) -> bool:
    """Say whether the folds of a repeat share the fits that predict their training rows."""
    are_needed = any(model.needs_inner_predictions for model in experiment.request.models)
    return are_needed and experiment.out_of_fold_plan.shared


def _with_more_repeats(predictions: Predictions, excluded: Collection[int]) -> Experiment | None:
    """Lengthen the plan if the scores still depend on the partition by more than `cv.until` allows."""
    experiment = predictions.experiment
    request = experiment.request
    plan = experiment.plan
    until = request.cv.until
    if until is None or plan.repeats < 2:
        return None

    # The margin must hold for each model's score, and for each difference that is compared.
    scores = {}
    for position, model in enumerate(request.models):
        if position not in excluded:
            scores[model.name] = predictions.scores(position)[:, 0]
    differences = [scores[a] - scores[b] for a, b in pairs_of(list(scores), request.compare.baseline)]
    defined_series = [series for series in (*scores.values(), *differences) if np.isfinite(series.std())]
    if not defined_series:
        return None

    repeats = next_repeats(defined_series, plan.folds, margin=until.margin, most=until.max_repeats)
    longer_cv = request.cv.model_copy(update={"repeats": repeats})
    longer_plan = make_plan(experiment.targets, longer_cv, extending=plan)
    if longer_plan.size <= plan.size:
        return None
    return replace(experiment, plan=longer_plan)
