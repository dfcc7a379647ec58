"""From a caller's request to a checked experiment. Whatever can be refused is refused here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.data.parameters import over_limit
from foldwise.core.data.request import ResolvedRequest
from foldwise.core.data.role_columns import require_finite
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment, fits_per_split
from foldwise.core.experiment.final_fit import check_final_fit
from foldwise.core.experiment.variants import MAIN
from foldwise.core.planning.resolve.comparisons import check_gate, check_names, choose_test
from foldwise.core.planning.resolve.cv import resolve_cv
from foldwise.core.planning.resolve.estimators import check_series
from foldwise.core.planning.resolve.metrics import resolve_metrics
from foldwise.core.planning.resolve.models import models_of, resolve_models
from foldwise.core.planning.resolve.roles import check_roles, features_of, positive_label_of, task_of
from foldwise.core.planning.resolve.searches import check_shared_folds
from foldwise.core.planning.workload import VARIANT_KINDS, fits_of_each_model, variants
from foldwise.core.results.analyses.catalog import ANALYSES, analyses_of
from foldwise.core.splitting.checks import check_plan
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.core.splitting.plan import Plan
from foldwise.core.splitting.schemes import make_plan
from foldwise.core.tasks.targets import load_targets
from foldwise_client.errors import Invalid
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest, Model


def resolve(table: Table, given: EvaluationRequest, limits: Limits) -> Experiment:
    check_roles(table, given)
    inferred = tuple(name for name in ("task", "positive_label", "features") if getattr(given, name) is None)
    given = given.model_copy(update={"task": task_of(table, given, limits), "features": features_of(table, given)})
    targets = load_targets(table, given)
    cv = resolve_cv(given.cv, targets)
    wanted = models_of(given, limits)
    repeats = cv.until.max_repeats if cv.until else cv.repeats

    # Before any candidate or fold is drawn, so that an absurd request costs nothing.
    # More folds than rows has a better message later.
    _check_size(wanted, repeats * min(cv.folds, targets.size), min(cv.folds, targets.size), limits)
    if (predictions := targets.size * repeats * len(wanted)) > limits.max_predictions:
        raise over_limit(f"This would keep {predictions:,} predictions", "max_predictions", limits, field="cv.repeats")
    if targets.group is not None and repeats > limits.max_grouped_repeats:
        raise over_limit(
            f"There are {repeats:,} repeats with groups", "max_grouped_repeats", limits, field="cv.repeats"
        )

    models = resolve_models(table, given, wanted, targets, cv, limits)
    resolved = {
        "positive_label": positive_label_of(given, targets),
        "cv": cv,
        "models": models,
        "metrics": [],
        "analyses": given.analyses.model_copy(),
        "compare": given.compare.model_copy(),
    }
    request = ResolvedRequest(**(dict(given) | resolved))
    check_names(request)

    experiment = Experiment(request, targets, make_plan(targets, cv), inferred)
    request.metrics = resolve_metrics(given, experiment)
    request.compare.test = choose_test(
        request.compare.test, experiment.resampling, experiment.primary, field="compare.test"
    )
    check_gate(experiment)
    check_shared_folds(experiment)
    check_series(table, experiment)
    check_final_fit(experiment)
    for analysis in ANALYSES.values():
        if analysis.is_default(experiment):
            setattr(request.analyses, analysis.name, analysis.options_type())
    for analysis in analyses_of(experiment):
        analysis.check(experiment, table)
    _check_size(
        models, fits_of_each_model(experiment) + (repeats - experiment.plan.repeats) * cv.folds, cv.folds, limits
    )
    _check_derived_plans(experiment)
    for name in experiment.features:
        if table.columns[name].type == "number":
            require_finite(name, table.values(name).take(targets.rows), targets.rows, field="features")
    return experiment


def _check_size(models: Sequence[Model], splits: int, folds: int, limits: Limits) -> None:
    if (fits := round(splits * max(sum(fits_per_split(model, folds) for model in models), 1))) > limits.max_fits:
        raise over_limit(f"This needs {fits:,} fits", "max_fits", limits, field="cv")


def _check_derived_plans(experiment: Experiment) -> None:
    request, field, inside = experiment.request, "analyses", "In the smaller tables that this request also fits on"
    try:
        for variant in variants(experiment):
            # A variant whose predictions are not kept has folds like the main plan's.
            if variant != MAIN and VARIANT_KINDS[variant.kind].keeps_predictions:
                plan = VARIANT_KINDS[variant.kind].variant(experiment, variant.number).plan
                check_plan(plan, replace(experiment.targets, group=None))
        tuned = {folds: position for position, model in enumerate(request.models) if (folds := InnerFolds.of(model))}
        for folds, position in tuned.items():
            field, inside = (
                f"models.{position}.{'tune.folds' if request.models[position].tune else 'threshold'}",
                "Inside the training rows",
            )
            for index in _tightest_splits(experiment):
                inner_plan_of(experiment.targets, request.cv, folds, experiment.plan, index)
    except Invalid as error:
        message = f"{inside}, {error.message[0].lower()}{error.message[1:]}"
        raise Invalid(error.code, message, remedy=error.remedy, field=field) from error


def _tightest_splits(experiment: Experiment) -> set[int]:
    """Where inner folds are likeliest to be impossible: the fewest training rows, groups, or rows of a class."""
    plan, targets = experiment.plan, experiment.targets
    tightest = {0, int(plan.train_sizes.argmin())}
    if targets.classes:
        left = np.bincount(targets.y) - plan.class_counts(targets.y, targets.classes)
        tightest.add(int(left.max(axis=1).argmin()))
    if targets.group is not None:
        one_row_each = Plan(plan.test_fold[:, np.unique(targets.group, return_index=True)[1]], plan.folds)
        tightest.add(int(one_row_each.test_sizes.argmax()))
    return tightest
