"""Resolves and checks a model that is given as an `estimator` with `params` and `preprocessing`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise.core.data.parameters import check_parameter
from foldwise.core.data.request import ResolvedCV, ResolvedModel
from foldwise.core.data.table import Table, with_column
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.candidates import model_at, search_points
from foldwise.core.models.libraries.catalog import classes, estimators, missing_library
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import Node
from foldwise.core.models.pipelines import require_one_name_each
from foldwise.core.models.preprocessing import OPTIONS, SCORE_FUNCTIONS, STEPS, with_class_numbers
from foldwise.core.planning.resolve.pipelines import check_labels, check_size
from foldwise.core.planning.resolve.searches import resolve_search
from foldwise.core.splitting.inner import rows_are_dependent
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, nearest, quoted, suggest, unknown
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest, Model, Preprocessing, as_list


def resolve_estimator(
    model: Model,
    one: ResolvedModel,
    columns: Mapping[str, str],
    request: EvaluationRequest,
    targets: Targets,
    cv: ResolvedCV,
    limits: Limits,
    field: str,
) -> None:
    """Fills in `one` from the caller's `model`. `columns` has the type of each of its features."""
    estimator, has_text = _estimator(model, request, field), bool(set(columns) & set(as_list(request.text)))
    one.estimator, one.params = estimator.name, model.params
    one.preprocessing = _preprocessing(model.preprocessing or Preprocessing(), estimator, has_text, field)
    _check_values(estimator, one.params, one.preprocessing, limits, f"{field}.params")
    one.tune = model.tune and resolve_search(model.tune, one, f"{field}.tune")
    for point in search_points(one, cv.seed):
        candidate = model_at(one, point)
        preprocessing = candidate.preprocessing
        assert preprocessing is not None
        _check_values(estimator, candidate.params, preprocessing, limits, f"{field}.tune")
        params = estimator.adapter.normalised(candidate.params)
        check_labels(Node(estimator.path, with_class_numbers(estimator, params)), targets, f"{field}.params")
        _check_fit(estimator, params, preprocessing, has_text, targets, cv, field)
        if signs := params.get("monotone_constraints"):
            _check_signs(signs, columns, preprocessing, has_text, f"{field}.params.monotone_constraints")


def check_series(table: Table, experiment: Experiment) -> None:
    """A seasonal forecast needs rows in time order, and one row for each timestamp of a series."""
    targets = experiment.targets
    for name, specs in experiment.candidates.items():
        field = f"models.{experiment.request.position(name)}"
        for series in {spec.features for spec in specs if spec.estimator.adapter.takes_time}:
            table.require(series, field=f"{field}.params.series")
            if not experiment.resampling.forward:
                raise Invalid("not_applicable", f"{name} needs rows in time order.", remedy="Set `time`.", field=field)
            hashes = with_column(
                np.zeros(targets.size, np.uint64), targets.rows if targets.time is None else targets.time
            )
            for column in series:
                hashes = with_column(hashes, table.values(column).take(targets.rows).data)
            if len(np.unique(hashes)) < targets.size or experiment.request.target in series:
                message = f"{name} needs one row for each timestamp of a series."
                remedy = "Set its parameter `series` to the columns that tell series apart, such as the store."
                raise Invalid("several_series", message, remedy=remedy, field=f"{field}.params.series")


def _estimator(model: Model, request: EvaluationRequest, field: str) -> Estimator:
    field = f"{field}.estimator"
    if model.estimator is None:
        raise Invalid(
            "missing_field",
            "A model needs an estimator or a pipeline.",
            remedy="See /v1/catalog for names.",
            field=field,
        )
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
    if library := missing_library(name):
        return f"Have the operator install {library} on the service."
    if name in classes() and name not in estimators():
        return f"{name} can be part of the model's `pipeline`."

    def stem(name: str) -> str:
        """The name without `Classifier` or `Regressor`, which would make unlike models look alike."""
        return re.sub(r"(?i)(classi|regres)[a-z]*$", "", name)

    suited = {stem(one.name): one.name for one in estimators().values() if one.task == request.task}
    if found := nearest(stem(name), suited, likeness=0.85):
        return f"Did you mean {quoted(suited[found])}?"
    return "See /v1/catalog for the names, or train the model yourself as a foldwise.External."


def _preprocessing(given: Preprocessing, estimator: Estimator, has_text: bool, field: str) -> Preprocessing:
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
        encode=given.encode or ("native" if native and not has_text else "one_hot"),
        dates=given.dates,
        target=given.target,
        steps=given.steps,
    )


def _check_values(
    estimator: Estimator, params: dict[str, Any], preprocessing: Preprocessing | None, limits: Limits, field: str
) -> None:
    assert preprocessing is not None
    for name, value in params.items():
        check_parameter(estimator.name, estimator.parameters, name, value, field=f"{field}.{name}")
    require_one_name_each(estimator, params, field)
    check_size(Node(estimator.path, estimator.adapter.normalised(params)), limits, field)
    for step in preprocessing.steps:
        where = field.replace(".params", ".preprocessing.steps")
        for name, value in step.params.items():
            check_parameter(step.transformer, STEPS[step.transformer].parameters, name, value, field=where)
        suited = SCORE_FUNCTIONS[estimator.task]
        if step.params.get("score_func", suited[0]) not in suited:
            message = f"{step.params['score_func']} does not suit {estimator.task}."
            raise Invalid("wrong_task", message, remedy=f"Use {' or '.join(suited)}.", field=where)


def _check_signs(
    signs: Any, columns: Mapping[str, str], preprocessing: Preprocessing, has_text: bool, field: str
) -> None:
    """Monotone constraints name the table's columns, so each must reach the model as one column."""
    if preprocessing.encode not in ("native", "ordinal") or preprocessing.steps or has_text:
        remedy = "Use native or ordinal encoding without steps or text, or write a pipeline."
        raise Invalid("not_applicable", "This preprocessing changes the columns.", remedy=remedy, field=field)
    if not isinstance(signs, dict) and len(signs) != len(columns):
        message = f"There are {len(signs)} constraints for {len(columns)} features."
        raise Invalid("invalid_parameter", message, remedy="Give one for each feature, or name them.", field=field)
    for name, sign in signs.items() if isinstance(signs, dict) else zip(columns, signs, strict=True):
        if name not in columns:
            raise unknown("column", name, columns, field=field)
        if sign and columns[name] == "category":
            message = f"{quoted(name)} is a category, which has no order to be monotone in."
            raise Invalid("invalid_parameter", message, remedy="Give it 0.", field=field)


def _check_fit(
    estimator: Estimator,
    params: dict[str, Any],
    preprocessing: Preprocessing,
    has_text: bool,
    targets: Targets,
    cv: ResolvedCV,
    field: str,
) -> None:
    if preprocessing.encode == "native" and (not estimator.takes_categories or preprocessing.steps or has_text):
        message = "Native categories need histogram boosting, LightGBM or XGBoost, with no steps or text."
        raise Invalid(
            "not_applicable", message, remedy="Use one_hot or ordinal.", field=f"{field}.preprocessing.encode"
        )
    if preprocessing.impute == "none" and (not estimator.takes_missing() or preprocessing.steps):
        message = f"{estimator.name}{' after steps' if preprocessing.steps else ''} cannot take missing values."
        raise Invalid("not_applicable", message, remedy="Use median.", field=f"{field}.preprocessing.impute")
    if preprocessing.target == "log1p" and (targets.classes or targets.y.min() <= -1):
        message = "log1p needs a regression target whose values are all above -1."
        raise Invalid("not_applicable", message, remedy="Leave it out.", field=f"{field}.preprocessing.target")
    if estimator.adapter.validation(estimator.defaults | params, 0) == "own" and rows_are_dependent(targets, cv):
        raise Invalid(
            "early_stopping_leaks",
            f"{estimator.name} stops early on random rows of its own choosing, which ignores groups and time.",
            remedy="Tune its number of rounds instead, or use histogram boosting.",
            field=f"{field}.params",
        )
