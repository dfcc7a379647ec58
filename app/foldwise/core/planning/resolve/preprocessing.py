"""Fills in the defaults of a model's `preprocessing`, and checks that its options suit the estimator and the table."""

from collections.abc import Iterator
from typing import Any

from foldwise.core.data.periods import PERIOD_FORMATS, period_format_of
from foldwise.core.models.candidates import PREPROCESSING
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.preprocessing import OPTIONS, SCORE_FUNCTIONS, SELECTION, further_steps
from foldwise.core.planning.resolve.context import ModelContext
from foldwise.core.tasks.catalog import TASKS
from foldwise.core.tasks.task import TaskName
from foldwise_client.errors import Invalid, quoted, suggest, unknown
from foldwise_client.schemas.requests import Model, Preprocessing


def resolve_preprocessing(model: Model, entry: Estimator, context: ModelContext) -> Preprocessing:
    given = model.preprocessing or Preprocessing()
    _check_names(given, f"{context.field}.preprocessing")

    native = entry.native and not given.steps
    resolved = given.model_copy()
    resolved.impute = given.impute or ("none" if native else "median")
    resolved.scale = given.scale or ("standard" if entry.scaled else "none")
    splits_categories = native and not context.texts and _can_split_categories(model, entry)
    resolved.encode = given.encode or ("native" if splits_categories else "one_hot")

    # Ordinal codes would put the levels in the order of the alphabet, and the table may have declared another.
    ranks_at_home = model.as_written and entry.adapter.ranks_ordered_categories and resolved.encode == "native"
    if given.order is None and (resolved.encode == "ordinal" or ranks_at_home):
        resolved.order = _declared_orders(context) or None
    if given.periods is None and "parts" in [given.dates, *_tuned_values(model, "dates")]:
        resolved.periods = _period_formats(context) or None

    _check_recoded_columns(resolved, context)
    return resolved


def _can_split_categories(model: Model, entry: Estimator) -> bool:
    """Say whether the model takes categories natively with its own parameters, and with each that its search tries."""
    settings = [model.params]
    settings += [{name: value} for name, value in _tuned_settings(model)]
    return all(entry.adapter.can_split_categories(params) for params in settings)


def _tuned_values(model: Model, option: str) -> list[Any]:
    """List the values that the model's search tries for one option."""
    return [value for name, value in _tuned_settings(model) if name == PREPROCESSING + option]


def _tuned_settings(model: Model) -> Iterator[tuple[str, Any]]:
    """Yield each name and value that the model's search lists. A range lists none."""
    for space in model.tune.spaces if model.tune else []:
        for name, values in space.items():
            if isinstance(values, list):
                yield from ((name, value) for value in values)


def _declared_orders(context: ModelContext) -> dict[str, list[str]]:
    orders = {name: context.table.declared_order(name) for name in context.categories}
    return {name: order for name, order in orders.items() if order}


def _period_formats(context: ModelContext) -> dict[str, str]:
    formats = {name: period_format_of(context.table.values(name).levels) for name in context.categories}
    return {name: period_format for name, period_format in formats.items() if period_format}


def _check_names(given: Preprocessing, field: str) -> None:
    for position, step in enumerate(given.steps):
        if step.transformer not in further_steps():
            raise unknown("transformer", step.transformer, further_steps(), field=f"{field}.steps.{position}")

    for option, values in OPTIONS.items():
        value = getattr(given, option)
        if value is not None and value not in values:
            message = f"preprocessing.{option} cannot be {quoted(value)}."
            raise Invalid("invalid_request", message, remedy=suggest(value, values), field=f"{field}.{option}")


def _check_recoded_columns(preprocessing: Preprocessing, context: ModelContext) -> None:
    """Check that `order` and `periods` can read every level of their columns. A level would otherwise go missing."""
    field = f"{context.field}.preprocessing"
    for name, order in (preprocessing.order or {}).items():
        for level in _levels(name, context, f"{field}.order"):
            if level not in order:
                message = f"The order of {quoted(name)} lacks its level {quoted(level)}."
                raise Invalid("invalid_parameter", message, remedy="List every level.", field=f"{field}.order")

    for name, period_format in (preprocessing.periods or {}).items():
        levels = _levels(name, context, f"{field}.periods")
        if period_format not in PERIOD_FORMATS or not PERIOD_FORMATS[period_format].reads(levels):
            message = f"{quoted(name)} is not written as {quoted(period_format)}."
            remedy = "Leave out preprocessing.periods, and the service finds the format."
            raise Invalid("invalid_parameter", message, remedy=remedy, field=f"{field}.periods")


def _levels(name: str, context: ModelContext, field: str) -> tuple[str, ...]:
    """Give the levels of a category. A column that this model does not use has none that matter."""
    context.table.require([name], field=field)
    if name not in context.features:
        return ()
    if name not in context.categories:
        raise Invalid("not_applicable", f"{quoted(name)} is not a category.", remedy="Leave it out.", field=field)
    return context.table.values(name).levels


def check_steps(preprocessing: Preprocessing, task: TaskName, field: str) -> None:
    """Check the parameters of the further steps."""
    for step in preprocessing.steps:
        entry = further_steps()[step.transformer]
        for name, value in step.params.items():
            entry.check_parameter(name, value, in_pipeline=False, field=field)

        if entry.needs_target and TASKS[task].predicts_survival:
            raise cannot_use_durations(entry.name, field=field)

        score_function = step.params.get("score_func")
        if entry.module == SELECTION and score_function not in (None, *SCORE_FUNCTIONS[task]):
            message = f"{score_function} does not suit {task}."
            raise Invalid("wrong_task", message, remedy=f"Use {' or '.join(SCORE_FUNCTIONS[task])}.", field=field)


def check_preprocessing(entry: Estimator, preprocessing: Preprocessing, context: ModelContext) -> None:
    """Check that one candidate's options can work together."""
    field = f"{context.field}.preprocessing"
    for step in preprocessing.steps:
        for name in further_steps()[step.transformer].required:
            if name not in step.params:
                message = f"{step.transformer} needs {name}."
                raise Invalid("missing_field", message, remedy="Give it.", field=f"{field}.steps")

    if preprocessing.encode == "native" and (not entry.takes_categories or preprocessing.steps or context.texts):
        message = "Native categories need histogram boosting, LightGBM or XGBoost, with no steps or text."
        raise Invalid("not_applicable", message, remedy="Use one_hot or ordinal.", field=f"{field}.encode")

    if preprocessing.impute == "none" and (preprocessing.steps or not entry.takes_missing()):
        subject = f"{entry.name} after steps" if preprocessing.steps else entry.name
        message = f"{subject} cannot take missing values."
        raise Invalid("not_applicable", message, remedy="Use median.", field=f"{field}.impute")

    targets = context.targets
    if preprocessing.encode == "target" and targets.task.predicts_survival:
        raise cannot_use_durations("Target encoding", field=f"{field}.encode")
    if preprocessing.target == "log1p" and (not targets.task.predicts_numbers or targets.y.min() <= -1):
        message = "log1p needs a regression target whose values are all above -1."
        raise Invalid("not_applicable", message, remedy="Leave it out.", field=f"{field}.target")
    if preprocessing.target != "none" and not targets.task.predicts_numbers:
        message = f"{preprocessing.target} needs a regression target."
        raise Invalid("not_applicable", message, remedy="Leave it out.", field=f"{field}.target")


def cannot_use_durations(step: str, *, field: str) -> Invalid:
    """Make the refusal of a step that would learn from the target of a survival table."""
    message = f"{step} learns from the target, and cannot tell a censored duration from one that ended in the event."
    return Invalid("not_applicable", message, remedy="Leave it out.", field=field)
