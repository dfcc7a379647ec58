"""Defaults that were chosen for the caller and that change the question."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.classification import yes_label
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import as_list

# Up to the first, any run of whole numbers may be codes. Up to the second, one that starts at 0 or 1 and has no tail.
FEW_CODES, MANY_CODES = 20, 100

positive_guessed = finding_kind("positive_label_guessed", "warning", "A score depends on a positive label not given.")
as_classes = finding_kind(
    "numbers_as_classes", "info", "A whole-number target with over two values is taken as classes."
)
as_amounts = finding_kind("codes_as_numbers", "warning", "A target that may hold class codes is taken as an amount.")
set_aside = finding_kind("time_not_a_feature", "info", "The columns that give the time order are not features.")


def guess_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    request, targets, name = experiment.request, experiment.targets, quoted(experiment.request.target)
    weighs = any(specs[0].positive_is_one for specs in experiment.candidates.values())
    weighs |= any(isinstance(model.threshold, float) for model in request.models)
    if "positive_label" in experiment.inferred and (weighs or positive_class_note(experiment, request.metrics)):
        positive, other = targets.labels[targets.positive], targets.labels[1 - targets.positive]
        depending = [metric for metric in request.metrics if _uses_positive_label(experiment, metric)]
        if yes_label(targets.labels) is None:
            yield positive_guessed(
                f"{quoted(positive)} ({np.mean(targets.y == targets.positive):.0%} of the rows) was taken as the "
                f"positive label because it sorts last. This decides {', '.join(depending) or 'the fit'}.",
                remedy=f"Set positive_label to {quoted(other)}, or to {quoted(positive)} to confirm it.",
                positive_label=positive,
                metrics=depending,
            )
    if "task" in experiment.inferred and table.columns[request.target].type == "number" and targets.classes > 2:
        message = f"{name} holds {targets.classes} numbers, which are taken as unordered classes."
        yield as_classes(
            message, remedy="Set task to regression if they are amounts or grades.", classes=targets.classes
        )
    if codes := _possible_codes(table, experiment):
        message = f"{name} holds only {codes} whole numbers. They are taken as amounts, but may be codes for classes."
        yield as_amounts(message, remedy="Set task to classification, or to regression to confirm it.", values=codes)
    if "features" in experiment.inferred and (
        unused := [one for one in as_list(request.time) if one not in experiment.features]
    ):
        yield set_aside(
            f"Because they give the time order, these columns are not features: {listed(unused)}.",
            remedy="If they help to predict, as the hour often does, list them in `features` with the others.",
            columns=unused,
        )


def positive_class_note(experiment: Experiment, metrics: Sequence[str]) -> str:
    """A sentence for a summary, where a reader could mistake which class these metrics are about."""
    targets = experiment.targets
    if (
        not any(_uses_positive_label(experiment, name) for name in metrics)
        or yes_label(targets.labels) == targets.positive
    ):
        return ""
    how = "was assumed to be" if "positive_label" in experiment.inferred else "is"
    return f"The positive label {how} {quoted(targets.labels[targets.positive])}."


def _uses_positive_label(experiment: Experiment, metric: str) -> bool:
    costs = experiment.request.costs
    return METRICS[metric].uses_positive_label or (metric == "cost" and costs is not None and costs.matrix is None)


def task_note(table: Table, experiment: Experiment) -> str:
    return "The target was assumed to be an amount, not a class code." if _possible_codes(table, experiment) else ""


def _possible_codes(table: Table, experiment: Experiment) -> int:
    targets = experiment.targets
    if (
        "task" not in experiment.inferred
        or targets.classes
        or table.columns[experiment.request.target].distinct > MANY_CODES
    ):
        return 0
    values, counts = np.unique(targets.y, return_counts=True)
    if (values != np.round(values)).any() or counts.mean() < 4:
        return 0
    numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    no_tail = min(counts[0], counts[-1]) > np.median(counts) / 3
    few = len(values) <= FEW_CODES
    return len(values) if (numbered and (few or no_tail)) or (few and no_tail) else 0
