"""Decides what runs next, from the experiment and the results so far. It reads no database and changes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.analyses.analysis import Study
from foldwise.core.analyses.catalog import ANALYSES, analyses_of
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.variants import MAIN, Unit, Variant
from foldwise.core.inference.comparisons import pairs_of
from foldwise.core.inference.resolution import next_repeats
from foldwise.core.inference.significance import TESTS
from foldwise.core.splitting.halves import HALVINGS, half_plan, half_repeats
from foldwise.core.splitting.schemes import make_plan


class Main(Study):
    name = study = MAIN.study

    def variants(self, experiment: Experiment) -> dict[int, int]:
        return {MAIN.number: experiment.plan.size}


class Halves(Study):
    name = study = "halves"

    def variants(self, experiment: Experiment) -> dict[int, int]:
        test, splits = experiment.request.compare.test, half_repeats(experiment.request.cv) * experiment.plan.folds
        return dict.fromkeys(range(2 * HALVINGS if test and TESTS[test].uses_halves else 0), splits)

    def variant(self, experiment: Experiment, number: int) -> Experiment:
        return replace(experiment, plan=half_plan(experiment.targets, experiment.request.cv, number))


STUDIES = {one.study: one for one in (Main(), Halves(), *ANALYSES.values()) if one.study}


@dataclass(frozen=True)
class MoreFits:
    experiment: Experiment
    """With its plan extended."""
    units: list[Unit]


def variants(experiment: Experiment) -> dict[Variant, int]:
    """Each variant of the plan that the models are fitted on, with its number of splits."""
    studies = (Main(), Halves(), *analyses_of(experiment))
    return {
        Variant(one.study, number): splits for one in studies for number, splits in one.variants(experiment).items()
    }


def fits_of_each_model(experiment: Experiment) -> int:
    """Without the inner fits of tuning."""
    return sum(
        splits * STUDIES[one.study].fits_for_each_split(experiment) for one, splits in variants(experiment).items()
    )


def first_units(experiment: Experiment) -> list[Unit]:
    return [
        Unit("fit", variant, 0, splits) for variant, splits in variants(experiment).items() if experiment.fitted_models
    ]


def next_units(predictions: Predictions, failed: Collection[int]) -> MoreFits | None:
    """Asked whenever all units are done. None means that the result can be written."""
    if more := _more_repeats(predictions, failed):
        return more
    units = [unit for one in analyses_of(predictions.experiment) for unit in one.later_units(predictions, failed)]
    return MoreFits(predictions.experiment, units) if units else None


def _more_repeats(predictions: Predictions, failed: Collection[int]) -> MoreFits | None:
    experiment = predictions.experiment
    request, plan = experiment.request, experiment.plan
    if request.cv.until is None or plan.repeats < 2:
        return None
    scores = {one.name: predictions.scores(at, MAIN)[:, 0] for at, one in enumerate(request.models) if at not in failed}
    series = [*scores.values(), *(scores[a] - scores[b] for a, b in pairs_of(list(scores), request.compare.baseline))]
    if not (series := [one for one in series if np.isfinite(one.std())]):
        return None
    repeats = next_repeats(series, plan.folds, margin=request.cv.until.margin, most=request.cv.until.max_repeats)
    longer = make_plan(experiment.targets, request.cv.model_copy(update={"repeats": repeats}), extending=plan)
    more = MoreFits(replace(experiment, plan=longer), [Unit("fit", MAIN, plan.size, longer.size)])
    return more if longer.size > plan.size else None
