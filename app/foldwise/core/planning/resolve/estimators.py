"""Resolves and checks a model that is given as an `estimator` with `params` and `preprocessing`."""

import re
from typing import Any

from foldwise.core.data.request import ResolvedModel
from foldwise.core.models.calls import with_model_classes
from foldwise.core.models.candidates import model_at, search_points
from foldwise.core.models.libraries.catalog import classes, estimators, how_to_get
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import Node
from foldwise.core.models.pipelines import require_one_name_each
from foldwise.core.models.spec import estimator_params
from foldwise.core.planning.resolve.context import ModelContext
from foldwise.core.planning.resolve.parameters import check_labels, check_params, check_size
from foldwise.core.planning.resolve.preprocessing import check_preprocessing, check_steps, resolve_preprocessing
from foldwise.core.planning.resolve.searches import resolve_search
from foldwise.core.tasks.catalog import TASKS
from foldwise_client.errors import Invalid, nearest, quoted, unknown
from foldwise_client.schemas.requests import Model, Preprocessing


def resolve_estimator(model: Model, resolved: ResolvedModel, context: ModelContext) -> None:
    """Fill in `resolved` from the caller's `model`."""
    entry = _entry(model, context)
    resolved.estimator = entry.name
    resolved.params = model.params
    resolved.as_written = model.as_written
    resolved.preprocessing = resolve_preprocessing(model, entry, context)
    _check_values(entry, resolved, context, f"{context.field}.params", f"{context.field}.preprocessing.steps")

    search_field = f"{context.field}.tune"
    if model.tune:
        resolved.tune = resolve_search(model.tune, resolved, context)
    for point in search_points(resolved, context.cv.seed):
        candidate = model_at(resolved, point)
        _check_values(entry, candidate, context, search_field, search_field)
        _check_candidate(entry, candidate, context)


def takes_the_frame(model: Model, context: ModelContext) -> bool:
    """Say whether the estimator can be fitted on its features as they were uploaded, with no preprocessing."""
    entry = _entry(model, context)
    if context.texts or entry.adapter.takes_time or not context.features:
        return False

    takes_categoricals = entry.adapter.takes_categorical_dtype(entry.defaults | model.params)
    for name in context.features:
        column = context.table.columns[name]
        if column.missing and not entry.takes_missing():
            return False
        if column.type == "datetime":
            return False
        if column.type == "category" and not _takes_column(
            context.table.frame([name])[name], takes_categoricals, entry
        ):
            return False
    return True


def _takes_column(cells: Any, takes_categoricals: bool, entry: Estimator) -> bool:
    if cells.dtype.kind in "biuf" or (cells.dtype.name == "category" and takes_categoricals):
        return True
    if entry.native:
        return False
    # scikit-learn converts any column that it can to floats.
    try:
        cells.astype(float)
    except (TypeError, ValueError):
        return False
    return True


def _entry(model: Model, context: ModelContext) -> Estimator:
    """Look up the model's estimator, and check that it suits the task and the weights."""
    field = f"{context.field}.estimator"
    task = context.targets.task.name
    if model.estimator is None:
        message = "A model needs an estimator or a pipeline."
        raise Invalid("missing_field", message, remedy="See /v1/catalog for names.", field=field)
    if model.estimator not in estimators():
        message = f"There is no estimator {quoted(model.estimator)}."
        raise Invalid("unknown_estimator", message, remedy=_what_instead(model.estimator, task), field=field)

    entry = estimators()[model.estimator]
    if entry.task != task:
        message = f"{entry.name} is for {entry.task}, but the task is {task}."
        remedy = f"{_what_instead(entry.name, task)} Or set `task`."
        if context.targets.task.predicts_survival:
            names = [other.name for other in estimators().values() if other.task == task]
            remedy = f"Use {' or '.join(names)}, or train a survival model yourself as a foldwise.External."
        elif TASKS[entry.task].predicts_survival:
            remedy = "Set `event` to the column that says whether each row's event was seen."
        raise Invalid("wrong_task", message, remedy=remedy, field=field)
    if context.request.weight_columns and not entry.takes_weights:
        message = f"{entry.name} cannot be fitted with sample weights."
        remedy = f"Choose another estimator or drop {context.weight_fields}."
        raise Invalid("weights_not_supported", message, remedy=remedy, field=field)
    return entry


def _what_instead(name: str, task: str) -> str:
    """Write the remedy for an estimator that is unknown, or that is for another task."""
    from_operator = how_to_get(name)
    if from_operator:
        return from_operator
    if name in classes() and name not in estimators():
        return f"{name} can be part of the model's `pipeline`."

    by_stem = {_stem(entry.name): entry.name for entry in estimators().values() if entry.task == task}
    similar = nearest(_stem(name), by_stem, likeness=0.85)
    if similar:
        return f"Did you mean {quoted(by_stem[similar])}?"
    return "See /v1/catalog for the names, or train the model yourself as a foldwise.External."


def _stem(name: str) -> str:
    """Cut `Classifier` or `Regressor` off a name, since they make unlike models look alike."""
    return re.sub(r"(?i)(classi|regres)[a-z]*$", "", name)


def _check_values(entry: Estimator, model: ResolvedModel, context: ModelContext, field: str, steps_field: str) -> None:
    """Check each parameter by itself."""
    assert model.preprocessing is not None
    check_params(entry, model.params, field)
    require_one_name_each(entry, model.params, field)
    check_size(Node(entry.path, estimator_params(entry, model)), context.limits, field)
    check_steps(model.preprocessing, entry.task, steps_field)


def _check_candidate(entry: Estimator, model: ResolvedModel, context: ModelContext) -> None:
    """Check that the parameters suit the table, the preprocessing and the folds."""
    assert model.preprocessing is not None
    field = f"{context.field}.params"
    for name in entry.required:
        if name not in model.params:
            raise Invalid("missing_field", f"{entry.name} needs {name}.", remedy="Give it.", field=field)

    params = entry.adapter.in_effect(estimator_params(entry, model))
    check_labels(with_model_classes(entry, params, as_written=model.as_written), context.training, field)
    check_preprocessing(entry, model.preprocessing, context)

    if entry.adapter.validation(entry.defaults | params, 0) == "own" and context.rows_are_dependent:
        message = f"{entry.name} stops early on random rows of its own choosing, which ignores groups and time."
        remedy = "Tune its number of rounds instead, or use histogram boosting."
        raise Invalid("early_stopping_leaks", message, remedy=remedy, field=field)

    if params.get("monotone_constraints"):
        _check_signs(params["monotone_constraints"], model.preprocessing, context)


def _check_signs(signs: dict[str, int] | tuple[int, ...], preprocessing: Preprocessing, context: ModelContext) -> None:
    """Monotone constraints name the table's columns, so each must reach the model as one column."""
    field = f"{context.field}.params.monotone_constraints"
    if preprocessing.encode not in ("native", "ordinal") or preprocessing.steps or context.texts:
        remedy = "Use native or ordinal encoding without steps or text, or write a pipeline."
        raise Invalid("not_applicable", "This preprocessing changes the columns.", remedy=remedy, field=field)

    if not isinstance(signs, dict):
        if len(signs) != len(context.features):
            message = f"There are {len(signs)} constraints for {len(context.features)} features."
            raise Invalid("invalid_parameter", message, remedy="Give one for each feature, or name them.", field=field)
        signs = dict(zip(context.features, signs, strict=True))

    for name, sign in signs.items():
        if name not in context.features:
            raise unknown("column", name, context.features, field=field)
        if sign and name in context.categories and name not in (preprocessing.order or {}):
            message = f"{quoted(name)} is a category, which has no order to be monotone in here."
            remedy = "Give it 0, or list its levels in preprocessing.order."
            raise Invalid("invalid_parameter", message, remedy=remedy, field=field)
