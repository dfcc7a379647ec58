"""The catalogue of schemes, and the plan that a request's `cv` gives."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.sample import Sample
from foldwise.core.splitting.checks import check_plan
from foldwise.core.splitting.forward import last_rows, time_series
from foldwise.core.splitting.partitions import holdouts, k_folds
from foldwise.core.splitting.plan import Plan
from foldwise.schemas.filled import FilledCV

# After this many duplicates in a row, a table is taken to have no more partitions.
PATIENCE = 30


@dataclass(frozen=True)
class Scheme:
    name: str
    description: str
    options: frozenset[str]
    """The fields of `cv` that it takes, besides `seed`."""
    draw: Callable[[Sample, FilledCV], Iterator[Ints] | Plan]
    """A stream of random partitions, or the one plan of a scheme that has nothing random."""
    keeps_time_order: bool = False


def _k_fold(sample: Sample, cv: FilledCV) -> Iterator[Ints] | Plan:
    stratify = cv.scheme == "stratified_kfold" or (cv.scheme == "5x2" and sample.classes > 0)
    stream = k_folds(sample, cv.folds, stratify=stratify, seed=cv.seed if cv.shuffle else None)
    return stream if cv.shuffle else Plan.of([next(stream)], cv.folds)


def _holdout(sample: Sample, cv: FilledCV) -> Iterator[Ints] | Plan:
    assert cv.test_fraction is not None
    return holdouts(sample, cv.test_fraction, seed=cv.seed) if cv.shuffle else last_rows(sample, cv.test_fraction)


def _leave_one_out(sample: Sample, cv: FilledCV) -> Plan:
    return Plan.of([sample.clusters], cv.folds)


def _predefined(sample: Sample, cv: FilledCV) -> Plan:
    assert sample.given_fold is not None
    return Plan.of([sample.given_fold], cv.folds)


def _time_series(sample: Sample, cv: FilledCV) -> Plan:
    return time_series(sample, cv.folds, gap=cv.gap or 0, window=cv.window)


_REPEATED = frozenset({"repeats", "shuffle", "until"})

SCHEMES = {
    scheme.name: scheme
    for scheme in [
        Scheme("kfold", "k parts of equal size; each is tested once per repeat.", _REPEATED | {"folds"}, _k_fold),
        Scheme(
            "stratified_kfold",
            "k-fold with the same mix of classes, or of target deciles, in every fold.",
            _REPEATED | {"folds"},
            _k_fold,
        ),
        Scheme("5x2", "Five repeats of 2-fold, stratified for classes.", frozenset(), _k_fold),
        Scheme("leave_one_out", "Each row, or each group, is a fold.", frozenset(), _leave_one_out),
        Scheme(
            "holdout",
            "One random test set per repeat, stratified for classes. Unshuffled or with `time`, the last rows.",
            _REPEATED | {"test_fraction"},
            _holdout,
            keeps_time_order=True,
        ),
        Scheme(
            "time_series",
            "Each fold trains on the past and tests on the next block. Without `time`, rows count in table order.",
            frozenset({"folds", "gap", "window"}),
            _time_series,
            keeps_time_order=True,
        ),
        Scheme("predefined", "A column names each row's fold.", frozenset({"column"}), _predefined),
    ]
}


def make_plan(sample: Sample, cv: FilledCV, *, extending: Plan | None = None) -> Plan:
    """A checked plan of up to `cv.repeats` distinct partitions, which begins with those of `extending`."""
    drawn = SCHEMES[cv.scheme].draw(sample, cv)
    plan = drawn if isinstance(drawn, Plan) else _distinct(drawn, cv, extending)
    check_plan(plan, sample)
    return plan


def _distinct(stream: Iterator[Ints], cv: FilledCV, extending: Plan | None) -> Plan:
    kept = {} if extending is None else {_identity(partition, cv.folds): partition for partition in extending.test_fold}
    patience = PATIENCE + len(kept)
    while len(kept) < cv.repeats and patience:
        partition = next(stream)
        known = kept.setdefault(_identity(partition, cv.folds), partition) is not partition
        patience = patience - 1 if known else PATIENCE
    return Plan.of(list(kept.values()), cv.folds)


def _identity(partition: Ints, folds: int) -> bytes:
    """The same for partitions that differ only in how their folds are numbered."""
    # The spare last slot stands for UNTESTED, whose index is -1.
    first_row = np.full(folds + 1, -1, dtype=np.int32)
    first_row[partition[::-1]] = np.arange(len(partition))[::-1]
    first_row[-1] = -1
    return hashlib.sha256(first_row[partition].tobytes()).digest()
