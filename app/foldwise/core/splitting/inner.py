"""Splits made inside one fold's training rows. They inherit stratification, groups and time order."""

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
from foldwise_client.schemas.requests import Model


def is_forward(targets: Targets, cv: ResolvedCV) -> bool:
    return targets.time is not None or SCHEMES[cv.scheme].time == "implied"


def rows_are_dependent(targets: Targets, cv: ResolvedCV) -> bool:
    """Whether a random cut of the rows would part a group, or train on the future."""
    return targets.group is not None or is_forward(targets, cv)


class InnerFolds(NamedTuple):
    """The fields of `tune` that decide its folds."""

    folds: int = 5
    shuffle: bool = True
    seed: int | None = None
    stratify: bool | None = None
    shared: bool = False

    @classmethod
    def of(cls, model: Model) -> "InnerFolds | None":
        """None for a model that chooses neither a candidate nor a threshold."""
        if tune := model.tune:
            return cls(tune.folds, tune.shuffle, tune.seed, tune.stratify, tune.inner == "shared")
        return cls() if model.threshold_metric else None


def inner_plan(training: Targets, cv: ResolvedCV, inner: InnerFolds, outer_fold: Ints | None = None) -> Plan:
    """The folds that tuning uses. Shared ones need the `outer_fold` that tests each training row in this repeat."""
    if inner.shared:
        assert outer_fold is not None
        others = np.unique(outer_fold[outer_fold >= 0])
        plan = Plan.of([np.where(outer_fold < 0, UNTESTED, np.searchsorted(others, outer_fold))], len(others))
    elif is_forward(training, cv):
        plan = time_series(training, inner.folds, gap=cv.gap or 0, window=cv.window, horizon=cv.horizon)
    else:
        stratify = SCHEMES[cv.scheme].is_stratified(training) if inner.stratify is None else inner.stratify
        seed = (cv.seed if inner.seed is None else inner.seed) if inner.shuffle else None
        plan = Plan.of([next(k_folds(training, inner.folds, stratify=stratify, seed=seed))], inner.folds)
    check_plan(plan, training)
    return plan


def validation_split(training: Targets, cv: ResolvedCV, fraction: float) -> tuple[Ints, Ints]:
    """The rows to fit on, and the rows that early stopping watches."""
    if is_forward(training, cv):
        return last_rows(training, fraction).split(0)
    return Plan.of([next(holdouts(training, fraction, seed=cv.seed))], 1).split(0)


def inner_plan_of(targets: Targets, cv: ResolvedCV, inner: InnerFolds, plan: Plan, index: int) -> Plan:
    """The inner folds of one split of a plan."""
    train = plan.split(index)[0]
    return inner_plan(targets.take(train), cv, inner, plan.test_fold[index // plan.folds][train])
