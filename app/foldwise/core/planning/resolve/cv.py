"""Resolves `cv`, and refuses options that a scheme lacks or that would leak."""

from foldwise.core.data.request import ResolvedCV
from foldwise.core.splitting.schemes import SCHEMES, default_scheme
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, unknown
from foldwise_client.schemas.requests import CV


def resolve_cv(cv: CV, targets: Targets) -> ResolvedCV:
    timed = targets.time is not None
    name = cv.scheme or ("time_series" if cv.horizon else default_scheme(targets))
    if name not in SCHEMES:
        raise unknown("scheme", name, SCHEMES, field="cv.scheme")
    scheme = SCHEMES[name]
    if timed and (scheme.time == "refused" or cv.shuffle):
        raise Invalid(
            "scheme_leaks",
            f"With `time` set, {'shuffled ' if cv.shuffle else ''}{name} would train on rows later than its test rows.",
            remedy="Use time_series, or holdout without shuffling.",
            field="cv.scheme",
        )

    by_position = scheme.time == "implied" or (not scheme.has_given_folds and (timed or cv.shuffle is False))
    if targets.key is not None and (by_position or scheme.stratifies == "always"):
        message = f"With `key`, a row's fold depends on that row alone, which this {name} does not allow."
        raise Invalid("not_applicable", message, remedy="Use shuffled kfold, or leave out `key`.", field="key")

    given = cv.model_dump(exclude={"scheme", "seed", "race"}, exclude_none=True)
    implied = scheme.defaults(targets, cv)
    for option, value in given.items():
        if option not in scheme.options and implied.get(option) != value:
            takes = ", ".join(sorted(scheme.options)) or "no options"
            message = f"The {name} scheme does not take this {option}."
            raise Invalid("not_applicable", message, remedy=f"Leave it out: it takes {takes}.", field=f"cv.{option}")
    resolved = ResolvedCV(scheme=name, seed=cv.seed, race=cv.race, **(implied | given))
    _check(resolved)
    return resolved


def _check(cv: ResolvedCV) -> None:
    if cv.folds < SCHEMES[cv.scheme].fewest_folds:
        message = f"The {cv.scheme} scheme needs more folds than {cv.folds}."
        raise Invalid("too_few_folds", message, remedy="Use two or more, or the holdout scheme.", field="cv.folds")
    if not cv.shuffle and (cv.repeats > 1 or cv.until):
        message = "Without shuffling, every repeat would be the same."
        raise Invalid(
            "conflicting_fields", message, remedy="Shuffle, or leave out repeats and until.", field="cv.repeats"
        )
    if cv.until and not 2 <= cv.repeats <= cv.until.max_repeats:
        message = "cv.until starts from `repeats`, which must be between 2 and its max_repeats."
        raise Invalid("conflicting_fields", message, remedy="Leave repeats out to start from 10.", field="cv.repeats")
