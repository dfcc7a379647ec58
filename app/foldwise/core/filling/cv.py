"""Fills in `cv`, and refuses options that a scheme lacks or that would leak."""

from typing import Any

from foldwise.core.sample import Sample
from foldwise.core.splitting.schemes import SCHEMES
from foldwise.errors import Invalid, unknown
from foldwise.schemas.filled import FilledCV
from foldwise.schemas.requests import CV

FOLDS = 5
REPEATS = 10
TEST_FRACTION = 0.2


def fill_cv(cv: CV, sample: Sample) -> FilledCV:
    timed = sample.time is not None
    name = cv.scheme or ("time_series" if timed else "stratified_kfold" if sample.classes else "kfold")
    if name not in SCHEMES:
        raise unknown("scheme", name, SCHEMES, field="cv.scheme")
    scheme = SCHEMES[name]
    if timed and (not scheme.keeps_time_order or cv.shuffle):
        raise Invalid(
            "scheme_leaks",
            f"With `time` set, {'shuffled ' if cv.shuffle else ''}{name} would train on rows later than its test rows.",
            remedy="Use time_series, or holdout without shuffling.",
            field="cv.scheme",
        )

    given = cv.model_dump(exclude={"scheme", "seed"}, exclude_none=True)
    implied = _implied(name, cv, sample)
    for option, value in given.items():
        if option not in scheme.options and implied.get(option) != value:
            takes = ", ".join(sorted(scheme.options)) or "no options"
            message = f"The {name} scheme does not take this {option}."
            raise Invalid("not_applicable", message, remedy=f"Leave it out: it takes {takes}.", field=f"cv.{option}")
    filled = FilledCV(scheme=name, seed=cv.seed, **(implied | given))
    _check(filled)
    return filled


def _implied(name: str, cv: CV, sample: Sample) -> dict[str, Any]:
    once = {"repeats": 1, "shuffle": False}
    if name == "5x2":
        return {"folds": 2, "repeats": 5, "shuffle": True}
    if name == "leave_one_out":
        return once | {"folds": sample.groups or sample.size}
    if name == "time_series":
        return once | {"folds": FOLDS, "gap": 0}
    if name == "predefined":
        if cv.column is None:
            message = "The predefined scheme needs the column that names each row's fold."
            raise Invalid("missing_field", message, remedy="Set cv.column.", field="cv.column")
        assert sample.given_fold is not None
        return once | {"folds": int(sample.given_fold.max()) + 1}
    repeats = min(REPEATS, cv.until.max_repeats) if cv.until else REPEATS
    random = once if cv.shuffle is False or sample.time is not None else {"repeats": repeats, "shuffle": True}
    return random | ({"folds": 1, "test_fraction": TEST_FRACTION} if name == "holdout" else {"folds": FOLDS})


def _check(cv: FilledCV) -> None:
    if cv.folds < 2 and cv.scheme not in ("holdout", "time_series") and (cv.scheme, cv.folds) != ("predefined", 1):
        message = f"The {cv.scheme} scheme needs at least two folds."
        raise Invalid("too_few_folds", message, remedy="Use two or more, or the holdout scheme.", field="cv.folds")
    if not cv.shuffle and (cv.repeats > 1 or cv.until):
        message = "Without shuffling, every repeat would be the same."
        raise Invalid(
            "conflicting_fields", message, remedy="Shuffle, or leave out repeats and until.", field="cv.repeats"
        )
    if cv.until and not 2 <= cv.repeats <= cv.until.max_repeats:
        message = "cv.until starts from `repeats`, which must be between 2 and its max_repeats."
        raise Invalid("conflicting_fields", message, remedy="Leave repeats out to start from 10.", field="cv.repeats")
