"""What there is to fit: the models, and the variants of the plan that they are fitted on."""

from collections.abc import Collection
from dataclasses import replace

from foldwise.core.experiment.effort import seconds_per_split
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.inference.significance import TESTS
from foldwise.core.results.analyses.analysis import Study
from foldwise.core.results.analyses.catalog import ANALYSES, analyses_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.halves import HALVINGS, half_plan, half_repeats
from foldwise.core.splitting.inner import InnerFolds
from foldwise_client.schemas.requests import ChosenThreshold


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


def estimated_seconds(experiment: Experiment) -> float:
    return fits_of_each_model(experiment) * sum(seconds_per_split(experiment, one) for one in experiment.fitted_models)


def models_to_fit(experiment: Experiment, without: Collection[int] = ()) -> dict[int, ModelToFit]:
    return {
        position: ModelToFit(
            experiment.candidates[model.name],
            InnerFolds.of(model),
            experiment.tuning_metric(model) if model.tune else None,
            METRICS[model.threshold.metric] if isinstance(model.threshold, ChosenThreshold) else model.threshold,
            bool(model.tune and model.tune.race),
        )
        for position, model in enumerate(experiment.request.models)
        if not model.external and position not in without
    }
