"""Resolves a model whose predictions are columns of the table. `experiment/columns.py` checks their cells."""

from foldwise.core.data.prediction_cells import UNKNOWN_LABEL, label_position
from foldwise.core.data.request import ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.planning.resolve.thresholds import resolve_threshold
from foldwise.core.scoring.metric import Response
from foldwise.core.tasks.task import Task
from foldwise_client.errors import Invalid, listed, quoted, suggest
from foldwise_client.schemas.requests import EvaluationRequest, Model, PredictionColumns


def resolve_column_model(
    table: Table, request: EvaluationRequest, task: Task, model: Model, *, name: str, field: str
) -> ResolvedModel:
    """Check that the model's columns exist and suit the task. `field` is the model's path in the request."""
    columns = model.columns
    assert columns is not None
    resolved = ResolvedModel(name=name, columns=columns, threshold=model.threshold)
    if task.has_long_table:
        return resolved

    if model.model_dump(exclude={"name"}) != resolved.model_dump(exclude={"name"}):
        message = "A model from columns is trained already, so it takes only a name and a threshold."
        raise Invalid("conflicting_fields", message, remedy="Remove its other fields, or `columns`.", field=field)

    _check_names(table, request, columns, field=f"{field}.columns")
    _check_kinds(task, columns, field=f"{field}.columns")
    resolved.threshold = resolve_threshold(model, task, field=f"{field}.threshold")
    _check_threshold(resolved, columns, field=f"{field}.threshold")
    if isinstance(columns.probability, dict):
        by_label = _by_label_of_target(task, columns.probability, field=f"{field}.columns.probability")
        resolved.columns = columns.model_copy(update={"probability": by_label})
    return resolved


def responses_of_columns(columns: PredictionColumns, task: Task) -> set[Response]:
    """Say what a model's columns give to metrics. Probabilities also rank the rows and pick a label."""
    if columns.probability is not None:
        return {"prediction", "ranking", "probability"}

    responses: set[Response] = set()
    if columns.prediction is not None or task.has_long_table:
        responses.add("prediction")
    if columns.survival is not None:
        responses |= {"prediction", "survival"}
    if columns.score is not None:
        responses.add("ranking")
    return responses


def _check_names(table: Table, request: EvaluationRequest, columns: PredictionColumns, *, field: str) -> None:
    if not columns.names:
        message = "`columns` names no column."
        raise Invalid("missing_field", message, remedy="Give a prediction, a probability or a score.", field=field)

    table.require(columns.names, field=field)
    for role, name in (("target", request.target), ("event", request.event)):
        if name in columns.names:
            message = f"The {role} {quoted(name)} cannot also be a model's prediction."
            raise Invalid("target_reused", message, remedy="Name another column.", field=field)


def _check_kinds(task: Task, columns: PredictionColumns, *, field: str) -> None:
    for kind in ("probability", "score", "survival"):
        if getattr(columns, kind) is not None and kind not in task.output_names:
            usable = " or ".join(f"`{name}`" for name in ("prediction", *task.output_names))
            message = f"A model of a {task.kind} target has no {kind}."
            remedy = f"Give its {usable}, or set `task` if the target is of another kind."
            raise Invalid("not_applicable", message, remedy=remedy, field=f"{field}.{kind}")

    if isinstance(columns.probability, str) and not task.is_binary:
        message = f"The target has {len(task.labels)} labels, so one column of probabilities is not enough."
        remedy = f"Give `probability` as {{label: column}}, for {listed(task.labels)}."
        raise Invalid("missing_field", message, remedy=remedy, field=f"{field}.probability")


def _check_threshold(model: Model, columns: PredictionColumns, *, field: str) -> None:
    if model.threshold is None:
        return

    if model.threshold_rule:
        message = "Every row is a test row, so there are none on which to choose a threshold fairly."
        remedy = 'Give the threshold as a number, or with `costs` as {"metric": "cost", "by_expected_cost": true}.'
        raise Invalid("not_applicable", message, remedy=remedy, field=field)
    if columns.probability is None or columns.prediction is not None:
        message = "A threshold makes labels from probabilities, so it needs a `probability` and no `prediction`."
        raise Invalid("conflicting_fields", message, remedy="Leave out this model's threshold.", field=field)


def _by_label_of_target(task: Task, column_of_label: dict[str, str], *, field: str) -> dict[str, str]:
    """Spell each label as the target does, and require a column for every label. Of two labels, one is enough."""
    positions = {label: position for position, label in enumerate(task.labels)}
    respelled = {}
    for label, column in column_of_label.items():
        position = label_position(label, positions)
        if position == UNKNOWN_LABEL:
            message = f"Column {quoted(column)} is given for the label {quoted(label)}, which the target lacks."
            raise Invalid("unknown_label", message, remedy=suggest(label, task.labels), field=field)
        if task.labels[position] in respelled:
            message = f"The label {quoted(task.labels[position])} has two columns of probabilities."
            raise Invalid("conflicting_fields", message, remedy="Give it one.", field=field)
        respelled[task.labels[position]] = column

    lacking = [label for label in task.labels if label not in respelled]
    if lacking and not task.is_binary:
        message = f"These labels have no column of probabilities: {listed(lacking)}."
        raise Invalid("missing_field", message, remedy="Give one for every label.", field=field)
    return respelled
