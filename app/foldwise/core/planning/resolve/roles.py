"""Settles which column does what, and which task the target sets."""

import numpy as np

from foldwise.core.data.parameters import over_limit
from foldwise.core.data.table import Table
from foldwise.core.tasks.catalog import TASKS
from foldwise.core.tasks.targets import Targets
from foldwise.core.tasks.task import TaskName
from foldwise_client.errors import Invalid, quoted, suggest
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.reading import Column, ColumnType
from foldwise_client.schemas.requests import EvaluationRequest, as_list

# A target of whole numbers is taken as classes if it has no more values than this.
MAX_INFERRED_CLASSES = 10


def check_roles(table: Table, request: EvaluationRequest) -> None:
    """Check that the columns that the request names exist, and can play their parts."""
    table.require([request.target], field="target")
    table.require(request.exclude, field="exclude")

    for field, names in _columns_by_role(request).items():
        table.require(names, field=field)
        if request.target in names:
            message = f"The target cannot also be the {field}."
            raise Invalid("target_reused", message, remedy="Name another column.", field=field)

    text_columns = as_list(request.text)
    table.require(text_columns, field="text")
    for name in text_columns:
        _require_type(table.columns[name], ["category"], field="text")

    # Unlike the other roles, a cost column stays a feature: the size of a loan also says how risky it is.
    table.require(request.cost_columns, field="costs")
    if request.target in request.cost_columns:
        raise Invalid(
            "target_reused", "The target cannot also be a cost.", remedy="Name another column.", field="costs"
        )

    numeric = {"weight": as_list(request.weight), "exposure": as_list(request.exposure), "costs": request.cost_columns}
    for field, names in numeric.items():
        for name in names:
            _require_type(table.columns[name], ["number"], field=field)
    if request.exposure is not None:
        _check_exposure(request)
    _check_event(request)


def _check_event(request: EvaluationRequest) -> None:
    if request.event is None:
        if request.task == "survival" or request.survival_times is not None:
            message = "Survival needs the column that says whether each row's event was seen."
            raise Invalid("missing_field", message, remedy="Name that column as `event`.", field="event")
        return

    if request.task not in (None, "survival"):
        message = f"An event makes the task survival, but `task` is {request.task}."
        raise Invalid("conflicting_fields", message, remedy="Leave out `task` or `event`.", field="event")
    if request.exposure is not None:
        message = "The duration already says how long each row was at risk, so `exposure` does not apply."
        raise Invalid("conflicting_fields", message, remedy="Leave out `exposure`.", field="exposure")


def _check_exposure(request: EvaluationRequest) -> None:
    if request.task not in (None, "regression"):
        message = f"An exposure makes the task regression, but `task` is {request.task}."
        raise Invalid("conflicting_fields", message, remedy="Leave out `task` or `exposure`.", field="exposure")
    if request.exposure == request.weight:
        message = f"Rows are weighted by their exposure already, so {quoted(request.weight)} would count twice."
        raise Invalid("conflicting_fields", message, remedy="Leave out `weight`.", field="weight")


def in_table_order(table: Table, request: EvaluationRequest, names: list[str], *, field: str) -> list[str]:
    """Check a list of features, and put it in the order of the table's columns."""
    table.require(names, field=field)
    if request.target in names:
        message = f"The target {quoted(request.target)} cannot be a feature."
        raise Invalid("target_reused", message, remedy="Remove it from the features.", field=field)
    if request.event in names:
        message = f"The event {quoted(request.event)} is part of the outcome, so it cannot be a feature."
        raise Invalid("target_reused", message, remedy="Remove it from the features.", field=field)

    wanted = set(names)
    return [name for name in table.columns if name in wanted]


def features_of(table: Table, request: EvaluationRequest) -> list[str]:
    """List the features: those that the request names, or else every column that has no other use."""
    if request.features is None:
        taken = {request.target, *request.exclude}
        for names in _columns_by_role(request).values():
            taken.update(names)
        return [name for name in table.columns if name not in taken]

    in_both = set(request.features) & set(request.exclude)
    if in_both:
        message = f"{quoted(min(in_both))} is in both features and exclude."
        raise Invalid("conflicting_fields", message, remedy="Use one of the two fields.", field="exclude")
    return in_table_order(table, request, request.features, field="features")


def task_of(table: Table, request: EvaluationRequest, limits: Limits) -> TaskName:
    """Check that the target suits the request's task, or infer the task from the target."""
    target = table.columns[request.target]
    if request.task is not None and TASKS[request.task].has_long_table and target.distinct:
        # Every model may have got every item right.
        _require_type(target, ["number", "category"], field="target")
        return request.task

    if target.distinct < 2:
        fault = "has only one value" if target.distinct else "is empty"
        raise Invalid(
            "constant_target",
            f"The target {quoted(target.name)} {fault}.",
            remedy="Choose a column that varies: there is nothing to predict in this one.",
            field="target",
        )

    if request.event is not None:
        _require_duration(target)
        return "survival"
    if request.task == "regression" or request.exposure is not None:
        _require_type(target, ["number"], field="target")
        return "regression"

    _require_type(target, ["number", "category"], field="target")
    if request.task is None and (_forecasts_amounts(table, request) or not _looks_like_classes(table, target)):
        return "regression"

    if target.distinct > limits.max_classes:
        cause = f"{quoted(target.name)} has {target.distinct:,} classes"
        error = over_limit(cause, "max_classes", limits, field="target")
        error.remedy = f"If it holds amounts, upload it as a number and use regression. {error.remedy}"
        raise error
    return "classification"


def positive_label_of(request: EvaluationRequest, targets: Targets) -> str | None:
    """Check the request's positive label, and return the one in use. Only a binary target has one."""
    task = targets.task
    asked = request.positive_label

    if not task.is_binary:
        if asked is not None:
            message = "A positive label needs a target with exactly two classes."
            raise Invalid("not_applicable", message, remedy="Leave positive_label out.", field="positive_label")
        return None

    if asked is not None and asked not in task.labels:
        message = f"The target has no label {quoted(asked)}."
        raise Invalid("unknown_label", message, remedy=suggest(asked, task.labels), field="positive_label")
    return task.labels[task.positive]


def _columns_by_role(request: EvaluationRequest) -> dict[str, list[str]]:
    """The columns that say how rows are split and weighted, by the field that names them."""
    return {
        "group": as_list(request.group),
        "time": as_list(request.time),
        "series": as_list(request.series),
        "weight": as_list(request.weight),
        "exposure": as_list(request.exposure),
        "event": as_list(request.event),
        "key": as_list(request.key),
        "model_column": as_list(request.model_column),
        "cv.column": as_list(request.cv.column),
        "cv.end": as_list(request.cv.end),
    }


def _forecasts_amounts(table: Table, request: EvaluationRequest) -> bool:
    """Say whether a few whole numbers are counts to forecast, such as the daily sales of a slow item."""
    target = table.columns[request.target]
    if target.type != "number":
        return False
    if request.models is None:
        has_only_past = request.time is not None and not features_of(table, request)
        return target.distinct > 2 and (request.is_forecast or has_only_past)
    return any(model.lags for model in request.models)


def _looks_like_classes(table: Table, target: Column) -> bool:
    if target.type == "category":
        return True
    if target.distinct > MAX_INFERRED_CLASSES:
        return False

    values = table.values(target.name)
    numbers = values.data[~values.missing]
    return np.array_equal(numbers, np.round(numbers))


def _require_duration(target: Column) -> None:
    if target.type == "datetime":
        message = f"With `event`, the target is a duration, but {quoted(target.name)} holds dates."
        remedy = "Add a column of the days from each row's start to this date, and make that the target."
        raise Invalid("wrong_column_type", message, remedy=remedy, field="target")
    _require_type(target, ["number"], field="target")


def _require_type(column: Column, types: list[ColumnType], *, field: str) -> None:
    if column.type not in types:
        raise Invalid(
            "wrong_column_type",
            f"{quoted(column.name)} was read as a {column.type}, but here the {field} must be a {' or '.join(types)}.",
            remedy="Choose another column, or upload the table again with `types` set for this one.",
            field=field,
        )
