"""Turns a caller's request into a checked experiment. Whatever can be refused is refused here, before any fit."""

from functools import partial

from foldwise.core.data.column_sizes import column_sizes
from foldwise.core.data.request import ResolvedCV, ResolvedModel, ResolvedRequest
from foldwise.core.data.role_columns import require_finite
from foldwise.core.data.table import Table
from foldwise.core.experiment.columns import check_columns
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_fit import check_final_fit
from foldwise.core.planning.resolve.auto import check_auto, with_portfolio
from foldwise.core.planning.resolve.comparisons import check_gate, check_names, resolve_test
from foldwise.core.planning.resolve.derived_plans import check_derived_plans
from foldwise.core.planning.resolve.ensembles import finish_ensembles
from foldwise.core.planning.resolve.forecast_models import forecast_models
from foldwise.core.planning.resolve.metrics import resolve_metrics
from foldwise.core.planning.resolve.models import models_of, resolve_models
from foldwise.core.planning.resolve.one_test_set import as_test_set, check_item_columns
from foldwise.core.planning.resolve.own_searches import check_own_searches
from foldwise.core.planning.resolve.prediction_intervals import check_intervals
from foldwise.core.planning.resolve.roles import check_roles, features_of, positive_label_of, task_of
from foldwise.core.planning.resolve.searches import check_shared_folds
from foldwise.core.planning.resolve.series import check_series, check_time_roles
from foldwise.core.planning.resolve.sizes import check_size_of_experiment, check_size_of_request
from foldwise.core.planning.resolve.survival import with_survival_times
from foldwise.core.results.analyses.catalog import ANALYSES, analyses_of
from foldwise.core.splitting.options import resolve_cv
from foldwise.core.splitting.schemes import make_plan
from foldwise.core.tasks.targets import Targets, load_targets
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest

INFERRED_FIELDS = ("task", "positive_label", "features")


def resolve(table: Table, request: EvaluationRequest, limits: Limits) -> Experiment:
    """Fill in every default, check the request against the table, and draw the folds.

    A request that cannot be answered raises `Invalid`. The caller's `request` is not changed.
    """
    inferred = tuple(name for name in INFERRED_FIELDS if getattr(request, name) is None)
    if request.event is not None and request.survival_times is None:
        inferred += ("survival_times",)

    # 1. The columns: what each is used for, and what kind of target there is.
    check_roles(table, request)
    check_time_roles(request)
    check_auto(request)
    request = request.model_copy(update={"task": task_of(table, request, limits)})
    request = as_test_set(table, request, limits)
    request = request.model_copy(update={"features": features_of(table, request)})
    targets = load_targets(table, request)

    # `auto` stands for models and folds. It tries some out, and the request then goes on as if it had named them.
    experiment_of = partial(_experiment_of, table, targets, limits)
    if request.auto is None:
        return experiment_of(request, inferred)
    request, chosen_fields = with_portfolio(table, request, targets, limits, experiment_of)
    return experiment_of(request, inferred + chosen_fields, is_auto=True)


def _experiment_of(
    table: Table,
    targets: Targets,
    limits: Limits,
    request: EvaluationRequest,
    inferred: tuple[str, ...] = (),
    *,
    is_auto: bool = False,
) -> Experiment:
    # 2. The scheme. The size is checked before any candidate or fold is drawn, so an absurd request costs nothing.
    cv = resolve_cv(request.cv, targets)
    request.models = forecast_models(table, request, targets, cv) or request.models
    wanted_models = models_of(request, targets.task, limits)
    check_size_of_request(wanted_models, cv, targets, limits)

    # 3. The models.
    models = resolve_models(table, request, wanted_models, targets, cv, limits)
    resolved = _filled_in(request, cv, models, positive_label_of(request, targets))
    check_names(resolved)

    # 4. The folds, and the times at which all of them can score survival.
    experiment = Experiment(resolved, targets, make_plan(targets, cv), inferred, column_sizes(table, request))
    check_series(table, experiment)
    experiment, follow_up = with_survival_times(experiment, request)

    # 5. What is asked of the scores. These defaults depend on the models and the folds.
    resolved.metrics = resolve_metrics(request, experiment, follow_up)
    finish_ensembles(experiment)
    resolved.compare.test = resolve_test(experiment, is_auto=is_auto)
    check_gate(experiment, table)

    # 6. Whether every model, the final fit and each analysis can run on these folds.
    check_shared_folds(experiment)
    check_own_searches(experiment)
    check_final_fit(experiment)
    _resolve_analyses(table, experiment)
    check_size_of_experiment(experiment, limits)
    check_derived_plans(experiment)
    check_intervals(experiment)
    _check_features_are_finite(table, experiment)
    check_item_columns(table, resolved)
    check_columns(table, experiment)
    return experiment


def _filled_in(
    request: EvaluationRequest, cv: ResolvedCV, models: list[ResolvedModel], positive_label: str | None
) -> ResolvedRequest:
    """Make the resolved request. Its metrics, its test and its default analyses are filled in later."""
    fields = dict(request)
    fields.update(
        positive_label=positive_label,
        cv=cv,
        models=models,
        metrics=[],
        compare=request.compare.model_copy(),
        analyses=request.analyses.model_copy(),
    )
    return ResolvedRequest(**fields)


def _resolve_analyses(table: Table, experiment: Experiment) -> None:
    """Turn on the analyses that run by default, and have each one that runs check the request."""
    for analysis in ANALYSES.values():
        if analysis.is_default(experiment):
            setattr(experiment.request.analyses, analysis.name, analysis.options_type())

    for analysis in analyses_of(experiment):
        setattr(experiment.request.analyses, analysis.name, analysis.filled_in(experiment))
        analysis.check(experiment, table)


def _check_features_are_finite(table: Table, experiment: Experiment) -> None:
    rows = experiment.targets.rows
    for name in experiment.features:
        if table.columns[name].type == "number":
            require_finite(name, table.values(name).take(rows), rows, field="features")
