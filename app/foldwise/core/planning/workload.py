"""What there is to fit: the models, and the variants of the plan on which they are fitted."""

import math
from collections.abc import Collection
from dataclasses import replace
from statistics import fmean

from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.effort import seconds_in_final_fit, seconds_per_split
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import HALVES, MAIN, Variant
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.scorers import LibraryScorer
from foldwise.core.fitting.thresholds import ThresholdChoice
from foldwise.core.inference.significance import TESTS
from foldwise.core.models.sources import source_of
from foldwise.core.results.analyses.analysis import RefittingAnalysis, VariantKind
from foldwise.core.results.analyses.catalog import ANALYSES, analyses_of
from foldwise.core.splitting.halves import HALVINGS, half_plan, half_repeats
from foldwise.core.splitting.inner import InnerFolds


class MainPlan(VariantKind):
    """The request's own plan, unchanged."""

    kind = MAIN.kind

    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        return {MAIN.number: experiment.plan.size}


class Halves(VariantKind):
    """Cross-validation within each half of the table, which a strict significance test needs."""

    kind = HALVES

    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        test = experiment.request.compare.test
        if test is None or not TESTS[test].uses_halves:
            return {}
        splits = half_repeats(experiment.request.cv) * experiment.plan.folds
        return dict.fromkeys(range(2 * HALVINGS), splits)

    def variant(self, experiment: Experiment, number: int) -> Experiment:
        plan = half_plan(experiment.targets, experiment.request.cv, number)
        return replace(experiment, plan=plan)


_REFITTING_ANALYSES = [analysis for analysis in ANALYSES.values() if isinstance(analysis, RefittingAnalysis)]
VARIANT_KINDS: dict[str, VariantKind] = {
    MAIN.kind: MainPlan(),
    HALVES: Halves(),
    **{analysis.kind: analysis for analysis in _REFITTING_ANALYSES},
}


def variants(experiment: Experiment) -> dict[Variant, int]:
    """List each variant of the plan on which the models are fitted, with its number of splits."""
    kinds = [VARIANT_KINDS[MAIN.kind], VARIANT_KINDS[HALVES]]
    kinds += [analysis for analysis in analyses_of(experiment) if isinstance(analysis, RefittingAnalysis)]

    split_counts = {}
    for variant_kind in kinds:
        for number, splits in variant_kind.split_counts(experiment).items():
            split_counts[Variant(variant_kind.kind, number)] = splits
    return split_counts


def reusable_variant_kinds() -> dict[str, str]:
    """Map each kind of variant whose fits can be copied to the analysis that both requests must ask alike."""
    reusable = {MAIN.kind: MAIN.kind, HALVES: HALVES}
    for analysis in _REFITTING_ANALYSES:
        if analysis.keeps_predictions:
            reusable[analysis.kind] = analysis.name
    return reusable


def fits_of_each_model(experiment: Experiment) -> int:
    """Count one model's fits over all variants, without the inner fits of tuning."""
    fits = 0
    for variant, splits in variants(experiment).items():
        fits += splits * VARIANT_KINDS[variant.kind].fits_per_split(experiment)
    return fits


def estimated_seconds(experiment: Experiment) -> float:
    """Estimate the processor seconds of all fits, on the reference core."""
    seconds_for_all_models = sum(seconds_per_split(experiment, model) for model in experiment.request.models)
    return fits_of_each_model(experiment) * seconds_for_all_models + _seconds_of_final_fit(experiment)


def _seconds_of_final_fit(experiment: Experiment) -> float:
    """Estimate the final fit. Where it is the winner's, any model may turn out to be that."""
    options = experiment.request.analyses.final_fit
    if options is None:
        return 0
    possible = [model for model in experiment.request.models if options.model in (None, model.name)]
    return fmean(seconds_in_final_fit(experiment, model) for model in possible)


def models_to_fit(experiment: Experiment, without: Collection[int] = ()) -> dict[int, ModelToFit]:
    """Describe each model that the service fits, by position, as the fitting code wants it."""
    return {
        position: _model_to_fit(experiment, model)
        for position, model in enumerate(experiment.request.models)
        if source_of(model).can_fit and position not in without
    }


def _model_to_fit(experiment: Experiment, model: ResolvedModel) -> ModelToFit:
    threshold = model.threshold if isinstance(model.threshold, float) else None
    rule = model.threshold_rule
    tune = model.tune
    members = experiment.members_of(model)
    return ModelToFit(
        candidates=[] if members else experiment.candidates[model.name],
        inner_folds=InnerFolds.of(model),
        metric=experiment.tuning_metric(model) if tune or members else None,
        scorer=LibraryScorer(tune.scoring) if tune and tune.scoring else None,
        error_score=math.nan if tune is None or tune.error_score is None else tune.error_score,
        threshold=ThresholdChoice(rule) if rule else threshold,
        decides_by_cost=model.decides_by_cost,
        race=tune is not None and tune.race,
        members={position: _model_to_fit(experiment, member) for position, member in members.items()},
        interval=experiment.interval_rule(model),
        out_of_fold=experiment.out_of_fold_plan if model.needs_inner_predictions else None,
    )
