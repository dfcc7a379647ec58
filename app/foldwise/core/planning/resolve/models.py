"""Resolves and checks each model: its name and features, and then its estimator or pipeline."""

from typing import Any

from foldwise.core.data.parameters import over_limit
from foldwise.core.data.request import ResolvedCV, ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.models.libraries.catalog import classes, estimators
from foldwise.core.models.sources import source_of
from foldwise.core.planning.resolve.column_models import resolve_column_model
from foldwise.core.planning.resolve.context import ModelContext
from foldwise.core.planning.resolve.ensembles import resolve_ensemble
from foldwise.core.planning.resolve.estimators import resolve_estimator, takes_the_frame
from foldwise.core.planning.resolve.pipelines import resolve_pipeline
from foldwise.core.planning.resolve.prediction_intervals import resolve_interval
from foldwise.core.planning.resolve.roles import in_table_order
from foldwise.core.planning.resolve.scoring import resolve_scoring
from foldwise.core.planning.resolve.searches import check_search_size
from foldwise.core.planning.resolve.series import resolve_lags
from foldwise.core.planning.resolve.thresholds import resolve_threshold
from foldwise.core.splitting.schemes import TEST_SET
from foldwise.core.tasks.catalog import TASKS
from foldwise.core.tasks.targets import Targets
from foldwise.core.tasks.task import Task
from foldwise_client.errors import Invalid, in_words, quoted
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest, Model, as_list

LONGEST_MADE_NAME = 90


def models_of(request: EvaluationRequest, task: Task, limits: Limits) -> list[Model]:
    """Give the request's models, or else the task's default ones. Refuse too many, and searches that are too large."""
    models = request.models or task.default_models

    may_be_many = request.cv.race or request.cv.scheme == TEST_SET
    setting = "max_raced_models" if may_be_many else "max_models"
    if len(models) > getattr(limits, setting):
        error = over_limit(f"There are {len(models)} models", setting, limits, field="models")
        if not may_be_many:
            error.remedy += f" With cv.race, there may be {limits.max_raced_models}."
        raise error

    for position, model in enumerate(models):
        if model.tune:
            check_search_size(model.tune, limits, f"models.{position}.tune")
    return models


def resolve_models(
    table: Table, request: EvaluationRequest, models: list[Model], targets: Targets, cv: ResolvedCV, limits: Limits
) -> list[ResolvedModel]:
    resolved = []
    names = _names(models)
    for position, (model, name) in enumerate(zip(models, names, strict=True)):
        field = f"models.{position}"
        if model.ensemble:
            resolved.append(resolve_ensemble(position, models, names, targets.task))
        elif source_of(model).can_fit:
            features = _features(table, request, model, field)
            lags = resolve_lags(model, request, targets, features, field)
            context = ModelContext(table, request, targets, cv, limits, features, field, lags)
            resolved.append(_resolve_fitted(model, name, context))
        elif source_of(model).is_in_table:
            resolved.append(resolve_column_model(table, request, targets.task, model, name=name, field=field))
        else:
            resolved.append(_resolve_supplied(model, name, field))
    return resolved


def _resolve_fitted(model: Model, name: str, context: ModelContext) -> ResolvedModel:
    threshold = resolve_threshold(model, context.targets.task, field=f"{context.field}.threshold")
    resolved = ResolvedModel(name=name, exclude=model.exclude, lags=context.lags, threshold=threshold)
    resolved.prediction_interval = resolve_interval(model, context.targets.task, field=context.field)
    if model.features:
        resolved.features = in_table_order(context.table, context.request, model.features, field=context.field)

    if _is_search_round_bare_object(model) and takes_the_frame(model, context):
        # At home the search would fit the object on the columns as they are, so it gets no default preprocessing.
        tree = {"class": model.estimator, "params": model.params}
        model = model.model_copy(update={"pipeline": tree, "estimator": None, "params": {}})

    if model.pipeline is None:
        resolve_estimator(model, resolved, context)
    else:
        resolve_pipeline(model, resolved, context)
    resolve_scoring(resolved, context)
    return resolved


def _is_search_round_bare_object(model: Model) -> bool:
    is_own_search = model.as_written and model.tune is not None and model.tune.scoring is not None
    return is_own_search and model.pipeline is None and model.preprocessing is None


def _resolve_supplied(model: Model, name: str, field: str) -> ResolvedModel:
    resolved = ResolvedModel(name=name, external=True)
    if model.model_dump(exclude={"name"}) != resolved.model_dump(exclude={"name"}):
        message = "An external model is trained by its caller, so it takes only a name."
        raise Invalid("conflicting_fields", message, remedy="Remove its other fields, or `external`.", field=field)
    return resolved


def _features(table: Table, request: EvaluationRequest, model: Model, field: str) -> list[str]:
    """List the columns that one model gets."""
    offered = request.features or []
    if model.features:
        offered = in_table_order(table, request, model.features, field=f"{field}.features")
    table.require(model.exclude, field=f"{field}.exclude")
    features = [name for name in offered if name not in model.exclude]

    entry = estimators().get(model.estimator or "")
    needs_none = entry is not None and (entry.adapter.takes_time or entry.adapter.ignores_features)
    if not features and not needs_none and model.lags is None:
        raise _no_features(table, request, excluded_by_model=bool(offered), field=field)
    return features


def _no_features(table: Table, request: EvaluationRequest, *, excluded_by_model: bool, field: str) -> Invalid:
    """Say why a model has no features: they were excluded, or every column has another role."""
    if excluded_by_model:
        message = "This model's `exclude` leaves it no feature."
        return Invalid("no_features", message, remedy="Exclude fewer columns.", field=f"{field}.exclude")

    roles = {
        "the target": [request.target],
        "the time": as_list(request.time),
        "the series": as_list(request.series),
        "the group": as_list(request.group),
        "the key": as_list(request.key),
        "the weight": as_list(request.weight),
        "the exposure": as_list(request.exposure),
        "the event": as_list(request.event),
        "the fold": as_list(request.cv.column),
        "the end of each outcome": as_list(request.cv.end),
        "excluded": request.exclude,
    }
    causes = []
    unused = list(table.columns)
    for role, names in roles.items():
        if names:
            subject = in_words([quoted(name) for name in names])
            verb = "is" if len(names) == 1 else "are"
            causes.append(f"{subject} {verb} {role}")
            unused = [name for name in unused if name not in names]

    if unused:
        message = "`features` names no column."
        remedy = f"Name some, such as {quoted(unused[0])}, or leave it out."
    else:
        message = f"No column is left to be a feature: {in_words(causes, most=len(causes))}."
        remedy = _remedy_without_features(request)
    return Invalid("no_features", message, remedy=remedy, field="features")


def _remedy_without_features(request: EvaluationRequest) -> str:
    if request.exclude:
        return "Exclude fewer columns."
    if request.time is None:
        return "Upload a table that has a column to predict from."

    remedy = f"To learn from the time itself, set `features` to {quoted(as_list(request.time))}."
    assert request.task is not None
    if TASKS[request.task].predicts_numbers:
        remedy += " A model with `lags` needs no features, and nor does SeasonalNaive."
    return remedy


def _names(models: list[Model]) -> list[str]:
    """Give each model its own name, or else that of its class, numbered if that is taken."""
    taken = {model.name for model in models}
    names: list[str] = []
    for position, model in enumerate(models):
        if model.name in names:
            message = f"Two models are named {quoted(model.name)}."
            raise Invalid("duplicate_name", message, remedy="Name them apart.", field=f"models.{position}.name")
        name = model.name or _unused_name(_class_name(model)[:LONGEST_MADE_NAME], taken)
        names.append(name)
        taken.add(name)
    return names


def _unused_name(stem: str, taken: set[str | None]) -> str:
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def _class_name(model: Model) -> str:
    if model.ensemble:
        return "ensemble"
    if model.pipeline:
        return _last_class(model.pipeline)
    if model.columns and model.columns.names:
        return model.columns.names[0] or "columns"
    return model.estimator or "external"


def _last_class(tree: Any) -> str:
    match tree:
        case {"params": {"steps": [*_, [_, last_step]]}}:
            return _last_class(last_step)
        case {"class": str(name)} if name in classes():
            return name
    return "pipeline"
