"""Fills in and checks each model: its name, estimator, parameters, features and preprocessing."""

from typing import Any

from foldwise.core.filling.roles import in_table_order
from foldwise.core.filling.searches import check_search_size, fill_search
from foldwise.core.fitting.boosting import LIBRARY_ESTIMATORS
from foldwise.core.fitting.candidates import search_points, settings_at
from foldwise.core.fitting.catalog import BUILT_IN, estimators
from foldwise.core.fitting.early_stopping import stops_on_its_own_split
from foldwise.core.fitting.estimator import Estimator
from foldwise.core.fitting.parameters import check_cost, check_parameter, over_limit
from foldwise.core.fitting.steps import SCORE_FUNCTIONS, STEPS
from foldwise.core.sample import Sample
from foldwise.core.splitting.inner import is_forward
from foldwise.core.table import Table
from foldwise.errors import Invalid, quoted, suggest, unknown
from foldwise.schemas.filled import FilledCV, FilledModel
from foldwise.schemas.limits import Limits
from foldwise.schemas.requests import EvaluationRequest, Model, Preprocessing, spell_label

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


def fill_models(
    table: Table, request: EvaluationRequest, models: list[Model], sample: Sample, cv: FilledCV, limits: Limits
) -> list[FilledModel]:
    filled = []
    for position, (model, name) in enumerate(zip(models, _names(models), strict=True)):
        field = f"models.{position}"
        if model.external:
            filled.append(_external(model, name, field))
            continue
        estimator = _estimator(model, request, field)
        one = FilledModel(
            name=name,
            estimator=estimator.name,
            params=model.params,
            features=model.features and in_table_order(table, request, model.features, field=f"{field}.features"),
            preprocessing=_preprocessing(model.preprocessing or Preprocessing(), estimator, field),
        )
        _check_values(estimator, one.params, one.preprocessing, limits, f"{field}.params")
        one.tune = model.tune and fill_search(model.tune, one, estimator, f"{field}.tune")
        for point in search_points(one, cv.seed):
            params, preprocessing = settings_at(one, point)
            _check_values(estimator, params, preprocessing, limits, f"{field}.tune")
            _check_labels(estimator, params, sample, f"{field}.params")
            _check_fit(estimator, params, preprocessing, sample, cv, field)
        filled.append(one)
    return filled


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


def _external(model: Model, name: str, field: str) -> FilledModel:
    if model.estimator or model.params or model.features or model.preprocessing or model.tune:
        message = "An external model is trained by its caller, so it takes only a name."
        raise Invalid("conflicting_fields", message, remedy="Remove its other fields, or `external`.", field=field)
    return FilledModel(name=name, external=True)


def _estimator(model: Model, request: EvaluationRequest, field: str) -> Estimator:
    field = f"{field}.estimator"
    if model.estimator is None:
        raise Invalid("missing_field", "A model needs an estimator.", remedy="See /v1/catalog for names.", field=field)
    if model.estimator not in estimators():
        error = unknown("estimator", model.estimator, estimators(), field=field)
        if any(model.estimator in names for names in LIBRARY_ESTIMATORS.values()):
            error.remedy = "Install the `boosting` extra of foldwise on the service."
        raise error
    estimator = estimators()[model.estimator]
    if estimator.task != request.task:
        suited = suggest(estimator.name, [one.name for one in BUILT_IN if one.task == request.task])
        message = f"{estimator.name} is for {estimator.task}, but the task is {request.task}."
        raise Invalid("wrong_task", message, remedy=f"{suited} Or set `task`.", field=field)
    if request.weight is not None and not estimator.takes_weights:
        message = f"{estimator.name} cannot be fitted with sample weights."
        raise Invalid(
            "weights_not_supported", message, remedy="Choose another estimator or drop `weight`.", field=field
        )
    return estimator


def _preprocessing(given: Preprocessing, estimator: Estimator, field: str) -> Preprocessing:
    for position, step in enumerate(given.steps):
        if step.transformer not in STEPS:
            raise unknown("transformer", step.transformer, STEPS, field=f"{field}.preprocessing.steps.{position}")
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
        check_cost(estimator.family, name, value, limits, field=f"{field}.{name}")
    for step in preprocessing.steps:
        where = field.replace(".params", ".preprocessing.steps")
        for name, value in step.params.items():
            check_parameter(step.transformer, STEPS[step.transformer].parameters, name, value, field=where)
        suited = SCORE_FUNCTIONS[estimator.task]
        if step.params.get("score_func", suited[0]) not in suited:
            message = f"{step.params['score_func']} does not suit {estimator.task}."
            raise Invalid("wrong_task", message, remedy=f"Use {' or '.join(suited)}.", field=where)


def _check_labels(estimator: Estimator, params: dict[str, Any], sample: Sample, field: str) -> None:
    named = list(params["class_weight"]) if isinstance(params.get("class_weight"), dict) else []
    if estimator.name == "DummyClassifier" and params.get("constant") is not None:
        named.append(str(spell_label(params["constant"])))
    for label in named:
        if label not in sample.labels:
            raise unknown("label", label, sample.labels, field=field)


def _check_fit(
    estimator: Estimator, params: dict[str, Any], preprocessing: Preprocessing, sample: Sample, cv: FilledCV, field: str
) -> None:
    if preprocessing.encode == "native" and (not estimator.takes_categories or preprocessing.steps):
        message = "Native categories need histogram boosting, LightGBM or XGBoost, with no steps before it."
        raise Invalid(
            "not_applicable", message, remedy="Use one_hot or ordinal.", field=f"{field}.preprocessing.encode"
        )
    if preprocessing.impute == "none" and (not estimator.takes_gaps() or preprocessing.steps):
        message = f"{estimator.name}{' after steps' if preprocessing.steps else ''} cannot take gaps."
        raise Invalid("not_applicable", message, remedy="Use median.", field=f"{field}.preprocessing.impute")
    if stops_on_its_own_split(estimator, params) and (sample.group is not None or is_forward(sample, cv)):
        raise Invalid(
            "early_stopping_leaks",
            f"{estimator.name} stops early on random rows of its own choosing, which ignores groups and time.",
            remedy="Tune its number of rounds instead, or use histogram boosting.",
            field=f"{field}.params",
        )
