"""The finding for a loss that a few rows carry, whose interval no method can make reliable."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary, Predictions
from foldwise.core.inference.moments import is_carried_by_few
from foldwise.core.inference.significance import TESTS
from foldwise.core.inference.small_counts import is_of_counts
from foldwise.core.results.advice.changes import Change
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.influence import has_influence, influence
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.task import Task
from foldwise_client.errors import in_words
from foldwise_client.schemas.common import Finding

# The metrics to offer in its place, from the least to the most sturdy.
STURDY_METRICS = ("brier", "mae", "median_absolute_error")
# No one row can count for much in a metric whose whole range is this narrow.
WIDEST_BOUNDED_RANGE = 2
NAMED = 3
# A loss that is skewed enough for the finding has a row that holds at least this share of the variance.
LEAST_LARGEST_SHARE = 0.2

heavy_tail = finding_kind(
    "heavy_tail",
    "warning",
    "A few rows or groups carry a loss, so its interval cannot be trusted.",
    size=lambda evidence: evidence["share"],
)


def heavy_tail_findings(predictions: Predictions, model: ModelSummary) -> Iterator[Finding]:
    """Warn if a few rows or groups carry the model's primary metric."""
    experiment = predictions.experiment
    metric = experiment.primary
    name = model.result.name
    if not can_have_heavy_tail(metric, experiment.targets.task) or model.result.scores[metric.name].interval is None:
        return
    if _rows_are_plainly_even(experiment, model):
        return

    fits = predictions.fits(experiment.request.position(name))
    by_repeat = predictions.by_repeat(fits.outputs)
    tested_rows, _ = predictions.tested
    group = experiment.targets.group
    unit_of_prediction = tested_rows if group is None else group[tested_rows]
    contributions = _contributions(metric, by_repeat, unit_of_prediction)
    if not is_carried_by_few(contributions):
        return

    largest = np.abs(contributions).max()
    squares = np.square(contributions / largest)
    heaviest = np.argsort(-squares, kind="stable")[:NAMED]
    share = float(squares[heaviest].sum() / squares.sum())
    rows = _first_rows(experiment, unit_of_prediction, tested_rows, heaviest)
    sturdier = _sturdier_metric(experiment, by_repeat, unit_of_prediction)
    change = _deciding_by(experiment, sturdier) if sturdier else None
    subject = "Rows" if group is None else "The groups of rows"
    yield heavy_tail(
        f"{subject} {in_words([str(row) for row in rows])} hold {share:.0%} of the variance in {name}'s {metric.name}. "
        "New data may hold more like them, or worse, so its interval and its comparisons cannot be trusted.",
        remedy=_remedy(change),
        change=change,
        model=name,
        metric=metric.name,
        rows=rows,
        share=share,
        sturdier_metric=sturdier,
    )


def can_have_heavy_tail(metric: Metric, task: Task) -> bool:
    """Say whether one row can count for any amount in the metric. Small counts of labels are allowed for already."""
    if metric.orders_rows or is_of_counts(metric, task) or not has_influence(metric, task):
        return False
    return metric.range(task).width > WIDEST_BOUNDED_RANGE


def _rows_are_plainly_even(experiment: Experiment, model: ModelSummary) -> bool:
    """Rule the finding out from what is known already, which spares a large table another pass."""
    unusual = model.result.unusual_rows
    if unusual is None or not unusual.heavy or experiment.targets.group is not None:
        return False
    return unusual.heavy[0].share < LEAST_LARGEST_SHARE


def _contributions(metric: Metric, by_repeat: PredictedRows, unit_of_prediction: Ints) -> Floats:
    """Measure how far each tested row or group moves the score, over all repeats."""
    sums = np.bincount(unit_of_prediction, weights=influence(metric, by_repeat))
    is_tested = np.bincount(unit_of_prediction) > 0
    return np.asarray(sums[is_tested], dtype=float)


def _first_rows(experiment: Experiment, unit_of_prediction: Ints, tested_rows: Ints, units: Ints) -> list[int]:
    """Name some units by their first rows in the table. `units` counts among the tested ones."""
    codes = np.unique(unit_of_prediction)[units]
    first_rows = [tested_rows[unit_of_prediction == code].min() for code in codes]
    return [int(experiment.targets.rows[row]) for row in first_rows]


def _sturdier_metric(experiment: Experiment, by_repeat: PredictedRows, unit_of_prediction: Ints) -> str | None:
    """Find a metric that suits the request, and that these few rows do not carry."""
    task = experiment.targets.task
    test = experiment.request.compare.test

    for name in STURDY_METRICS:
        metric = METRICS[name]
        if task.kind not in metric.kinds or metric.needs != experiment.primary.needs:
            continue
        if test is not None and not TESTS[test].is_valid(experiment.resampling, metric):
            continue
        if not can_have_heavy_tail(metric, task):
            return name
        if not is_carried_by_few(_contributions(metric, by_repeat, unit_of_prediction)):
            return name
    return None


def _deciding_by(experiment: Experiment, metric: str) -> Change:
    others = [name for name in experiment.request.metrics if name != metric]
    return Change({"metrics": [metric, *others]})


def _remedy(change: Change | None) -> str:
    check = "Check those rows for errors."
    if change is None:
        return f"{check} If they are real, only much more data can make the score reliable."
    return f"{check} If they are real, decide by a metric that leans on them less: {change.clause}."
