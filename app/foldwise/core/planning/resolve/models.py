"""Resolves and checks each model: its name and features, and then its estimator or pipeline."""

from typing import Any

from foldwise.core.data.parameters import over_limit
from foldwise.core.data.request import ResolvedCV, ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.models.candidates import model_at, search_points
from foldwise.core.models.libraries.catalog import classes, estimators
from foldwise.core.planning.resolve.estimators import resolve_estimator
from foldwise.core.planning.resolve.pipelines import PipelineChecks
from foldwise.core.planning.resolve.roles import in_table_order
from foldwise.core.planning.resolve.searches import check_search_size, resolve_search
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest, Model

LINE_UPS = {
    "classification": [
        Model(name="baseline", estimator="DummyClassifier"),
        Model(name="linear", estimator="LogisticRegression", params={"max_iter": 1000}),
        Model(name="tree", estimator="DecisionTreeClassifier", params={"max_depth": 4, "min_samples_leaf": 5}),
        Model(name="boosting", estimator="HistGradientBoostingClassifier"),
    ],
    "regression": [
        Model(name="baseline", estimator="DummyRegressor"),
        Model(name="linear", estimator="Ridge"),
        Model(name="tree", estimator="DecisionTreeRegressor", params={"max_depth": 4, "min_samples_leaf": 5}),
        Model(name="boosting", estimator="HistGradientBoostingRegressor"),
    ],
}


def models_of(request: EvaluationRequest, limits: Limits) -> list[Model]:
    assert request.task is not None
    models = request.models or LINE_UPS[request.task]
    if len(models) > getattr(limits, limit := "max_raced_models" if request.cv.race else "max_models"):
        error = over_limit(f"There are {len(models)} models", limit, limits, field="models")
        error.remedy += "" if request.cv.race else f" With cv.race, there may be {limits.max_raced_models}."
        raise error
    for position, model in enumerate(models):
        if model.tune:
            check_search_size(model.tune, limits, f"models.{position}.tune")
    return models


def resolve_models(
    table: Table, request: EvaluationRequest, models: list[Model], targets: Targets, cv: ResolvedCV, limits: Limits
) -> list[ResolvedModel]:
    resolved = []
    for position, (model, name) in enumerate(zip(models, _names(models), strict=True)):
        field = f"models.{position}"
        if model.external:
            resolved.append(_external(model, name, field))
            continue
        one = ResolvedModel(name=name, exclude=model.exclude, threshold=model.threshold)
        one.features = model.features and in_table_order(table, request, model.features, field=f"{field}.features")
        table.require(model.exclude, field=f"{field}.exclude")
        features = [name for name in one.features or request.features or [] if name not in model.exclude]
        entry = estimators().get(model.estimator or "")
        if not features and not (entry and (entry.adapter.takes_time or entry.adapter.ignores_features)):
            message = "No column is left to be a feature."
            where = f"{field}.exclude" if model.exclude else "features"
            raise Invalid("no_features", message, remedy="Exclude fewer columns, or name some.", field=where)
        if model.pipeline is not None:
            _resolve_pipeline(model, one, PipelineChecks(features, targets, limits), cv.seed, field)
        else:
            columns = {name: table.columns[name].type for name in features}
            resolve_estimator(model, one, columns, request, targets, cv, limits, field)
        resolved.append(one)
    return resolved


def _resolve_pipeline(given: Model, model: ResolvedModel, checks: PipelineChecks, seed: int, field: str) -> None:
    if given.estimator or given.params or given.preprocessing:
        message = "A pipeline holds its own estimator, parameters and preprocessing."
        raise Invalid("conflicting_fields", message, remedy="Give `pipeline` or `estimator`, not both.", field=field)
    model.pipeline = given.pipeline
    checks.check(model.pipeline, f"{field}.pipeline")
    model.tune = given.tune and resolve_search(given.tune, model, f"{field}.tune")
    for point in search_points(model, seed) if model.tune else ():
        checks.check(model_at(model, point, f"{field}.tune").pipeline, f"{field}.pipeline")


def _names(models: list[Model]) -> list[str]:
    given = [model.name for model in models if model.name]
    names: list[str] = []
    for position, model in enumerate(models):
        if model.name in names:
            message = f"Two models are named {quoted(model.name)}."
            raise Invalid("duplicate_name", message, remedy="Name them apart.", field=f"models.{position}.name")
        stem = (_last_class(model.pipeline) if model.pipeline else model.estimator or "external")[:90]
        spare = (stem if number == 1 else f"{stem}_{number}" for number in range(1, 2 * len(models) + 2))
        names.append(model.name or next(name for name in spare if name not in given + names))
    return names


def _last_class(tree: Any) -> str:
    match tree:
        case {"params": {"steps": [*_, [_, last]]}}:
            return _last_class(last)
        case {"class": str(name)} if name in classes():
            return name
    return "pipeline"


def _external(model: Model, name: str, field: str) -> ResolvedModel:
    if model.threshold is not None or any(value for field, value in model if field not in ("name", "external")):
        message = "An external model is trained by its caller, so it takes only a name."
        raise Invalid("conflicting_fields", message, remedy="Remove its other fields, or `external`.", field=field)
    return ResolvedModel(name=name, external=True)
