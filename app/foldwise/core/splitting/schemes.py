"""The catalogue of schemes, and how a plan is drawn from one. `options.py` fills in and checks a request's `cv`."""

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
from foldwise.core.splitting.plan import UNTESTED, Plan, only_these_train
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import CV

FOLDS = 5
REPEATS = 10
TEST_FRACTION = 0.2

TEST_SET = "test_set"
# After this many duplicates in a row, a table is taken to have no more partitions.
PATIENCE = 30

# Values for the fields of `cv`.
Options = dict[str, Any]
ONCE: Options = {"repeats": 1, "shuffle": False}


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """One way to split the rows."""

    name: str
    description: str
    options: frozenset[str] = frozenset()
    """The fields of `cv` that it takes, besides `seed`."""
    defaults: Callable[[Targets, CV], Options]
    """Gives the values of the fields that are left out, and of those that it does not take."""
    draw: Callable[[Targets, ResolvedCV], Iterator[Ints] | Plan]
    """Gives a stream of random partitions, or the one plan if nothing is random."""
    time: Literal["refused", "allowed", "implied"] = "refused"
    """Whether it takes `time`. Where that is implied, rows without one count in table order."""
    stratifies: Literal["never", "by_task", "always"] = "by_task"
    """Whether its own folds are stratified if they are k-fold, and whether the inner folds of tuning are."""
    fewest_folds: int = 2
    leaves_one_out: bool = False
    trains: bool = True
    """False where the predictions exist already, so that there are no folds and no training rows."""
    tests: tuple[str, ...] = ()
    """The significance tests that are made for it, besides the corrected t."""

    def is_stratified(self, targets: Targets) -> bool:
        if self.stratifies == "by_task":
            return targets.task.stratifies_by_default
        return self.stratifies == "always"

    @property
    def has_given_folds(self) -> bool:
        return "column" in self.options

    @property
    def is_k_fold(self) -> bool:
        return {"folds", "shuffle"} <= self.options


def _repeat_defaults(targets: Targets, cv: CV) -> Options:
    """Shuffle and repeat, unless the rows must keep their order."""
    if cv.shuffle is False or targets.time is not None:
        return ONCE
    repeats = REPEATS if cv.until is None else min(REPEATS, cv.until.max_repeats)
    return {"repeats": repeats, "shuffle": True}


def _k_fold_defaults(targets: Targets, cv: CV) -> Options:
    return {"folds": FOLDS, **_repeat_defaults(targets, cv)}


def _holdout_defaults(targets: Targets, cv: CV) -> Options:
    return {"folds": 1, "test_fraction": TEST_FRACTION, **_repeat_defaults(targets, cv)}


def _five_by_two_defaults(targets: Targets, cv: CV) -> Options:
    return {"folds": 2, "repeats": 5, "shuffle": True}


def _leave_one_out_defaults(targets: Targets, cv: CV) -> Options:
    return {"folds": targets.groups or targets.size, **ONCE}


def _time_defaults(targets: Targets, cv: CV) -> Options:
    return {"folds": FOLDS, "gap": 0, **ONCE}


def _predefined_defaults(targets: Targets, cv: CV) -> Options:
    if targets.given_fold is None:
        message = "The predefined scheme needs the column that names each row's fold."
        raise Invalid("missing_field", message, remedy="Set cv.column.", field="cv.column")
    return {"folds": int(targets.given_fold.max()) + 1, **ONCE}


def _test_set_defaults(targets: Targets, cv: CV) -> Options:
    return {"folds": 1, **ONCE}


def _draw_k_fold(targets: Targets, cv: ResolvedCV) -> Iterator[Ints] | Plan:
    key = targets.fold_key
    if key is not None:
        draws = (uniform(key, cv.seed, repeat) for repeat in count())
        return ((draw * cv.folds).astype(int) for draw in draws)

    stratify = SCHEMES[cv.scheme].is_stratified(targets)
    if cv.shuffle:
        return k_folds(targets, cv.folds, stratify=stratify, seed=cv.seed)
    partition = next(k_folds(targets, cv.folds, stratify=stratify, seed=None))
    return Plan.of([partition], cv.folds)


def _draw_holdout(targets: Targets, cv: ResolvedCV) -> Iterator[Ints] | Plan:
    assert cv.test_fraction is not None
    key = targets.fold_key
    if key is not None:
        draws = (uniform(key, cv.seed, repeat) for repeat in count())
        return (np.where(draw < cv.test_fraction, 0, UNTESTED) for draw in draws)

    if cv.shuffle:
        return holdouts(targets, cv.test_fraction, seed=cv.seed)
    return last_rows(targets, cv.test_fraction)


def _draw_leave_one_out(targets: Targets, cv: ResolvedCV) -> Plan:
    return Plan.of([targets.clusters], cv.folds)


def _draw_time_series(targets: Targets, cv: ResolvedCV) -> Plan:
    if cv.step is not None and cv.horizon is None:
        message = "cv.step needs to know how many timestamps each fold tests."
        raise Invalid("missing_field", message, remedy="Set cv.horizon.", field="cv.horizon")
    return time_series(targets, cv.folds, gap=cv.gap or 0, window=cv.window, horizon=cv.horizon, step=cv.step)


def _draw_purged_k_fold(targets: Targets, cv: ResolvedCV) -> Plan:
    return purged_k_fold(targets, cv.folds, gap=cv.gap or 0)


def _draw_predefined(targets: Targets, cv: ResolvedCV) -> Plan:
    given_fold = targets.given_fold
    assert given_fold is not None
    partition = np.maximum(given_fold, UNTESTED)
    if MARKED_TRAIN not in given_fold:
        return Plan.of([partition], cv.folds)

    never_tested = np.flatnonzero(partition == UNTESTED)
    trains = only_these_train(never_tested, targets.size, cv.folds)
    return Plan.of([partition], cv.folds, trains)


def _draw_test_set(targets: Targets, cv: ResolvedCV) -> Plan:
    return Plan.of([np.zeros(targets.size, dtype=np.int16)], folds=1)


_REPEAT_OPTIONS = frozenset({"repeats", "shuffle", "until"})
_TESTS_ON_HALVES = ("half_sample_t", "conservative_z")

_ENTRIES = [
    Scheme(
        name="kfold",
        description="k parts of equal size; each is tested once per repeat.",
        options=_REPEAT_OPTIONS | {"folds"},
        defaults=_k_fold_defaults,
        draw=_draw_k_fold,
        stratifies="never",
        tests=_TESTS_ON_HALVES,
    ),
    Scheme(
        name="stratified_kfold",
        description="k-fold with the same mix of classes, or of target deciles, in every fold.",
        options=_REPEAT_OPTIONS | {"folds"},
        defaults=_k_fold_defaults,
        draw=_draw_k_fold,
        stratifies="always",
        tests=_TESTS_ON_HALVES,
    ),
    Scheme(
        name="5x2",
        description="Five repeats of 2-fold, stratified for classes.",
        defaults=_five_by_two_defaults,
        draw=_draw_k_fold,
        tests=("5x2_t", "5x2_f"),
    ),
    Scheme(
        name="leave_one_out",
        description="Each row, or each group, is a fold.",
        defaults=_leave_one_out_defaults,
        draw=_draw_leave_one_out,
        leaves_one_out=True,
    ),
    Scheme(
        name="holdout",
        description=(
            "One random test set per repeat, stratified for classes. Unshuffled or with `time`, the last rows."
        ),
        options=_REPEAT_OPTIONS | {"test_fraction"},
        defaults=_holdout_defaults,
        draw=_draw_holdout,
        time="allowed",
        fewest_folds=1,
        tests=(*_TESTS_ON_HALVES, "mcnemar", "delong"),
    ),
    Scheme(
        name="time_series",
        description=(
            "Each fold trains on the past and tests on the next block. Without `time`, rows count in table order."
        ),
        options=frozenset({"folds", "gap", "window", "horizon", "step", "end"}),
        defaults=_time_defaults,
        draw=_draw_time_series,
        time="implied",
        fewest_folds=1,
    ),
    Scheme(
        name="purged_kfold",
        description="Blocks in time. Rows whose span overlaps the test block do not train, nor does a gap after it.",
        options=frozenset({"folds", "gap", "end"}),
        defaults=_time_defaults,
        draw=_draw_purged_k_fold,
        time="implied",
    ),
    Scheme(
        name="predefined",
        description=(
            "A column names each row's fold. Rows marked -1 always train. If some are marked train, only they do."
        ),
        options=frozenset({"column"}),
        defaults=_predefined_defaults,
        draw=_draw_predefined,
        time="allowed",
        fewest_folds=1,
    ),
    Scheme(
        name=TEST_SET,
        description="Every row is a test row, and nothing is trained. For models from `columns`, and for `scores`.",
        defaults=_test_set_defaults,
        draw=_draw_test_set,
        time="allowed",
        fewest_folds=1,
        trains=False,
        tests=("mcnemar", "delong"),
    ),
]
SCHEMES = {scheme.name: scheme for scheme in _ENTRIES}


def make_plan(targets: Targets, cv: ResolvedCV, *, extending: Plan | None = None) -> Plan:
    """Draw and check a plan of up to `cv.repeats` distinct partitions. It begins with those of `extending`."""
    drawn = SCHEMES[cv.scheme].draw(targets, cv)
    plan = drawn if isinstance(drawn, Plan) else _distinct_partitions(drawn, cv, extending)
    if SCHEMES[cv.scheme].trains:
        check_plan(plan, targets)
    return plan


def draw_plan(targets: Targets, cv: ResolvedCV, repeats: int) -> Plan:
    """Draw a plan without checking it, and without dropping a partition that comes up twice."""
    drawn = SCHEMES[cv.scheme].draw(targets, cv)
    if isinstance(drawn, Plan):
        return drawn
    partitions = list(islice(drawn, repeats))
    return Plan.of(partitions, cv.folds)


def _distinct_partitions(stream: Iterator[Ints], cv: ResolvedCV, extending: Plan | None) -> Plan:
    """Take partitions from the stream until there are `cv.repeats` distinct ones, or it has no more."""
    kept: dict[bytes, Ints] = {}
    if extending is not None:
        kept = {_partition_hash(partition, cv.folds): partition for partition in extending.test_fold}

    # The stream begins again with the partitions that are already kept, and those are no sign that it has run dry.
    duplicates_allowed = PATIENCE + len(kept)
    while len(kept) < cv.repeats and duplicates_allowed > 0:
        partition = next(stream)
        partition_hash = _partition_hash(partition, cv.folds)
        if partition_hash in kept:
            duplicates_allowed -= 1
        else:
            kept[partition_hash] = partition
            duplicates_allowed = PATIENCE
    return Plan.of(list(kept.values()), cv.folds)


def _partition_hash(partition: Ints, folds: int) -> bytes:
    """Hash a partition so that the numbering of its folds makes no difference: each is named by its first row."""
    # The spare last slot stands for UNTESTED, whose index is -1.
    first_row = np.full(folds + 1, -1, dtype=np.int32)
    # The last assignment to a slot stays, so going backwards leaves the first row.
    rows = np.arange(len(partition))
    first_row[partition[::-1]] = rows[::-1]
    first_row[UNTESTED] = -1
    renamed = first_row[partition]
    return hashlib.sha256(renamed.tobytes()).digest()
