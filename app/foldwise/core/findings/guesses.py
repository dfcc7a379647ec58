"""Defaults that were chosen for the caller and that change the question."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.core.finding_kinds import finding_kind
from foldwise.core.sample import yes_label
from foldwise.core.scoring.metrics import METRICS
from foldwise.core.setup import Setup
from foldwise.core.table import Table
from foldwise.errors import listed, quoted
from foldwise.schemas.common import Finding
from foldwise.schemas.requests import as_list

# Up to the first, any run of whole numbers may be codes. Up to the second, one that starts at 0 or 1 and has no tail.
FEW_CODES, MANY_CODES = 20, 100

positive_guessed = finding_kind("positive_label_guessed", "warning", "A score depends on a positive label not given.")
as_classes = finding_kind(
    "numbers_as_classes", "info", "A whole-number target with over two values is taken as classes."
)
as_amounts = finding_kind("codes_as_numbers", "warning", "A target that may hold class codes is taken as an amount.")
set_aside = finding_kind("time_not_a_feature", "info", "The columns that give the time order are not features.")


def guess_findings(table: Table, setup: Setup) -> Iterator[Finding]:
    request, sample, name = setup.request, setup.sample, quoted(setup.request.target)
    weighs = any("scale_pos_weight" in model.model_dump_json(include={"params", "tune"}) for model in request.models)
    if "positive_label" in setup.inferred and (weighs or positive_class_note(setup, request.metrics)):
        positive, other = sample.labels[sample.positive], sample.labels[1 - sample.positive]
        depending = [metric for metric in request.metrics if METRICS[metric].uses_positive_label]
        if yes_label(sample.labels) is None:
            yield positive_guessed(
                f"{quoted(positive)} ({np.mean(sample.target == sample.positive):.0%} of the rows) was taken as the "
                f"positive label because it sorts last. This decides {', '.join(depending) or 'scale_pos_weight'}.",
                remedy=f"Set positive_label to {quoted(other)}, or to {quoted(positive)} to confirm it.",
                positive_label=positive,
                metrics=depending,
            )
    if "task" in setup.inferred and table.columns[request.target].type == "number" and sample.classes > 2:
        message = f"{name} holds {sample.classes} numbers, which are taken as unordered classes."
        yield as_classes(
            message, remedy="Set task to regression if they are amounts or grades.", classes=sample.classes
        )
    if codes := _possible_codes(table, setup):
        message = f"{name} holds only {codes} whole numbers. They are taken as amounts, but may be codes for classes."
        yield as_amounts(message, remedy="Set task to classification, or to regression to confirm it.", values=codes)
    if "features" in setup.inferred and (unused := [one for one in as_list(request.time) if one not in setup.features]):
        yield set_aside(
            f"Because they give the time order, these columns are not features: {listed(unused)}.",
            remedy="If they help to predict, as the hour often does, list them in `features` with the others.",
            columns=unused,
        )


def positive_class_note(setup: Setup, metrics: Sequence[str]) -> str:
    """A sentence for a summary, where a reader could mistake which class these metrics are about."""
    sample = setup.sample
    if not any(METRICS[name].uses_positive_label for name in metrics) or yes_label(sample.labels) == sample.positive:
        return ""
    how = "was assumed to be" if "positive_label" in setup.inferred else "is"
    return f"The positive label {how} {quoted(sample.labels[sample.positive])}."


def task_note(table: Table, setup: Setup) -> str:
    return "The target was assumed to be an amount, not a class code." if _possible_codes(table, setup) else ""


def _possible_codes(table: Table, setup: Setup) -> int:
    sample = setup.sample
    if "task" not in setup.inferred or sample.classes or table.columns[setup.request.target].distinct > MANY_CODES:
        return 0
    values, counts = np.unique(sample.target, return_counts=True)
    if (values != np.round(values)).any() or counts.mean() < 4:
        return 0
    numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    no_tail = min(counts[0], counts[-1]) > np.median(counts) / 3
    few = len(values) <= FEW_CODES
    return len(values) if (numbered and (few or no_tail)) or (few and no_tail) else 0
