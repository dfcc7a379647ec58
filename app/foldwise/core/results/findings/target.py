"""Findings about the target column and the weights."""

import json
from collections.abc import Iterator

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.reading.columns.missing import USUAL_MARKERS
from foldwise.core.results.findings.censoring import censoring_findings
from foldwise.core.results.findings.columns import extreme_value_findings
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding

MOST_ROWS_LISTED = 20
SMALLEST_SPREAD = 1e-3
SMALLEST_WEIGHT = 0.1

rows_without_target = finding_kind("rows_without_target", "warning", "Rows without a target were left out.")
rows_without_exposure = finding_kind("rows_without_exposure", "warning", "Rows of zero exposure were left out.")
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
    yield from censoring_findings(table, experiment)
    if targets.task.predicts_numbers:
        yield from extreme_value_findings(experiment.request.target, Values("number", targets.y), experiment)


def _rows_left_out(table: Table, experiment: Experiment) -> Iterator[Finding]:
    targets = experiment.targets
    if targets.size == table.rows:
        return

    target = table.values(experiment.request.target)
    blank_rows = np.flatnonzero(target.missing)
    if blank_rows.size:
        yield rows_without_target(
            f"{len(blank_rows):,} of {table.rows:,} rows have no {quoted(experiment.request.target)} and are left out.",
            remedy="Check that they are not missing for a reason tied to the outcome. Row numbers are unchanged.",
            rows=len(blank_rows),
            first_rows=blank_rows[:MOST_ROWS_LISTED].tolist(),
        )
    if experiment.request.exposure is not None:
        yield from _rows_without_exposure(target, experiment)


def _rows_without_exposure(target: Values, experiment: Experiment) -> Iterator[Finding]:
    left_out = np.setdiff1d(np.flatnonzero(~target.missing), experiment.targets.rows, assume_unique=True)
    if not left_out.size:
        return

    request = experiment.request
    lost_total = float(target.data[left_out].sum())
    message = f"{len(left_out):,} of {len(target.data):,} rows have {quoted(request.exposure)} of 0 and are left out."
    if lost_total:
        message += f" Their {quoted(request.target)} adds up to {lost_total:,.10g}, which no rate accounts for."
    yield rows_without_exposure(
        message,
        remedy="Correct the exposure of any that were at risk, and remove the others. Row numbers are unchanged.",
        column=request.exposure,
        rows=len(left_out),
        first_rows=left_out[:MOST_ROWS_LISTED].tolist(),
        target_total=lost_total,
    )


def _small_target(experiment: Experiment) -> Iterator[Finding]:
    if not experiment.targets.task.predicts_numbers:
        return

    spread = float(np.std(experiment.targets.y))
    if 0 < spread < SMALLEST_SPREAD:
        remedy = "Multiply the target by a power of ten, so that it varies by about 1."
        if experiment.request.exposure is not None:
            remedy = "Give the exposure in a larger unit, such as years, so that the rate varies by about 1."
        yield small_units(
            f"The target's standard deviation is {spread:.1g}. Trees and boosting ignore gains this small.",
            remedy=remedy,
            column=experiment.request.target,
        )


def _small_weights(experiment: Experiment) -> Iterator[Finding]:
    weights = experiment.targets.weight
    if weights is not None and weights.mean() < SMALLEST_WEIGHT:
        request = experiment.request
        yield small_units(
            f"The mean weight is {weights.mean():.1g}. A model takes that for little data, so its penalties count "
            "far more.",
            remedy="Divide the weights by their mean." if request.weight else "Give the exposure in a smaller unit.",
            column=request.weight_columns[0],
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
