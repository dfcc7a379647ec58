"""The catalogue of schemes, and the plan that a request's `cv` gives."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Literal

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.keys import uniform
from foldwise.core.data.request import ResolvedCV
from foldwise.core.data.role_columns import MARKED_TRAIN
from foldwise.core.splitting.checks import check_plan
from foldwise.core.splitting.forward import last_rows, purged_k_fold, time_series
from foldwise.core.splitting.partitions import holdouts, k_folds
from foldwise.core.splitting.plan import UNTESTED, Plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import CV

# After this many duplicates in a row, a table is taken to have no more partitions.
PATIENCE = 30
FOLDS, REPEATS, TEST_FRACTION = 5, 10, 0.2
ONCE = {"repeats": 1, "shuffle": False}
Defaults = dict[str, Any]


@dataclass(frozen=True)
class Scheme:
    name: str
    description: str
    options: frozenset[str]
    """The fields of `cv` that it takes, besides `seed`."""
    defaults: Callable[[Targets, CV], Defaults]
    """The values of the fields that are left out, and of those that it does not take."""
    draw: Callable[[Targets, ResolvedCV], Iterator[Ints] | Plan]
    """A stream of random partitions, or the one plan of a scheme that has nothing random."""
    time: Literal["refused", "allowed", "implied"] = "refused"
    """Whether it takes `time`. Where that is implied, rows without one count in table order."""
    stratifies: Literal["never", "classes", "always"] = "classes"
    """Its own folds if they are k-fold, and the inner folds of tuning."""
    fewest_folds: int = 2
    leaves_one_out: bool = False
    tests: tuple[str, ...] = ()
    """The significance tests that are made for it, besides the corrected t."""

    def is_stratified(self, targets: Targets) -> bool:
        return self.stratifies == "always" or (self.stratifies == "classes" and targets.classes > 0)

    @property
    def has_given_folds(self) -> bool:
        return "column" in self.options

    @property
    def is_k_fold(self) -> bool:
        return {"folds", "shuffle"} <= self.options


def _repeated(**own: Any) -> Callable[[Targets, CV], Defaults]:
    def defaults(targets: Targets, cv: CV) -> Defaults:
        repeats = min(REPEATS, cv.until.max_repeats) if cv.until else REPEATS
        return own | (
            ONCE if cv.shuffle is False or targets.time is not None else {"repeats": repeats, "shuffle": True}
        )

    return defaults


def _given_folds(targets: Targets, cv: CV) -> Defaults:
    if targets.given_fold is None:
        message = "The predefined scheme needs the column that names each row's fold."
        raise Invalid("missing_field", message, remedy="Set cv.column.", field="cv.column")
    return ONCE | {"folds": int(targets.given_fold.max()) + 1}


def _predefined(targets: Targets, cv: ResolvedCV) -> Plan:
    given = np.asarray(targets.given_fold)
    only_marked = np.array([[0], [cv.folds]], dtype=np.int32) * (given < 0) if MARKED_TRAIN in given else None
    return Plan.of([np.maximum(given, UNTESTED)], cv.folds, only_marked)


def _k_fold(targets: Targets, cv: ResolvedCV) -> Iterator[Ints] | Plan:
    if (key := targets.fold_key) is not None:
        return ((uniform(key, cv.seed, repeat) * cv.folds).astype(int) for repeat in count())
    stream = k_folds(
        targets, cv.folds, stratify=SCHEMES[cv.scheme].is_stratified(targets), seed=cv.seed if cv.shuffle else None
    )
    return stream if cv.shuffle else Plan.of([next(stream)], cv.folds)


def _holdout(targets: Targets, cv: ResolvedCV) -> Iterator[Ints] | Plan:
    assert cv.test_fraction is not None
    if (key := targets.fold_key) is not None:
        return (np.where(uniform(key, cv.seed, repeat) < cv.test_fraction, 0, UNTESTED) for repeat in count())
    return holdouts(targets, cv.test_fraction, seed=cv.seed) if cv.shuffle else last_rows(targets, cv.test_fraction)


_REPEATED = frozenset({"repeats", "shuffle", "until"})
_ON_HALVES = ("half_sample_t", "conservative_z")

SCHEMES = {
    scheme.name: scheme
    for scheme in [
        Scheme(
            "kfold",
            "k parts of equal size; each is tested once per repeat.",
            _REPEATED | {"folds"},
            _repeated(folds=FOLDS),
            _k_fold,
            stratifies="never",
            tests=_ON_HALVES,
        ),
        Scheme(
            "stratified_kfold",
            "k-fold with the same mix of classes, or of target deciles, in every fold.",
            _REPEATED | {"folds"},
            _repeated(folds=FOLDS),
            _k_fold,
            stratifies="always",
            tests=_ON_HALVES,
        ),
        Scheme(
            "5x2",
            "Five repeats of 2-fold, stratified for classes.",
            frozenset(),
            lambda targets, cv: {"folds": 2, "repeats": 5, "shuffle": True},
            _k_fold,
            tests=("5x2_t", "5x2_f"),
        ),
        Scheme(
            "leave_one_out",
            "Each row, or each group, is a fold.",
            frozenset(),
            lambda targets, cv: ONCE | {"folds": targets.groups or targets.size},
            lambda targets, cv: Plan.of([targets.clusters], cv.folds),
            leaves_one_out=True,
        ),
        Scheme(
            "holdout",
            "One random test set per repeat, stratified for classes. Unshuffled or with `time`, the last rows.",
            _REPEATED | {"test_fraction"},
            _repeated(folds=1, test_fraction=TEST_FRACTION),
            _holdout,
            time="allowed",
            fewest_folds=1,
            tests=(*_ON_HALVES, "mcnemar", "delong"),
        ),
        Scheme(
            "time_series",
            "Each fold trains on the past and tests on the next block. Without `time`, rows count in table order.",
            frozenset({"folds", "gap", "window", "horizon", "end"}),
            lambda targets, cv: ONCE | {"folds": FOLDS, "gap": 0},
            lambda targets, cv: time_series(targets, cv.folds, gap=cv.gap or 0, window=cv.window, horizon=cv.horizon),
            time="implied",
            fewest_folds=1,
        ),
        Scheme(
            "purged_kfold",
            "Blocks in time. Rows whose span overlaps the test block do not train, nor does a gap after it.",
            frozenset({"folds", "gap", "end"}),
            lambda targets, cv: ONCE | {"folds": FOLDS, "gap": 0},
            lambda targets, cv: purged_k_fold(targets, cv.folds, gap=cv.gap or 0),
            time="implied",
        ),
        Scheme(
            "predefined",
            "A column names each row's fold. Rows marked -1 always train. If some are marked train, only they do.",
            frozenset({"column"}),
            _given_folds,
            _predefined,
            time="allowed",
            fewest_folds=1,
        ),
    ]
}


def default_scheme(targets: Targets) -> str:
    return (
        "time_series"
        if targets.time is not None
        else "stratified_kfold"
        if targets.classes and targets.key is None
        else "kfold"
    )


def draw_plan(targets: Targets, cv: ResolvedCV, repeats: int) -> Plan:
    """Draws a plan without checking it, or dropping a partition that comes up twice."""
    drawn = SCHEMES[cv.scheme].draw(targets, cv)
    return drawn if isinstance(drawn, Plan) else Plan.of(list(islice(drawn, repeats)), cv.folds)


def make_plan(targets: Targets, cv: ResolvedCV, *, extending: Plan | None = None) -> Plan:
    """A checked plan of up to `cv.repeats` distinct partitions, which begins with those of `extending`."""
    drawn = SCHEMES[cv.scheme].draw(targets, cv)
    plan = drawn if isinstance(drawn, Plan) else _distinct(drawn, cv, extending)
    check_plan(plan, targets)
    return plan


def _distinct(stream: Iterator[Ints], cv: ResolvedCV, extending: Plan | None) -> Plan:
    kept = {} if extending is None else {_identity(partition, cv.folds): partition for partition in extending.test_fold}
    patience = PATIENCE + len(kept)
    while len(kept) < cv.repeats and patience:
        partition = next(stream)
        known = kept.setdefault(_identity(partition, cv.folds), partition) is not partition
        patience = patience - 1 if known else PATIENCE
    return Plan.of(list(kept.values()), cv.folds)


def _identity(partition: Ints, folds: int) -> bytes:
    """A hash that is equal for partitions that differ only in how their folds are numbered."""
    # The spare last slot stands for UNTESTED, whose index is -1.
    first_row = np.full(folds + 1, -1, dtype=np.int32)
    first_row[partition[::-1]] = np.arange(len(partition))[::-1]
    first_row[-1] = -1
    return hashlib.sha256(first_row[partition].tobytes()).digest()
