"""The changes to the folds that remedies ask for. Each is None if this request cannot take it."""

from collections.abc import Iterator

from pydantic import JsonValue

from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice.changes import Change
from foldwise.core.results.advice.trial import first_accepted
from foldwise.core.splitting.schemes import FOLDS, REPEATS

# Where the usual number of folds cannot be made, these are tried in turn.
FEWER_FOLDS = (3, 2)
FEWEST_KEYED_GROUPS = 12
MANY_REPEATS = 100


def can_add_repeats(experiment: Experiment) -> bool:
    """Tell whether a higher `cv.repeats` would be accepted, and would give new partitions."""
    cv = experiment.request.cv
    is_exhausted = experiment.plan.repeats < cv.repeats
    return "repeats" in experiment.resampling.scheme.options and cv.shuffle and not is_exhausted


def with_more_repeats(experiment: Experiment) -> Change | None:
    """Double the repeats, within reason. With `cv.until`, the margin decides their number."""
    cv = experiment.request.cv
    if not can_add_repeats(experiment) or cv.until or cv.repeats >= MANY_REPEATS:
        return None
    doubled = min(2 * cv.repeats, MANY_REPEATS)
    return Change({"cv.repeats": max(doubled, REPEATS)})


def with_repeats(experiment: Experiment) -> Change | None:
    """Repeat the same scheme on shuffled rows."""
    change = Change({"cv.repeats": REPEATS})
    if not experiment.request.cv.shuffle:
        change = Change({"cv.shuffle": True}) | change.fields
    return first_accepted(experiment, [change])


def with_shuffling(experiment: Experiment) -> Change | None:
    return first_accepted(experiment, [Change({"cv.shuffle": True})])


def with_stratification(experiment: Experiment) -> Change | None:
    return first_accepted(experiment, [Change({"cv.scheme": "stratified_kfold"})])


def with_folds(experiment: Experiment, folds: int) -> Change | None:
    """Use another number of folds. Leave-one-out, which takes none, becomes k-fold."""
    if folds < 2:
        return None
    if experiment.resampling.scheme.leaves_one_out:
        return as_k_fold(experiment, folds)
    return first_accepted(experiment, [Change({"cv.folds": folds})])


def as_k_fold(experiment: Experiment, folds: int = FOLDS) -> Change | None:
    """Use repeated k-fold in place of the present scheme."""
    schemes = ["kfold"]
    if experiment.targets.task.stratifies_by_default:
        schemes.insert(0, "stratified_kfold")
    changes = [_new_scheme(experiment, scheme, folds) for scheme in schemes]
    return first_accepted(experiment, changes)


def as_time_series(experiment: Experiment) -> Change | None:
    """Use several folds that each train on earlier rows."""
    if "horizon" in experiment.resampling.scheme.options:
        changes = [Change({"cv.folds": folds}) for folds in (FOLDS, *FEWER_FOLDS)]
        return first_accepted(experiment, changes)
    return first_accepted(experiment, _time_series(experiment))


def with_several_splits(experiment: Experiment) -> Change | None:
    """Test on more than one set of rows, and keep their order if it may matter."""
    if experiment.resampling.scheme.has_given_folds:
        return None
    if experiment.request.cv.shuffle:
        return with_repeats(experiment)
    return as_time_series(experiment) or with_repeats(experiment)


def ordered_in_time(table: Table, experiment: Experiment, column: str | None) -> Change | None:
    """Order the folds by a column, or by the rows' order if it is None."""
    role = Change({}) if column is None else _with_role(experiment, "time", column)
    if experiment.request.key is not None:
        role |= {"key": None}

    changes = [role | change.fields for change in _time_series(experiment)]
    if experiment.resampling.forward:
        changes.insert(0, role)
    return first_accepted(experiment, changes, table)


def with_groups(
    table: Table, experiment: Experiment, column: str, *, pattern: str | None, groups: int
) -> Change | None:
    """Keep together the rows that share a column's value, or the part of it that a pattern matches."""
    role = _with_role(experiment, "group", column)
    if pattern is not None:
        role |= {"group_pattern": pattern}

    # A `key` deals groups to folds by chance, and with few groups that leaves a fold of some repeat empty.
    groups_per_fold = groups / max(experiment.plan.folds, FOLDS)
    is_dealt_by_key = experiment.request.key is not None and not experiment.is_one_test_set
    if is_dealt_by_key and groups_per_fold < FEWEST_KEYED_GROUPS:
        role |= {"key": None}
    return first_accepted(experiment, _with_fewer_folds(experiment, role), table)


def with_copies_together(table: Table, experiment: Experiment) -> Change | None:
    """Keep rows with equal features in one fold. Folds in time and folds from a column are left as they are."""
    resampling = experiment.resampling
    if resampling.forward or resampling.scheme.has_given_folds:
        return None

    role = Change({"group_duplicates": True})
    if experiment.request.key is not None:
        role |= {"key": None}
    return first_accepted(experiment, _with_fewer_folds(experiment, role), table)


def _with_role(experiment: Experiment, role: str, column: str) -> Change:
    """Give a column a role. That takes it from the default features, so the only feature must then be named."""
    change = Change({role: column})
    if "features" in experiment.inferred and experiment.request.features == [column]:
        change |= {"features": [column]}
    return change


def _with_fewer_folds(experiment: Experiment, role: Change) -> Iterator[Change]:
    """Yield the change, and then with fewer folds."""
    yield role
    for folds in (FOLDS, *FEWER_FOLDS):
        if folds < experiment.plan.folds:
            yield role | {"cv.folds": folds}


def _time_series(experiment: Experiment) -> list[Change]:
    return [_new_scheme(experiment, "time_series", folds) for folds in (FOLDS, *FEWER_FOLDS)]


def _new_scheme(experiment: Experiment, scheme: str, folds: int) -> Change:
    """Replace the whole of `cv`, since the new scheme would refuse some options of the old one."""
    cv: dict[str, JsonValue] = {"scheme": scheme}
    if folds != FOLDS:
        cv["folds"] = folds
    if experiment.request.cv.race:
        cv["race"] = True
    return Change({"cv": cv})
