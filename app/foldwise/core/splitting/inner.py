"""Splits made inside one fold's training rows. They inherit stratification, groups and time order."""

from foldwise.core.arrays import Ints
from foldwise.core.sample import Sample
from foldwise.core.splitting.checks import check_plan
from foldwise.core.splitting.forward import last_rows, time_series
from foldwise.core.splitting.partitions import holdouts, k_folds
from foldwise.core.splitting.plan import Plan
from foldwise.schemas.filled import FilledCV


def is_forward(sample: Sample, cv: FilledCV) -> bool:
    return sample.time is not None or cv.scheme == "time_series"


def inner_plan(training: Sample, cv: FilledCV, folds: int) -> Plan:
    """The folds that tuning uses."""
    if is_forward(training, cv):
        plan = time_series(training, folds, gap=cv.gap or 0, window=cv.window)
    else:
        stratify = cv.scheme == "stratified_kfold" or (cv.scheme != "kfold" and training.classes > 0)
        plan = Plan.of([next(k_folds(training, folds, stratify=stratify, seed=cv.seed))], folds)
    check_plan(plan, training)
    return plan


def validation_split(training: Sample, cv: FilledCV, fraction: float) -> tuple[Ints, Ints]:
    """The rows to fit on, and the rows that early stopping watches."""
    if is_forward(training, cv):
        return last_rows(training, fraction).split(0)
    return Plan.of([next(holdouts(training, fraction, seed=cv.seed))], 1).split(0)
