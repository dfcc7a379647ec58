"""Resolves a request whose predictions are in the table already. Nothing is trained, and every row is a test row."""

from foldwise.core.data.long_table import LongTable
from foldwise.core.data.parameters import over_limit
from foldwise.core.data.table import Table
from foldwise.core.models.sources import source_of
from foldwise.core.results.analyses.analysis import RefittingAnalysis
from foldwise.core.results.analyses.catalog import ANALYSES
from foldwise.core.splitting.schemes import TEST_SET
from foldwise.core.tasks.catalog import TASKS
from foldwise_client.errors import Invalid, quoted, suggest
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import LONGEST_NAME, EvaluationRequest, Model, PredictionColumns, as_list

# These fields say how models are trained.
TRAINING_FIELDS = ("features", "exclude", "text", "group_duplicates")

# Besides those that refit the models, these analyses need training rows.
ANALYSES_OF_TRAINING = ("final_fit", "steps_ahead")


def as_test_set(table: Table, request: EvaluationRequest, limits: Limits) -> EvaluationRequest:
    """Fill in the scheme, and the models of a long table. A request that trains its models is returned as it is."""
    assert request.task is not None
    if TASKS[request.task].has_long_table:
        _check_long_table_fields(request)
        request = request.model_copy(update={"models": _models_of_long_table(table, request, limits)})
    elif request.model_column is not None:
        message = "model_column names the models of a long table of scores."
        remedy = "Set task to scores, or leave out model_column."
        raise Invalid("conflicting_fields", message, remedy=remedy, field="model_column")

    are_in_table = [source_of(model).is_in_table for model in request.models or []]
    if not any(are_in_table) and request.cv.scheme != TEST_SET:
        return request

    _require_only_columns(are_in_table)
    _refuse_training(request)
    cv = request.cv.model_copy(update={"scheme": TEST_SET})
    return request.model_copy(update={"cv": cv, "features": []})


def check_item_columns(table: Table, request: EvaluationRequest) -> None:
    """In a long table, require one value for each item in the columns that group, weigh or segment the items."""
    if request.model_column is None:
        return

    long_table = LongTable.read(table, request)
    for field, names in request.columns_that_describe_rows().items():
        for name in names:
            long_table.require_one_value_per_item(table, name, field=field)


def _require_only_columns(are_in_table: list[bool]) -> None:
    if not any(are_in_table):
        message = "The test_set scheme trains nothing, so each model needs `columns` that hold its predictions."
        remedy = "Give the models their `columns`, or leave out cv.scheme to have them trained."
        raise Invalid("conflicting_fields", message, remedy=remedy, field="cv.scheme")

    if not all(are_in_table):
        message = "Models from columns are tested on every row, which leaves no rows to train the other models on."
        remedy = "Give every model its `columns`, or evaluate the two kinds separately."
        raise Invalid("conflicting_fields", message, remedy=remedy, field=f"models.{are_in_table.index(False)}")


def _refuse_training(request: EvaluationRequest) -> None:
    given = [name for name in TRAINING_FIELDS if getattr(request, name)]
    if request.cv.scheme not in (None, TEST_SET):
        given.append("cv.scheme")
    if request.cv.race:
        given.append("cv.race")

    for name, options in request.analyses:
        needs_training = name in ANALYSES_OF_TRAINING or isinstance(ANALYSES[name], RefittingAnalysis)
        if options is not None and needs_training:
            given.append(f"analyses.{name}")

    if given:
        field = given[0]
        message = f"The predictions are in the table already, so nothing is trained, and {field} does not apply."
        raise Invalid("not_applicable", message, remedy=f"Leave out {field}.", field=field)


# Long tables


def _check_long_table_fields(request: EvaluationRequest) -> None:
    for field, subject in {"model_column": "model", "key": "item"}.items():
        if getattr(request, field) is None:
            message = f"A table of scores needs the column that names each row's {subject}."
            raise Invalid("missing_field", message, remedy=f"Name that column as {field}.", field=field)

    if request.model_column in as_list(request.key):
        message = "`key` names the item, which is the same for every model, so it cannot hold model_column."
        remedy = "Leave in `key` only the columns that name the item."
        raise Invalid("conflicting_fields", message, remedy=remedy, field="key")

    for field in ("time", "costs", "exposure", "event"):
        if getattr(request, field) is not None:
            message = f"{field} does not apply to a table of scores."
            raise Invalid("not_applicable", message, remedy=f"Leave out {field}.", field=field)


def _models_of_long_table(table: Table, request: EvaluationRequest, limits: Limits) -> list[Model]:
    """List the models that the request picks by name, or else all that have a score."""
    long_table = LongTable.read(table, request)
    names = long_table.model_names
    columns = PredictionColumns(score=request.target)

    if request.models is not None:
        names = []
        for position, model in enumerate(request.models):
            names.append(_picked_name(model, long_table, columns, field=f"models.{position}"))

    if len(names) > limits.max_raced_models:
        cause = f"{quoted(request.model_column)} names {len(names):,} models"
        error = over_limit(cause, "max_raced_models", limits, field="model_column")
        error.remedy = f"To compare only some, list their names in `models`. {error.remedy}"
        raise error

    for name in names:
        if not 0 < len(name) <= LONGEST_NAME:
            message = f"A model's name has 1 to {LONGEST_NAME} characters, but {quoted(name)} has {len(name)}."
            raise Invalid("invalid_name", message, remedy="Rename it in the table.", field="model_column")
    return [Model(name=name, columns=columns) for name in names]


def _picked_name(model: Model, long_table: LongTable, columns: PredictionColumns, *, field: str) -> str:
    # An echoed request gives each model its `columns` too.
    if model.name is None or model not in (Model(name=model.name), Model(name=model.name, columns=columns)):
        message = "In a table of scores, `models` only picks some of the table's models, by name."
        remedy = "Give each model a `name` and nothing else, or leave out `models`."
        raise Invalid("conflicting_fields", message, remedy=remedy, field=field)

    if model.name not in long_table.model_names:
        message = f"The table has no score for a model {quoted(model.name)}."
        remedy = suggest(model.name, long_table.model_names, listed_in="The table")
        raise Invalid("unknown_model", message, remedy=remedy, field=f"{field}.name")
    return model.name
