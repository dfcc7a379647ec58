"""Makes the inner fits of a search, scores them, and packs them for storage."""

from collections.abc import Collection, Iterator, Mapping
from time import perf_counter

import numpy as np

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.fitting.grids import fit_family
from foldwise.core.fitting.models import NOTHING, InnerFit, InnerFits, ModelToFit
from foldwise.core.fitting.split import Split
from foldwise.core.fitting.thresholds import at_threshold, counts_by_threshold
from foldwise.core.inference.racing import independent_sets, influence_by_set
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.splitting.inner import is_forward
from foldwise.core.tasks.outputs import Outputs

# More than this outgrows the processor's cache.
ROWS_AT_ONCE = 20_000


def without_two_folds(split: Split, first: int, second: int) -> Split:
    """The fit that two outer folds share. It is the same whichever of them asks for it."""
    assert split.partition is not None
    left_out = (split.partition == first) | (split.partition == second)
    return Split(split.context, np.flatnonzero(~left_out), np.flatnonzero(left_out), split.repeat, split.partition)


def nested_fits(inner: Split, model: ModelToFit, fold: int, candidates: Collection[int]) -> InnerFits:
    return {
        (fold, one): fit
        for members, outputs, seconds in _fitted(inner, model, candidates)
        for one, fit in zip(members, assessed(inner, inner.test, outputs, model, seconds), strict=True)
    }


def shared_fits(inner: Split, model: ModelToFit, candidates: Collection[int]) -> dict[int, InnerFits]:
    """By outer fold. Each of the two gets the scores on the other's rows, and nothing of its own."""
    assert inner.partition is not None
    folds = inner.partition[inner.test]
    first, second = int(folds.min()), int(folds.max())
    found: dict[int, InnerFits] = {first: {}, second: {}}
    for members, outputs, seconds in _fitted(inner, model, candidates):
        for outer, other in ((first, second), (second, first)):
            rows = np.flatnonzero(folds == other)
            fits = assessed(inner, inner.test[rows], [one.take(rows) for one in outputs], model, seconds / 2)
            found[outer] |= {(other - (other > outer), one): fit for one, fit in zip(members, fits, strict=True)}
    return found


def _fitted(
    inner: Split, model: ModelToFit, candidates: Collection[int]
) -> Iterator[tuple[list[int], list[Outputs], float]]:
    wanted = set(candidates)
    for family in (one.only(wanted) for one in model.families if not wanted.isdisjoint(one.members)):
        started = perf_counter()
        outputs = fit_family(inner, model.candidates, family)
        yield family.members, outputs, (perf_counter() - started) / len(outputs)


def assessed(inner: Split, rows: Ints, outputs: list[Outputs], model: ModelToFit, seconds: float) -> list[InnerFit]:
    """Scores each candidate's outputs for these rows."""
    targets, metric = inner.context.targets, None if model.is_scored_at_own_threshold else model.metric
    step = 1 if metric is None or metric.orders_rows else max(ROWS_AT_ONCE // len(rows), 1)
    sets = independent_sets(targets, rows, forward=is_forward(targets, inner.context.cv)) if model.race else None
    found: list[InnerFit] = []
    for some in (outputs[start : start + step] for start in range(0, len(outputs), step)):
        # Each candidate is a part of one batch.
        part, joined = np.repeat(np.arange(len(some)), len(rows)), Outputs.join(some)
        training = TrainingRows(targets, np.zeros_like(part), [inner.train].__getitem__)
        joined = at_threshold(joined, model.fixed_threshold, targets.positive)
        batch = PredictedRows.of(
            targets, np.tile(rows, len(some)), joined, part=part, parts=len(some), training=training
        )
        scores, influences, counts = [np.nan] * len(some), [NOTHING] * len(some), [NOTHING] * len(some)
        if metric:
            scores = metric.score(batch).tolist()
        if metric and sets is not None:
            by_set = influence_by_set(metric, batch, part * (sets.max() + 1) + np.tile(sets, len(some)))
            influences = np.split(by_set, len(some))
        if isinstance(model.threshold, Metric):
            counts = [counts_by_threshold(batch.take(np.flatnonzero(part == one))).ravel() for one in range(len(some))]
        found += map(InnerFit, scores, [seconds] * len(some), influences, counts)
    return found


def to_arrays(position: int, by_split: Mapping[int, InnerFits]) -> dict[str, Array]:
    fits = {(split, *key): one for split, own in by_split.items() for key, one in own.items()}
    index = [(*key, len(one.influence), len(one.counts)) for key, one in fits.items()]
    values = [part for one in fits.values() for part in (one[:2], one.influence, one.counts)]
    return {f"{position}.index": np.array(index), f"{position}.values": np.concatenate([NOTHING, *values])}


def from_arrays(arrays: Mapping[str, Array], position: int) -> Iterator[tuple[int, tuple[int, int], InnerFit]]:
    values, start = arrays[f"{position}.values"], 0
    for split, fold, candidate, sets, counts in arrays[f"{position}.index"].tolist():
        own = values[start : (start := start + 2 + sets + counts)]
        yield split, (fold, candidate), InnerFit(own[0], own[1], own[2 : 2 + sets], own[2 + sets :])
