"""Findings about the target column and the weights."""

import json
from collections.abc import Iterator

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.reading.columns.missing import USUAL_MARKERS
from foldwise.core.results.findings.columns import extreme_value_findings
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding

MOST_ROWS_LISTED = 20
SMALLEST_SPREAD = 1e-3
SMALLEST_WEIGHT = 0.1

rows_without_target = finding_kind("rows_without_target", "warning", "Rows without a target were left out.")
small_units = finding_kind("small_units", "warning", "The target or the weights are so small that models fit less.")
missing_value_as_class = finding_kind(
    "missing_value_as_class", "warning", "A label such as NA or the empty string is a class.", tasks=["classification"]
)


def target_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    targets = experiment.targets
    yield from _rows_left_out(table, experiment)
    if experiment.fitted_models:
        yield from _small_target(experiment)
        yield from _small_weights(experiment)
    yield from _blank_labels(experiment)
    if targets.task.predicts_numbers:
        yield from extreme_value_findings(experiment.request.target, Values("number", targets.y), experiment)


def _rows_left_out(table: Table, experiment: Experiment) -> Iterator[Finding]:
    targets = experiment.targets
    if targets.size == table.rows:
        return

    left_out = np.setdiff1d(np.arange(table.rows), targets.rows, assume_unique=True)
    yield rows_without_target(
        f"{len(left_out):,} of {table.rows:,} rows have no {quoted(experiment.request.target)} and are left out.",
        remedy="Check that they are not missing for a reason tied to the outcome. Row numbers are unchanged.",
        rows=len(left_out),
        first_rows=left_out[:MOST_ROWS_LISTED].tolist(),
    )


def _small_target(experiment: Experiment) -> Iterator[Finding]:
    if not experiment.targets.task.predicts_numbers:
        return

    spread = float(np.std(experiment.targets.y))
    if 0 < spread < SMALLEST_SPREAD:
        yield small_units(
            f"The target's standard deviation is {spread:.1g}. Trees and boosting ignore gains this small.",
            remedy="Multiply the target by a power of ten, so that it varies by about 1.",
            column=experiment.request.target,
        )


def _small_weights(experiment: Experiment) -> Iterator[Finding]:
    weights = experiment.targets.weight
    if weights is not None and weights.mean() < SMALLEST_WEIGHT:
        yield small_units(
            f"The mean weight is {weights.mean():.1g}. A model takes that for little data, so its penalties count "
            "far more.",
            remedy="Divide the weights by their mean.",
            column=experiment.request.weight,
        )


def _blank_labels(experiment: Experiment) -> Iterator[Finding]:
    task = experiment.targets.task
    if not missing_value_as_class.applies_to(task):
        return

    blanks = [label for label in task.labels if label.strip() in ("", *USUAL_MARKERS)]
    if blanks:
        yield missing_value_as_class(
            f"{quoted(experiment.request.target)} has labels that may mean a missing value, and each is a class: "
            f"{listed(blanks)}.",
            remedy=f"If they do, upload the table again with missing_values={json.dumps(blanks)}.",
            labels=blanks,
        )
