"""Finds the rows behind a model's spread over folds, and behind its variation between repeats.

They are the rows whose predictions are far off or move, and not the rows that harm training.
"""

from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.scoring import labels, losses, probabilities
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.schemas.results import RowShare, UnusualRows

LISTED = 5
# A row stands out if it is this many times the value that a `MANY` share of the rows reach.
FAR_ABOVE = 1.5
MANY = 0.02
# Ranking rows on half the repeats and judging on the rest needs this many.
REPEATS_TO_SPLIT = 20


class RowLosses(NamedTuple):
    """Each row's loss over the repeats that test it."""

    mean: Floats
    variance: Floats
    times_tested: Ints


def unusual_rows(
    experiment: Experiment, by_repeat: PredictedRows, rows: Ints
) -> tuple[UnusualRows | None, float | None]:
    """List those rows, and give the share of the variation between repeats that is left without the unstable ones.

    `rows` holds the row of each prediction.
    """
    with np.errstate(all="ignore"):
        loss_name, loss = _loss_of_each_prediction(experiment, by_repeat)
        if by_repeat.weight is not None:
            loss = loss * by_repeat.weight / by_repeat.weight.mean()

        by_row = _losses_by_row(loss, rows, experiment.targets.size)
        squared_deviations = (by_row.mean - loss.mean()) ** 2
        squared_deviations[by_row.times_tested == 0] = 0
        if not np.isfinite(squared_deviations.sum() + by_row.variance.sum()):
            return None, None

    unusual = UnusualRows(
        loss=loss_name,
        heavy=_row_shares(experiment, squared_deviations, by_row.mean),
        # Overlapping folds test a row from several distances, which is no instability.
        unstable=_row_shares(experiment, by_row.variance, by_row.mean) if by_repeat.parts > 1 else [],
    )
    if by_repeat.parts < REPEATS_TO_SPLIT:
        return unusual, None
    return unusual, _variation_left(loss, rows, by_repeat, experiment.targets.size)


def _loss_of_each_prediction(experiment: Experiment, predicted: PredictedRows) -> tuple[str, Floats]:
    """Name and compute a loss for single rows: the primary metric's if it has one, or else the usual one."""
    metric = experiment.primary
    if metric.per_row and metric.is_loss:
        return metric.name, metric.per_row(predicted)
    if predicted.task.predicts_numbers:
        return "squared_error", losses.squared_error(predicted)
    if metric.name == "accuracy" or predicted.outputs.probability is None:
        return "error", 1 - labels.hits(predicted)
    return "log_loss", probabilities.log_loss(predicted)


def _losses_by_row(loss: Floats, rows: Ints, size: int) -> RowLosses:
    times_tested = np.bincount(rows, minlength=size)
    divisor = np.maximum(times_tested, 1)
    mean = np.bincount(rows, loss, minlength=size) / divisor
    squared_deviations = (loss - mean[rows]) ** 2
    variance = np.bincount(rows, squared_deviations, minlength=size) / divisor
    return RowLosses(mean, variance, times_tested)


def _row_shares(experiment: Experiment, squares: Floats, mean_loss: Floats) -> list[RowShare]:
    """List the rows whose part of a sum of squares stands out."""
    total = squares.sum()
    shares = []
    for row in _standing_out(squares):
        rounding_noise = 1e-20 * mean_loss[row] ** 2
        if squares[row] > rounding_noise:
            row_in_file = int(experiment.targets.rows[row])
            shares.append(RowShare(row=row_in_file, share=squares[row] / total, mean_loss=mean_loss[row]))
    return shares


def _standing_out(values: Floats) -> Ints:
    """Find the largest values, less those that tie with an unlisted one or are near what many others reach."""
    many_rows = max(LISTED, int(MANY * len(values)))
    places = np.minimum([LISTED, many_rows], len(values) - 1)
    first_unlisted, reached_by_many = -np.partition(-values, places)[places]
    floor = max(first_unlisted * (1 + 1e-9), FAR_ABOVE * reached_by_many)

    largest = _largest(values)
    return np.compress(values[largest] > floor, largest)


def _largest(values: Floats) -> Ints:
    """Find the positions of the largest few values, the largest first. Ties keep the table's order."""
    pivot = min(LISTED, len(values) - 1)
    positions = np.sort(np.argpartition(-values, pivot)[:LISTED])
    order = np.argsort(-values[positions], kind="stable")
    return positions[order]


def _variation_left(loss: Floats, rows: Ints, by_repeat: PredictedRows, size: int) -> float | None:
    """Pick the unstable rows on the earlier repeats, and measure on the later ones what leaving them out does."""
    repeat = by_repeat.part
    is_early = repeat < by_repeat.parts // 2
    early_losses = _losses_by_row(loss[is_early], rows[is_early], size)
    unstable_rows = _largest(early_losses.variance)

    is_late = ~is_early
    is_kept = is_late & ~np.isin(rows, unstable_rows)
    with_all_rows = _spread_of_means(loss[is_late], repeat[is_late])
    if not is_kept.any() or not with_all_rows:
        return None
    return _spread_of_means(loss[is_kept], repeat[is_kept]) / with_all_rows


def _spread_of_means(loss: Floats, repeat: Ints) -> float:
    """The standard deviation of the repeats' mean losses, which divides by the number of repeats."""
    counts = np.bincount(repeat)
    sums = np.bincount(repeat, loss)
    is_present = counts > 0
    return float(np.std(sums[is_present] / counts[is_present]))
