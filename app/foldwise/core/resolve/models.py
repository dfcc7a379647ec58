"""Resolves and checks each model: its name, estimator, parameters, features and preprocessing."""

import re
from typing import Any

from foldwise.core.data.request import ResolvedCV, ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.data.targets import Targets
from foldwise.core.libraries.catalog import estimators, known_estimators
from foldwise.core.libraries.estimator import Estimator
from foldwise.core.libraries.parameters import NUMBERS, accepts, check_parameter, over_limit
from foldwise.core.models.candidates import model_at, search_points
from foldwise.core.models.preprocessing import OPTIONS, SCORE_FUNCTIONS, STEPS
from foldwise.core.resolve.roles import in_table_order
from foldwise.core.resolve.searches import check_search_size, resolve_search
from foldwise.core.splitting.inner import rows_are_dependent
from foldwise_client.errors import Invalid, nearest, quoted, suggest, unknown
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest, Model, Preprocessing, spell_label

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
    if len(models) > limits.max_models:
        raise over_limit(f"There are {len(models)} models", "max_models", limits, field="models")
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
        estimator = _estimator(model, request, field)
        one = ResolvedModel(
            name=name,
            estimator=estimator.name,
            params=model.params,
            features=model.features and in_table_order(table, request, model.features, field=f"{field}.features"),
            preprocessing=_preprocessing(model.preprocessing or Preprocessing(), estimator, field),
        )
        _check_values(estimator, one.params, one.preprocessing, limits, f"{field}.params")
        one.tune = model.tune and resolve_search(model.tune, one, f"{field}.tune")
        for point in search_points(one, cv.seed):
            candidate = model_at(one, point)
            params, preprocessing = candidate.params, candidate.preprocessing
            assert preprocessing is not None
            _check_values(estimator, params, preprocessing, limits, f"{field}.tune")
            _check_labels(estimator, params, targets, f"{field}.params")
            _check_fit(estimator, params, preprocessing, targets, cv, field)
        resolved.append(one)
    return resolved


def _names(models: list[Model]) -> list[str]:
    given = [model.name for model in models if model.name]
    names: list[str] = []
    for position, model in enumerate(models):
        if model.name in names:
            message = f"Two models are named {quoted(model.name)}."
            raise Invalid("duplicate_name", message, remedy="Name them apart.", field=f"models.{position}.name")
        stem = (model.estimator or "external")[:90]
        spare = (stem if number == 1 else f"{stem}_{number}" for number in range(1, 2 * len(models) + 2))
        names.append(model.name or next(name for name in spare if name not in given + names))
    return names


def _external(model: Model, name: str, field: str) -> ResolvedModel:
    if model.estimator or model.params or model.features or model.preprocessing or model.tune:
        message = "An external model is trained by its caller, so it takes only a name."
        raise Invalid("conflicting_fields", message, remedy="Remove its other fields, or `external`.", field=field)
    return ResolvedModel(name=name, external=True)


def _estimator(model: Model, request: EvaluationRequest, field: str) -> Estimator:
    field = f"{field}.estimator"
    if model.estimator is None:
        raise Invalid("missing_field", "A model needs an estimator.", remedy="See /v1/catalog for names.", field=field)
    if model.estimator not in estimators():
        message = f"There is no estimator {quoted(model.estimator)}."
        raise Invalid("unknown_estimator", message, remedy=_instead(model.estimator, request), field=field)
    estimator = estimators()[model.estimator]
    if estimator.task != request.task:
        message = f"{estimator.name} is for {estimator.task}, but the task is {request.task}."
        raise Invalid("wrong_task", message, remedy=f"{_instead(estimator.name, request)} Or set `task`.", field=field)
    if request.weight is not None and not estimator.takes_weights:
        message = f"{estimator.name} cannot be fitted with sample weights."
        raise Invalid(
            "weights_not_supported", message, remedy="Choose another estimator or drop `weight`.", field=field
        )
    return estimator


def _instead(name: str, request: EvaluationRequest) -> str:
    if name not in estimators() and (absent := next((one for one in known_estimators() if one.name == name), None)):
        return f"Have the operator install {absent.library} on the service."

    def stem(name: str) -> str:
        """The name without `Classifier` or `Regressor`, which would make unlike models look alike."""
        return re.sub(r"(?i)(classi|regres)[a-z]*$", "", name)

    suited = {stem(one.name): one.name for one in estimators().values() if one.task == request.task}
    if found := nearest(stem(name), suited, likeness=0.85):
        return f"Did you mean {quoted(suited[found])}?"
    return "See /v1/catalog for the names, or train the model yourself as a foldwise.External."


def _preprocessing(given: Preprocessing, estimator: Estimator, field: str) -> Preprocessing:
    for position, step in enumerate(given.steps):
        if step.transformer not in STEPS:
            raise unknown("transformer", step.transformer, STEPS, field=f"{field}.preprocessing.steps.{position}")
    for name, options in OPTIONS.items():
        if (value := getattr(given, name)) not in (None, *options):
            message = f"preprocessing.{name} cannot be {quoted(value)}."
            raise Invalid(
                "invalid_request", message, remedy=suggest(value, options), field=f"{field}.preprocessing.{name}"
            )
    native = estimator.native and not given.steps
    return Preprocessing(
        impute=given.impute or ("none" if native else "median"),
        scale=given.scale or ("standard" if estimator.scaled else "none"),
        encode=given.encode or ("native" if native else "one_hot"),
        steps=given.steps,
    )


def _check_values(
    estimator: Estimator, params: dict[str, Any], preprocessing: Preprocessing | None, limits: Limits, field: str
) -> None:
    assert preprocessing is not None
    for name, value in params.items():
        check_parameter(estimator.name, estimator.parameters, name, value, field=f"{field}.{name}")
        setting, size = estimator.adapter.limits.get(name), sum(value) if accepts([NUMBERS], value) else value
        if setting and isinstance(size, int | float) and size > getattr(limits, setting):
            raise over_limit(f"{name} is {quoted(size)}", setting, limits, field=f"{field}.{name}")
    for step in preprocessing.steps:
        where = field.replace(".params", ".preprocessing.steps")
        for name, value in step.params.items():
            check_parameter(step.transformer, STEPS[step.transformer].parameters, name, value, field=where)
        suited = SCORE_FUNCTIONS[estimator.task]
        if step.params.get("score_func", suited[0]) not in suited:
            message = f"{step.params['score_func']} does not suit {estimator.task}."
            raise Invalid("wrong_task", message, remedy=f"Use {' or '.join(suited)}.", field=where)


def _check_labels(estimator: Estimator, params: dict[str, Any], targets: Targets, field: str) -> None:
    named = list(params["class_weight"]) if isinstance(params.get("class_weight"), dict) else []
    given = (params.get(name) for name in estimator.adapter.label_params if targets.classes)
    named += [str(spell_label(label)) for label in given if label is not None]
    for label in named:
        if label not in targets.labels:
            raise unknown("label", label, targets.labels, field=field)


def _check_fit(
    estimator: Estimator,
    params: dict[str, Any],
    preprocessing: Preprocessing,
    targets: Targets,
    cv: ResolvedCV,
    field: str,
) -> None:
    if preprocessing.encode == "native" and (not estimator.takes_categories or preprocessing.steps):
        message = "Native categories need histogram boosting, LightGBM or XGBoost, with no steps before it."
        raise Invalid(
            "not_applicable", message, remedy="Use one_hot or ordinal.", field=f"{field}.preprocessing.encode"
        )
    if preprocessing.impute == "none" and (not estimator.takes_missing() or preprocessing.steps):
        message = f"{estimator.name}{' after steps' if preprocessing.steps else ''} cannot take missing values."
        raise Invalid("not_applicable", message, remedy="Use median.", field=f"{field}.preprocessing.impute")
    if estimator.adapter.validation(estimator.defaults | params, 0) == "own" and rows_are_dependent(targets, cv):
        raise Invalid(
            "early_stopping_leaks",
            f"{estimator.name} stops early on random rows of its own choosing, which ignores groups and time.",
            remedy="Tune its number of rounds instead, or use histogram boosting.",
            field=f"{field}.params",
        )
