"""Findings about what costs and metrics take for granted."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.changes import in_models
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding

# A cost column gives a class away if some threshold on it parts this much of that class from as much of the rest.
REVEALING_GAP = 0.8
FEWEST_ROWS_IN_CLASS = 10

cost_reveals_target = finding_kind(
    "cost_reveals_target",
    "warning",
    "Decisions use a cost column that gives the target away.",
    tasks=["classification"],
)
label_order_assumed = finding_kind(
    "label_order_assumed", "warning", "A metric takes text labels in their sorted order.", tasks=["classification"]
)


def decision_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    yield from _revealing_costs(experiment)
    yield from _assumed_order(table, experiment)


def _revealing_costs(experiment: Experiment) -> Iterator[Finding]:
    """A decision by expected cost reads the row's costs, so they leak as a feature would."""
    models = [model.name for model in experiment.request.models if model.decides_by_cost]
    cost_values = experiment.targets.row_data.cost_values
    if not models or cost_values is None:
        return

    remedy = "Take the cost from a column that is known before the outcome."
    change = None
    if experiment.targets.task.is_binary:
        remedy += ' Or choose one threshold for all rows, with {"metric": "cost", "by_expected_cost": false}.'
        if not experiment.is_one_test_set:
            change = in_models(experiment, models, {"threshold.by_expected_cost": False})
    for name, values in zip(experiment.request.cost_columns, cost_values.T, strict=True):
        gap = _widest_gap(values, experiment.targets.y)
        if gap >= REVEALING_GAP:
            yield cost_reveals_target(
                f"The cost column {quoted(name)} nearly tells the classes apart by itself, and each row's decision "
                f"uses it in {listed(models)}. If it is known only after the outcome, their scores are too good.",
                remedy=remedy,
                change=change,
                column=name,
                models=models,
                ks=gap,
            )


def _widest_gap(values: Floats, y: Ints) -> float:
    """Give the largest Kolmogorov-Smirnov distance between one class's values and those of the other rows."""
    _, rank = np.unique(values, return_inverse=True)
    all_counts = np.bincount(rank)

    widest = 0.0
    for label, size in enumerate(np.bincount(y)):
        other_size = len(y) - size
        if min(size, other_size) < FEWEST_ROWS_IN_CLASS:
            continue

        counts = np.bincount(rank[y == label], minlength=len(all_counts))
        other_counts = all_counts - counts
        gaps = np.cumsum(counts / size - other_counts / other_size)
        distance = float(np.abs(gaps).max())
        widest = max(widest, distance)
    return widest


def _assumed_order(table: Table, experiment: Experiment) -> Iterator[Finding]:
    request = experiment.request
    labels = experiment.targets.labels
    tuning_metrics = [model.tune.metric for model in request.models if model.tune and model.tune.metric]
    metrics = [name for name in [*request.metrics, *tuning_metrics] if METRICS[name].uses_label_order]
    if metrics and len(labels) > 2 and table.columns[request.target].type != "number":
        yield label_order_assumed(
            f"{metrics[0]} takes the labels in their sorted order: {listed(labels)}.",
            remedy="If that is not their order from lowest to highest, write the target as numbers.",
            labels=list(labels),
        )
