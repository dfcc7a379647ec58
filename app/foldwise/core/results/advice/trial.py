"""Tries a change to the folds on the request that is to be advised, so that a remedy never leads to a refusal.

The trial reads the same columns and draws the same folds as the changed request would. It fits nothing.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from foldwise.core.data.request import ResolvedCV
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.changes import Change
from foldwise.core.results.advice.usable_tests import can_use_test
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.core.splitting.options import resolve_cv
from foldwise.core.splitting.schemes import SCHEMES, make_plan
from foldwise.core.tasks.targets import Targets, load_targets
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import CV

ROLES = ("group", "group_pattern", "group_duplicates", "time", "key")
# These show whether partitions can differ, and more would only cost time.
REPEATS_DRAWN = 2
# The inner folds of a search are drawn for this many splits.
SPLITS_CHECKED = 5
# Dealing groups is slow. It cannot fail where each of them is no more than this share of a fold.
SMALL_GROUP = 0.02


def first_accepted(experiment: Experiment, changes: Iterable[Change], table: Table | None = None) -> Change | None:
    """Find the first change that the request can take, and add whatever else must then change with it.

    A change to the roles of columns needs the `table`.
    """
    for change in changes:
        try:
            trial = _changed(experiment, change, table)
            completed = None if trial is None else _completed(change, trial)
        except Invalid:
            continue
        if completed:
            return completed
    return None


def _changed(experiment: Experiment, change: Change, table: Table | None) -> Experiment | None:
    """Make the experiment that the change would give, with the first few of its repeats.

    Raise `Invalid` if it would be refused. Return None if it asks for repeats that would all be the same.
    """
    roles = {field: value for field, value in change.fields.items() if field in ROLES}
    request = experiment.request.model_copy(update=roles)
    targets = experiment.targets
    if roles:
        assert table is not None
        targets = load_targets(table, request)

    cv = resolve_cv(_changed_cv(request.cv, change), targets)
    if roles and cv == request.cv and _has_small_groups(targets, cv.folds):
        # The folds keep their number and nearly their sizes, so the present ones can stand in.
        return replace(experiment, request=request, targets=targets)

    repeats = min(cv.repeats, REPEATS_DRAWN) if "repeats" in SCHEMES[cv.scheme].options else cv.repeats
    plan = make_plan(targets, cv.model_copy(update={"repeats": repeats}))
    if "cv.repeats" in change.fields and plan.repeats < repeats:
        return None
    return replace(experiment, request=request.model_copy(update={"cv": cv}), targets=targets, plan=plan)


def _has_small_groups(targets: Targets, folds: int | None) -> bool:
    """Say whether the rows have groups, all so small that they can be dealt into this many folds in any order."""
    if targets.group is None or targets.time is not None or folds is None:
        return False
    largest_group = int(np.bincount(targets.group).max())
    return largest_group <= SMALL_GROUP * targets.size / folds


def _changed_cv(cv: ResolvedCV, change: Change) -> CV:
    if "cv" in change.fields:
        return CV.model_validate(change.fields["cv"])

    options = cv.model_dump(include={"scheme", "seed", *SCHEMES[cv.scheme].options})
    for field, value in change.fields.items():
        if field.startswith("cv."):
            options[field.removeprefix("cv.")] = value
    return CV.model_validate(options)


def _completed(change: Change, trial: Experiment) -> Change | None:
    """Add what the new folds ask of the searches and of the test. Return None if no test suits them."""
    request = trial.request

    inner_folds = set()
    for position, model in enumerate(request.models):
        inner = InnerFolds.of(model)
        if inner and inner.shared and not trial.can_share_folds:
            change |= {f"models.{position}.tune.inner": "nested"}
            inner = inner._replace(shared=False)
        if inner and inner.splitter is None and not _has_small_groups(trial.targets, inner.folds):
            inner_folds.add(inner)
        if trial.uses_out_of_fold_plan(model) and not _has_small_groups(trial.targets, trial.out_of_fold_plan.folds):
            inner_folds.add(trial.out_of_fold_plan)

    for inner in inner_folds:
        for split in range(min(trial.plan.size, SPLITS_CHECKED)):
            inner_plan_of(trial.targets, request.cv, inner, trial.plan, split)

    if request.compare.test is None or can_use_test(trial, request.compare.test):
        return change
    if can_use_test(trial, "corrected_t"):
        return change | {"compare.test": "corrected_t"}
    return None
