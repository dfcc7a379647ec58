"""Turns probabilities into labels, at a threshold or by their expected cost, and finds the best threshold."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from foldwise.core.data.arrays import Bools, Floats
from foldwise.core.data.row_data import RowData
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Task
from foldwise_client.schemas.requests import ChosenThreshold

# Even in log-odds, so that a rare class has as fine a choice as a common one.
THRESHOLDS = np.array([0, *expit(np.linspace(-10, 10, 400)), 1])
# The stretches between thresholds, with one below the first and one from the last up.
BINS = len(THRESHOLDS) + 1
# Scores this close, as a share of the best one, count as equal.
TIE = 1e-12


class NoThreshold(ValueError):
    """No threshold meets the rule on the inner folds."""


def at_threshold(outputs: Outputs, threshold: float | None, positive: int) -> Outputs:
    """Predict the positive label from this probability up. With no threshold, keep the model's own labels."""
    if threshold is None:
        return outputs
    assert outputs.probability is not None
    labels = np.where(outputs.probability[:, positive] >= threshold, positive, 1 - positive)
    return outputs.with_prediction(labels.astype(np.int32))


def at_least_cost(outputs: Outputs, task: Task, cost_values: Floats | None) -> Outputs:
    """Predict each row's label of least expected cost."""
    assert outputs.probability is not None and task.costs is not None
    return outputs.with_prediction(task.costs.cheapest_labels(outputs.probability, cost_values))


def counts_by_threshold(predicted: PredictedRows) -> Floats:
    """Sum up the rows between one threshold and the next. A choice needs no more.

    The result has an entry for each of the BINS and each class: the weight, and then the sum of each cost column.
    """
    thresholds_passed = np.searchsorted(THRESHOLDS, predicted.positive_probability, side="right")
    cells = predicted.regrouped(thresholds_passed * 2 + predicted.truth, BINS * 2)

    sums = [cells.total]
    if predicted.row_data.cost_values is not None:
        sums += [cells.sum(values) for values in predicted.row_data.cost_values.T]
    return np.column_stack(sums).ravel()


def scores_by_threshold(counts: Floats, metric: Metric, task: Task) -> Floats:
    """Score every threshold. Each is scored as four weighted rows, the cells of its confusion matrix."""
    by_bin = counts.reshape(BINS, 2, -1)
    below = by_bin.cumsum(axis=0)[:-1]
    from_the_top = by_bin[::-1].cumsum(axis=0)
    above = from_the_top[::-1][1:]

    by_cell = np.hstack([below, above]).reshape(4 * len(THRESHOLDS), -1)
    weight = by_cell[:, 0]
    # A cost is linear in its column, so a cell's mean value stands for all its rows.
    mean_cost_values = by_cell[:, 1:] / np.where(weight > 0, weight, 1)[:, None]

    negative = 1 - task.positive
    actual = np.tile([0, 1, 0, 1], len(THRESHOLDS))
    labels = np.tile([negative, negative, task.positive, task.positive], len(THRESHOLDS))
    cells = PredictedRows(
        task=task,
        row_data=RowData(y=actual, weight=weight, cost_values=mean_cost_values),
        outputs=Outputs(labels),
        part=np.repeat(np.arange(len(THRESHOLDS)), 4),
        parts=len(THRESHOLDS),
    )
    return metric.score(cells)


@dataclass(frozen=True)
class ThresholdChoice:
    """Chooses a threshold by a request's rule, from the `counts_by_threshold` of the inner folds."""

    rule: ChosenThreshold

    def is_possible(self, counts: Floats, task: Task) -> bool:
        """Say whether any threshold meets the rule's constraints."""
        return bool(self._allowed(counts, task).any())

    def best(self, counts: Floats, task: Task) -> int:
        """Find the best threshold's position in THRESHOLDS. Of several that are equally good, take the middle one."""
        is_allowed = self._allowed(counts, task)
        if not is_allowed.any():
            raise self.unmet()

        metric = METRICS[self.rule.metric]
        merits = np.where(is_allowed, metric.sign * scores_by_threshold(counts, metric, task), np.nan)
        if np.isnan(merits).all():
            where = f" wherever they give {self.rule.constraint}" if self.rule.constraint else ""
            raise ValueError(f"{metric.name} is undefined on the inner folds{where}, so no threshold can be chosen.")

        best_merit = np.nanmax(merits)
        equally_good = np.flatnonzero(merits >= best_merit - TIE * abs(best_merit))
        return int(equally_good[len(equally_good) // 2])

    def unmet(self) -> NoThreshold:
        """Make the error for constraints that no threshold meets."""
        message = f"No threshold gives {self.rule.constraint} on the inner folds."
        return NoThreshold(f"{message} Loosen that, or try another model.")

    def _allowed(self, counts: Floats, task: Task) -> Bools:
        """Mark the thresholds that meet every constraint. An undefined score meets none."""
        is_allowed = np.ones(len(THRESHOLDS), dtype=bool)
        for name, least in self.rule.at_least.items():
            is_allowed &= scores_by_threshold(counts, METRICS[name], task) >= least - TIE * abs(least)
        for name, most in self.rule.at_most.items():
            is_allowed &= scores_by_threshold(counts, METRICS[name], task) <= most + TIE * abs(most)
        return is_allowed
