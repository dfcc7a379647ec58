"""Which column does what, and what kind of target there is."""

import numpy as np

from foldwise.core.data.parameters import over_limit
from foldwise.core.data.table import Table
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, quoted, suggest
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest, Task, as_list

MAX_INFERRED_CLASSES = 10


def check_roles(table: Table, request: EvaluationRequest) -> None:
    table.require([request.target], field="target")
    table.require(request.exclude, field="exclude")
    for field, names in _roles(request).items():
        table.require(names, field=field)
        if request.target in names:
            raise Invalid(
                "target_reused", f"The target cannot also be the {field}.", remedy="Name another column.", field=field
            )
    table.require(as_list(request.text), field="text")
    for name in as_list(request.text):
        _require_type(table, name, ("category",), field="text")
    if request.weight is not None:
        _require_type(table, request.weight, ("number",), field="weight")


def in_table_order(table: Table, request: EvaluationRequest, names: list[str], *, field: str) -> list[str]:
    table.require(names, field=field)
    if request.target in names:
        message = f"The target {quoted(request.target)} cannot be a feature."
        raise Invalid("target_reused", message, remedy="Remove it from the features.", field=field)
    wanted = set(names)
    return [name for name in table.columns if name in wanted]


def features_of(table: Table, request: EvaluationRequest) -> list[str]:
    if request.features is not None:
        if both := set(request.features) & set(request.exclude):
            message = f"{quoted(min(both))} is in both features and exclude."
            raise Invalid("conflicting_fields", message, remedy="Use one of the two fields.", field="exclude")
        return in_table_order(table, request, request.features, field="features")
    taken = {request.target, *request.exclude, *(name for names in _roles(request).values() for name in names)}
    return [name for name in table.columns if name not in taken]


def task_of(table: Table, request: EvaluationRequest, limits: Limits) -> Task:
    column = table.columns[request.target]
    if column.distinct < 2:
        raise Invalid(
            "constant_target",
            f"The target {quoted(column.name)} {'has only one value' if column.distinct else 'is empty'}.",
            remedy="Choose a column that varies: there is nothing to predict in this one.",
            field="target",
        )
    _require_type(
        table, column.name, ("number",) if request.task == "regression" else ("number", "category"), field="target"
    )
    task = request.task or (
        "classification" if column.type == "category" or _few_whole(table, column.name) else "regression"
    )
    if task == "classification" and column.distinct > limits.max_classes:
        error = over_limit(
            f"{quoted(column.name)} has {column.distinct:,} classes", "max_classes", limits, field="target"
        )
        error.remedy = f"If it holds amounts, upload it as a number and use regression. {error.remedy}"
        raise error
    return task


def positive_label_of(request: EvaluationRequest, targets: Targets) -> str | None:
    if request.positive_label is not None and targets.classes != 2:
        message = "A positive label needs a target with exactly two classes."
        raise Invalid("not_applicable", message, remedy="Leave positive_label out.", field="positive_label")
    if request.positive_label is not None and request.positive_label not in targets.labels:
        raise Invalid(
            "unknown_label",
            f"The target has no label {quoted(request.positive_label)}.",
            remedy=suggest(request.positive_label, targets.labels),
            field="positive_label",
        )
    return targets.labels[targets.positive] if targets.classes == 2 else None


def _roles(request: EvaluationRequest) -> dict[str, list[str]]:
    given = {"group": request.group, "time": request.time, "weight": request.weight, "key": request.key}
    given |= {"cv.column": request.cv.column, "cv.end": request.cv.end}
    return {field: as_list(columns) for field, columns in given.items()}


def _few_whole(table: Table, name: str) -> bool:
    if table.columns[name].distinct > MAX_INFERRED_CLASSES:
        return False
    values = table.values(name)
    return bool((values.data == np.round(values.data))[~values.missing].all())


def _require_type(table: Table, name: str, types: tuple[str, ...], *, field: str) -> None:
    if (found := table.columns[name].type) not in types:
        raise Invalid(
            "wrong_column_type",
            f"{quoted(name)} was read as a {found}, but here the {field} must be a {' or '.join(types)}.",
            remedy="Choose another column, or upload the table again with `types` set for this one.",
            field=field,
        )
