"""Tries a change to the folds on the request that is to be advised, so that a remedy never leads to a refusal.

The trial reads the same columns and draws the same folds as the changed request would. It fits nothing.
"""

from collections.abc import Iterable
from typing import Any

from foldwise.core.data.request import ResolvedCV
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.changes import Change
from foldwise.core.results.advice.usable_tests import can_use_test
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.core.splitting.schemes import SCHEMES, make_plan
from foldwise.core.tasks.targets import Targets, load_targets
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import CV

ROLES = ("group", "group_pattern", "group_duplicates", "time", "key")
# These show whether partitions can differ, and more would only cost time.
REPEATS_DRAWN = 2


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
    """Make the experiment that the change would give, with the first few of its repeats."""
    roles = {field: value for field, value in change.fields.items() if field in ROLES}
    request = experiment.request.model_copy(update=roles)
    targets = experiment.targets
    if roles:
        assert table is not None
        targets = load_targets(table, request)

    cv = _resolved(_changed_cv(request.cv, change), targets)
    if cv is None:
        return None

    repeats = min(cv.repeats, REPEATS_DRAWN) if "repeats" in SCHEMES[cv.scheme].options else cv.repeats
    plan = make_plan(targets, cv.model_copy(update={"repeats": repeats}))
    if "cv.repeats" in change.fields and plan.repeats < repeats:
        return None
    return Experiment(request.model_copy(update={"cv": cv}), targets, plan)


def _changed_cv(cv: ResolvedCV, change: Change) -> CV:
    if "cv" in change.fields:
        return CV.model_validate(change.fields["cv"])

    options = cv.model_dump(include={"scheme", *SCHEMES[cv.scheme].options})
    for field, value in change.fields.items():
        if field.startswith("cv."):
            options[field.removeprefix("cv.")] = value
    return CV.model_validate(options)


def _resolved(cv: CV, targets: Targets) -> ResolvedCV | None:
    """Fill in the scheme's defaults. Return None if the scheme does not take these options, a `time` or a `key`."""
    assert cv.scheme is not None
    scheme = SCHEMES[cv.scheme]
    given: dict[str, Any] = cv.model_dump(exclude={"scheme", "seed", "race"}, exclude_none=True)
    if not given.keys() <= scheme.options:
        return None

    resolved = ResolvedCV(scheme=cv.scheme, **scheme.defaults(targets, cv) | given)
    if resolved.repeats > 1 and not resolved.shuffle:
        return None
    if targets.time is not None and (scheme.time == "refused" or resolved.shuffle):
        return None

    folds_follow_key = scheme.has_given_folds or (resolved.shuffle and scheme.stratifies != "always")
    if targets.key is not None and not folds_follow_key:
        return None
    return resolved


def _completed(change: Change, trial: Experiment) -> Change | None:
    """Add what the new folds ask of the searches and of the test. Return None if no test suits them."""
    request = trial.request

    inner_folds = set()
    for position, model in enumerate(request.models):
        inner = InnerFolds.of(model)
        if inner and inner.shared and not trial.can_share_folds:
            change |= {f"models.{position}.tune.inner": "nested"}
            inner = inner._replace(shared=False)
        if inner:
            inner_folds.add(inner)

    smallest_split = int(trial.plan.train_sizes.argmin())
    for inner in inner_folds:
        inner_plan_of(trial.targets, request.cv, inner, trial.plan, smallest_split)

    if request.compare.test is None or can_use_test(trial, request.compare.test):
        return change
    if can_use_test(trial, "corrected_t"):
        return change | {"compare.test": "corrected_t"}
    return None
