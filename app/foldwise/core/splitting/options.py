"""Fills in the defaults of a request's `cv`, and refuses options that its scheme lacks or that would leak."""

import json
from collections.abc import Iterable
from dataclasses import replace

from foldwise.core.data.request import ResolvedCV
from foldwise.core.splitting.schemes import SCHEMES, Options, Scheme, make_plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, unknown
from foldwise_client.schemas.requests import CV

# What a remedy may offer for rows in time order, from the best to the last resort.
SPLITS_IN_TIME: list[Options] = [
    {"scheme": "time_series"},
    {"scheme": "time_series", "folds": 3},
    {"scheme": "time_series", "folds": 2},
    {"scheme": "holdout"},
]


def resolve_cv(cv: CV, targets: Targets) -> ResolvedCV:
    """Choose the scheme and fill in its options. Raise `Invalid` if they do not suit each other or the rows."""
    name = cv.scheme or _default_scheme(cv, targets)
    if name not in SCHEMES:
        raise unknown("scheme", name, SCHEMES, field="cv.scheme")
    scheme = SCHEMES[name]

    if scheme.trains and targets.time is not None:
        _require_time_order(scheme, cv, targets)
    if scheme.trains and targets.key is not None:
        _require_folds_by_key(scheme, cv, targets)

    resolved = _with_defaults(scheme, cv, targets)
    _require_enough_folds(scheme, resolved, targets)
    _check_repeats(resolved, targets)
    return resolved


def _default_scheme(cv: CV, targets: Targets) -> str:
    if cv.horizon or cv.step or targets.time is not None:
        return "time_series"
    # With a key, a row's fold depends on that row alone, so folds cannot be stratified.
    if targets.task.stratifies_by_default and targets.key is None:
        return "stratified_kfold"
    return "kfold"


def _with_defaults(scheme: Scheme, cv: CV, targets: Targets) -> ResolvedCV:
    """Fill in the options that were left out. One that the scheme does not take may only repeat what it implies."""
    given = cv.model_dump(exclude={"scheme", "seed", "race"}, exclude_none=True)
    defaults = scheme.defaults(targets, cv)

    for option, value in given.items():
        if option not in scheme.options and value != defaults.get(option):
            takes = ", ".join(sorted(scheme.options)) or "no options"
            message = f"The {scheme.name} scheme does not take this {option}."
            raise Invalid("not_applicable", message, remedy=f"Leave it out: it takes {takes}.", field=f"cv.{option}")
    return ResolvedCV(scheme=scheme.name, seed=cv.seed, race=cv.race, **(defaults | given))


def _require_time_order(scheme: Scheme, cv: CV, targets: Targets) -> None:
    if scheme.time != "refused" and not cv.shuffle:
        return

    # No split in time takes a key.
    workable = _first_workable(SPLITS_IN_TIME, replace(targets, key=None, fold_key=None))
    if workable is None:
        remedy = "These rows allow no split in time. Add earlier rows, or leave out `time`."
    elif targets.key is not None:
        remedy = f"Set cv to {workable}, and leave out `key`."
    else:
        remedy = f"Set cv to {workable}."

    folds = f"shuffled {scheme.name}" if cv.shuffle else scheme.name
    message = f"With `time` set, {folds} would train on rows later than its test rows."
    raise Invalid("scheme_leaks", message, remedy=remedy, field="cv.scheme")


def _require_folds_by_key(scheme: Scheme, cv: CV, targets: Targets) -> None:
    """Refuse a scheme in which a row's fold depends on the other rows: on their order, or on their classes."""
    if scheme.has_given_folds:
        return
    keeps_order = scheme.time == "implied" or targets.time is not None or cv.shuffle is False
    if not keeps_order and scheme.stratifies != "always":
        return

    workable = _first_workable([{"scheme": "kfold"}], targets) if targets.time is None else None
    remedy = "Leave out `key`." if workable is None else f"Set cv to {workable}, or leave out `key`."
    message = f"With `key`, a row's fold depends on that row alone, which this {scheme.name} does not allow."
    raise Invalid("not_applicable", message, remedy=remedy, field="key")


def _require_enough_folds(scheme: Scheme, cv: ResolvedCV, targets: Targets) -> None:
    if cv.folds >= scheme.fewest_folds:
        return

    if scheme.has_given_folds:
        remedy = "Mark some rows in cv.column as a fold to test."
    elif scheme.leaves_one_out:
        remedy = "Use a table with two or more rows, and two or more groups if it has any."
    else:
        remedy = "Use two or more."
        single_split = _first_workable([{"scheme": "holdout"}], targets)
        if single_split is not None:
            remedy += f" To set only one part of the rows aside, set cv to {single_split}."

    message = f"The {scheme.name} scheme needs more folds than {cv.folds}."
    raise Invalid("too_few_folds", message, remedy=remedy, field="cv.folds")


def _check_repeats(cv: ResolvedCV, targets: Targets) -> None:
    if not cv.shuffle and (cv.repeats > 1 or cv.until):
        may_shuffle = targets.time is None
        remedy = "Shuffle, or leave out repeats and until." if may_shuffle else "Leave out repeats and until."
        message = "Without shuffling, every repeat would be the same."
        raise Invalid("conflicting_fields", message, remedy=remedy, field="cv.repeats")

    if cv.until and not 2 <= cv.repeats <= cv.until.max_repeats:
        message = "cv.until starts from `repeats`, which must be between 2 and its max_repeats."
        raise Invalid("conflicting_fields", message, remedy="Leave repeats out to start from 10.", field="cv.repeats")


def _first_workable(alternatives: Iterable[Options], targets: Targets) -> str | None:
    """Find the first `cv` from which a plan can be drawn on these rows, and write it as JSON for a remedy."""
    for options in alternatives:
        cv = CV(**options)
        try:
            make_plan(targets, _with_defaults(SCHEMES[options["scheme"]], cv, targets))
        except Invalid:
            continue
        return json.dumps(options)
    return None
