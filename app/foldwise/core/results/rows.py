"""Finds the rows behind a model's spread and variation: whose predictions move, not which rows harm training."""

import numpy as np

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.scoring import labels, losses, probabilities
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.schemas.results import RowShare, UnusualRows

LISTED = 5
MANY, FAR_ABOVE = 0.02, 1.5
# Ranking rows on half the repeats and judging on the rest needs this many.
REPEATS_TO_SPLIT = 20


def unusual_rows(
    experiment: Experiment, by_repeat: PredictedRows, rows: Ints
) -> tuple[UnusualRows | None, float | None]:
    """Lists those rows, and the share of the variation between repeats that is left without the unstable ones."""
    with np.errstate(all="ignore"):
        name, loss = _row_loss(experiment, by_repeat)
        if by_repeat.weight is not None:
            loss = loss * by_repeat.weight / by_repeat.weight.mean()
        mean, variance, tested = _moments(loss, rows, experiment.targets.size)
        heavy = np.where(tested, (mean - loss.mean()) ** 2, 0)
        if not np.isfinite(heavy.sum() + variance.sum()):
            return None, None

    def top(values: Floats) -> list[RowShare]:
        listed = [row for row in _standing_out(values) if values[row] > 1e-20 * mean[row] ** 2]
        shares = [(row, values[row] / values.sum()) for row in listed]
        return [
            RowShare(row=int(experiment.targets.rows[row]), share=share, mean_loss=mean[row]) for row, share in shares
        ]

    found = UnusualRows(loss=name, heavy=top(heavy), unstable=top(variance))
    return found, _variation_left(
        loss, rows, by_repeat, experiment.targets.size
    ) if by_repeat.parts >= REPEATS_TO_SPLIT else None


def _row_loss(experiment: Experiment, batch: PredictedRows) -> tuple[str, Floats]:
    metric = experiment.primary
    if metric.per_row and metric.is_loss:
        return metric.name, metric.per_row(batch)
    if not batch.classes:
        return "squared_error", losses.squared_error(batch)
    if metric.name == "accuracy" or batch.outputs.probability is None:
        return "error", 1 - labels.hits(batch)
    return "log_loss", probabilities.log_loss(batch)


def _moments(loss: Floats, rows: Ints, size: int) -> tuple[Floats, Floats, Bools]:
    times = np.bincount(rows, minlength=size)
    mean = np.bincount(rows, loss, size) / np.maximum(times, 1)
    return mean, np.bincount(rows, (loss - mean[rows]) ** 2, size) / np.maximum(times, 1), times > 0


def _largest(values: Floats) -> Ints:
    chosen = np.sort(np.argpartition(-values, min(LISTED, len(values) - 1))[:LISTED])
    return chosen[np.argsort(-values[chosen], kind="stable")]


def _standing_out(values: Floats) -> Ints:
    """The largest values, less those that tie with an unlisted one or are near what many others reach."""
    places = np.minimum([LISTED, max(LISTED, int(MANY * len(values)))], len(values) - 1)
    unlisted, common = -np.partition(-values, places)[places]
    chosen = _largest(values)
    return np.compress(values[chosen] > max(unlisted * (1 + 1e-9), FAR_ABOVE * common), chosen)


def _variation_left(loss: Floats, rows: Ints, by_repeat: PredictedRows, size: int) -> float | None:
    early = by_repeat.part < by_repeat.parts // 2
    kept = ~early & ~np.isin(rows, _largest(_moments(loss[early], rows[early], size)[1]))

    def variation(chosen: Bools) -> float:
        counts = np.bincount(by_repeat.part[chosen])
        return float(np.std(np.bincount(by_repeat.part[chosen], loss[chosen])[counts > 0] / counts[counts > 0]))

    return variation(kept) / whole if kept.any() and (whole := variation(~early)) else None
