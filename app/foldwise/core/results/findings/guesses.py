"""Points out the defaults that were chosen for the caller and that change the question."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.changes import Change
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.classification import yes_label
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import as_list

# A few whole numbers may be codes if they are numbered in order or have no tail. Many must be both.
FEW_CODES = 20
MANY_CODES = 100
FEWEST_ROWS_PER_CODE = 4

positive_label_guessed = finding_kind(
    "positive_label_guessed", "warning", "A score depends on a positive label not given.", tasks=["binary"]
)
numbers_as_classes = finding_kind(
    "numbers_as_classes",
    "info",
    "A whole-number target with over two values is taken as classes.",
    tasks=["multiclass"],
)
codes_as_numbers = finding_kind(
    "codes_as_numbers", "warning", "A target that may hold class codes is taken as an amount.", tasks=["regression"]
)
time_not_a_feature = finding_kind(
    "time_not_a_feature", "info", "The columns that give the time order are not features."
)
chosen_by_auto = finding_kind("chosen_by_auto", "info", "`auto` chose the models, to fit its budget.")


def guess_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    if "positive_label" in experiment.inferred:
        yield from _positive_label(experiment)
    if "task" in experiment.inferred:
        yield from _numbers_as_classes(table, experiment)
        yield from _codes_as_numbers(table, experiment)
    if "features" in experiment.inferred and not experiment.is_one_test_set:
        yield from _time_set_aside(experiment)
    yield from _chosen_by_auto(experiment)


def _chosen_by_auto(experiment: Experiment) -> Iterator[Finding]:
    chosen = sum(experiment.is_chosen_by_auto(model.name) for model in experiment.request.models)
    if chosen:
        yield chosen_by_auto(
            f"`auto` chose {chosen} models from the table's shape, without looking at a score. "
            "The ensemble's score also covers the choice of its weights, so it is the one to quote.",
            remedy="For more models, or more repeats, raise auto.seconds.",
        )


def positive_class_note(experiment: Experiment, metrics: Sequence[str]) -> str:
    """Write a sentence for a summary, where a reader could mistake which class these metrics are about."""
    task = experiment.targets.task
    if not _using_positive_label(experiment, metrics) or yes_label(task.labels) == task.positive:
        return ""

    verb = "was assumed to be" if "positive_label" in experiment.inferred else "is"
    return f"The positive label {verb} {quoted(task.labels[task.positive])}."


def task_note(table: Table, experiment: Experiment) -> str:
    """Write a sentence for a summary, where the task was guessed and may be the wrong one."""
    if "task" in experiment.inferred and _may_hold_codes(table, experiment):
        return "The target was assumed to be an amount, not a class code."
    return ""


def _positive_label(experiment: Experiment) -> Iterator[Finding]:
    task = experiment.targets.task
    if not positive_label_guessed.applies_to(task) or yes_label(task.labels) is not None:
        return

    metrics = _using_positive_label(experiment, experiment.request.metrics)
    if _columns_use_positive_label(experiment):
        metrics = experiment.request.metrics
    if not metrics and not _fit_uses_positive_label(experiment):
        return

    positive = task.labels[task.positive]
    negative = task.labels[1 - task.positive]
    share = np.mean(experiment.targets.y == task.positive)
    yield positive_label_guessed(
        f"{quoted(positive)} ({share:.0%} of the rows) was taken as the positive label because it sorts last. "
        f"This decides {', '.join(metrics) or 'the fit'}.",
        remedy=f"Set positive_label to {quoted(negative)}, or to {quoted(positive)} to confirm it.",
        change=Change({"positive_label": negative}),
        positive_label=positive,
        metrics=metrics,
    )


def _using_positive_label(experiment: Experiment, metrics: Sequence[str]) -> list[str]:
    """Pick the metrics whose value depends on which label is the positive one."""
    if not experiment.targets.task.is_binary:
        return []

    costs = experiment.request.costs
    # A matrix names its labels. Costs of false positives and false negatives do not.
    cost_uses_it = costs is not None and costs.matrix is None
    return [name for name in metrics if METRICS[name].uses_positive_label or (name == "cost" and cost_uses_it)]


def _columns_use_positive_label(experiment: Experiment) -> bool:
    """Tell whether some model's column of probabilities or scores is read as the positive label's."""
    all_columns = [model.columns for model in experiment.request.models if model.columns]
    return any(isinstance(columns.probability, str) or columns.score is not None for columns in all_columns)


def _fit_uses_positive_label(experiment: Experiment) -> bool:
    weighs_positives = any(specs[0].weighs_class_one for specs in experiment.candidates.values())
    has_fixed_threshold = any(isinstance(model.threshold, float) for model in experiment.request.models)
    return weighs_positives or has_fixed_threshold


def _numbers_as_classes(table: Table, experiment: Experiment) -> Iterator[Finding]:
    column = table.columns[experiment.request.target]
    if numbers_as_classes.applies_to(experiment.targets.task) and column.type == "number":
        classes = experiment.targets.classes
        yield numbers_as_classes(
            f"{quoted(column.name)} holds {classes} numbers, which are taken as unordered classes.",
            remedy="If they are amounts or grades, set task to regression, with models and metrics for that task.",
            change=_as_task(experiment, "regression"),
            classes=classes,
        )


def _codes_as_numbers(table: Table, experiment: Experiment) -> Iterator[Finding]:
    if _may_hold_codes(table, experiment):
        values = len(np.unique(experiment.targets.y))
        yield codes_as_numbers(
            f"{quoted(experiment.request.target)} holds only {values} whole numbers. They are taken as amounts, but "
            "may be codes for classes.",
            remedy="If they are codes, set task to classification, with models and metrics for that task. "
            "Otherwise, set task to regression to confirm it.",
            change=_as_task(experiment, "classification"),
            values=values,
        )


def _as_task(experiment: Experiment, task: str) -> Change | None:
    """Take another task with its default models and metrics, unless the request leans on the present ones."""
    request = experiment.request
    analyses = request.analyses
    names_models = request.gate or request.compare.baseline or analyses.final_fit_model
    if names_models or request.costs or experiment.is_one_test_set:
        return None

    change = Change({"task": task, "models": None, "metrics": None, "compare.test": None})
    if experiment.resampling.scheme.is_k_fold and request.cv.shuffle:
        # Whether the folds are stratified follows from the task.
        change |= {"cv.scheme": None}
    if analyses.segments:
        change |= {"analyses.segments.metrics": None}
    return change


def _may_hold_codes(table: Table, experiment: Experiment) -> bool:
    """Tell whether a target that is taken as amounts looks like codes for classes."""
    column = table.columns[experiment.request.target]
    if not codes_as_numbers.applies_to(experiment.targets.task) or column.distinct > MANY_CODES:
        return False
    if experiment.request.exposure is not None:
        return False

    values, counts = np.unique(experiment.targets.y, return_counts=True)
    is_whole = np.array_equal(values, np.round(values))
    if not is_whole or counts.mean() < FEWEST_ROWS_PER_CODE:
        return False

    has_no_gaps = np.ptp(values) == len(values) - 1
    is_numbered = values[0] in (0, 1) and has_no_gaps
    # The lowest or highest of some amounts is rare, where that of some codes is as common as the rest.
    rows_at_rarer_end = min(counts[0], counts[-1])
    has_no_tail = rows_at_rarer_end > np.median(counts) / 3
    if len(values) <= FEW_CODES:
        return bool(is_numbered or has_no_tail)
    return bool(is_numbered and has_no_tail)


def _time_set_aside(experiment: Experiment) -> Iterator[Finding]:
    unused = [name for name in as_list(experiment.request.time) if name not in experiment.features]
    if unused and not experiment.forecasts:
        yield time_not_a_feature(
            f"Because they give the time order, these columns are not features: {listed(unused)}.",
            remedy="If they help to predict, as the hour often does, list them in `features` with the others.",
            change=Change({"features": [*experiment.request.features, *unused]}),
            columns=unused,
        )
