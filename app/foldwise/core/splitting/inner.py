"""Splits one fold's training rows again, for tuning and early stopping.

These inner splits inherit stratification, groups and time order from the outer ones.
"""

import json
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.request import ResolvedCV
from foldwise.core.splitting.checks import check_plan
from foldwise.core.splitting.forward import last_rows, time_series
from foldwise.core.splitting.partitions import holdouts, k_folds
from foldwise.core.splitting.plan import UNTESTED, Plan
from foldwise.core.splitting.schemes import SCHEMES
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import Model

FEWEST_FOLDS = 2
# The fields of `tune` that describe folds of its own.
FOLD_OPTIONS = {"folds", "shuffle", "seed", "stratify", "splitter"}


def is_forward(targets: Targets, cv: ResolvedCV) -> bool:
    """Say whether the rows have an order in time, which every split must respect."""
    return targets.time is not None or SCHEMES[cv.scheme].time == "implied"


def rows_are_dependent(targets: Targets, cv: ResolvedCV) -> bool:
    """Say whether a random cut of the rows would divide a group, or train on the future."""
    return targets.group is not None or is_forward(targets, cv)


class InnerFolds(NamedTuple):
    """The fields of `tune` that decide its folds. Where one is None, the outer folds decide."""

    folds: int = 5
    shuffle: bool = True
    seed: int | None = None
    stratify: bool | None = None
    shared: bool = False
    """Whether the inner folds are the repeat's other outer folds."""
    splitter: str | None = None
    """A caller's own splitter, as JSON. It draws the folds at each fit, and they have no plan."""

    @classmethod
    def of(cls, model: Model) -> "InnerFolds | None":
        """Give a model's inner folds, or None if no search chooses a candidate or a threshold for it."""
        tune = model.tune
        if tune is not None:
            return cls(
                folds=tune.folds,
                shuffle=tune.shuffle,
                seed=tune.seed,
                stratify=tune.stratify,
                shared=tune.inner == "shared",
                splitter=None if tune.splitter is None else json.dumps(tune.splitter, sort_keys=True),
            )
        # An ensemble chooses its threshold on the predictions that chose its weights.
        if model.threshold_metric and not model.ensemble:
            return cls()
        return None


def inner_plan(training: Targets, cv: ResolvedCV, inner: InnerFolds, outer_fold: Ints | None = None) -> Plan:
    """Make the folds that tuning uses. Shared ones need the `outer_fold` that tests each training row in the repeat."""
    if inner.shared:
        assert outer_fold is not None
        plan = _other_outer_folds(outer_fold)
    elif is_forward(training, cv):
        plan = time_series(training, inner.folds, gap=cv.gap or 0, window=cv.window, horizon=cv.horizon)
    else:
        plan = _k_fold(training, cv, inner)
    check_plan(plan, training)
    return plan


def inner_plan_of(targets: Targets, cv: ResolvedCV, inner: InnerFolds, plan: Plan, index: int) -> Plan:
    """Make the inner folds of one split of a plan."""
    train, _ = plan.split(index)
    repeat = index // plan.folds
    outer_fold = plan.test_fold[repeat, train]
    return inner_plan(targets.take(train), cv, inner, outer_fold)


def possible_nested_folds(targets: Targets, cv: ResolvedCV, plan: Plan) -> InnerFolds:
    """Give the default inner folds, or fewer of them if the training rows hold too few groups or timestamps.

    Only the first repeat is looked at, so that the answer does not depend on how many there are.
    """
    tightest = {int(plan.train_sizes[: plan.folds].argmin())}
    if targets.group is not None:
        _, first_row_of_group = np.unique(targets.group, return_index=True)
        plan_of_groups = Plan(plan.test_fold[:1, first_row_of_group], plan.folds)
        tightest.add(int(plan_of_groups.test_sizes.argmax()))

    for count in range(InnerFolds().folds, FEWEST_FOLDS, -1):
        with suppress(Invalid):
            for split in tightest:
                inner_plan_of(targets, cv, InnerFolds(count), plan, split)
            return InnerFolds(count)
    return InnerFolds(FEWEST_FOLDS)


def validation_split(training: Targets, cv: ResolvedCV, fraction: float) -> tuple[Ints, Ints]:
    """Divide the training rows into those to fit on, and those that early stopping watches."""
    if is_forward(training, cv):
        plan = last_rows(training, fraction)
    else:
        partition = next(holdouts(training, fraction, seed=cv.seed))
        plan = Plan.of([partition], folds=1)
    return plan.split(0)


def _other_outer_folds(outer_fold: Ints) -> Plan:
    """Number the outer folds that are among the training rows from 0."""
    is_ever_tested = outer_fold >= 0
    remaining_folds = np.unique(outer_fold[is_ever_tested])
    renumbered = np.searchsorted(remaining_folds, outer_fold)
    partition = np.where(is_ever_tested, renumbered, UNTESTED)
    return Plan.of([partition], len(remaining_folds))


def _k_fold(training: Targets, cv: ResolvedCV, inner: InnerFolds) -> Plan:
    stratify = inner.stratify
    if stratify is None:
        stratify = SCHEMES[cv.scheme].is_stratified(training)

    seed = None
    if inner.shuffle:
        seed = cv.seed if inner.seed is None else inner.seed

    partition = next(k_folds(training, inner.folds, stratify=stratify, seed=seed))
    return Plan.of([partition], inner.folds)
