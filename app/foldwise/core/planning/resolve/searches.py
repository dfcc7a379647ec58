"""Checks a model's `tune` before any candidate is drawn from it."""

import math

from foldwise.core.data.parameters import check_parameter, over_limit
from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.candidates import PREPROCESSING, count_candidates, space_size, tunable
from foldwise.core.models.pipelines import with_parameter
from foldwise.core.models.preprocessing import OPTIONS
from foldwise_client.errors import Invalid, quoted, suggest, unknown
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import Range, Tune

CHOICES = {f"{PREPROCESSING}{name}": list(options) for name, options in OPTIONS.items()}


def check_search_size(tune: Tune, limits: Limits, field: str) -> None:
    if (tune.grid is None) == (tune.random is None) or (tune.grid and tune.candidates):
        message = "A search is either a `grid`, or `random` with `candidates`."
        raise Invalid("conflicting_fields", message, remedy="Give exactly one of the two.", field=field)
    if tune.random and 2**31 < space_size(tune) < math.inf:
        message = "These lists have too many combinations to draw from."
        raise Invalid("over_limit", message, remedy="Give a range in place of a long list.", field=field)
    candidates = count_candidates(tune)
    if candidates > limits.max_candidates:
        raise over_limit(f"The search has {quoted(candidates)} candidates", "max_candidates", limits, field=field)


def resolve_search(tune: Tune, model: ResolvedModel, field: str) -> Tune:
    owners = {} if model.pipeline else tunable(model)
    for name, values in (entry for space in tune.spaces for entry in space.items()):
        if model.pipeline:
            # Each candidate's whole tree is checked once it is drawn.
            for value in _ends(values, f"{field}.{name}") if isinstance(values, Range) else ():
                with_parameter(model.pipeline, name, value, f"{field}.{name}")
            continue
        if name not in owners and name not in CHOICES:
            raise unknown("parameter", name, [*owners, *CHOICES], field=field)
        for value in _ends(values, f"{field}.{name}") if isinstance(values, Range) else values:
            if name in owners:
                owner, parameter = owners[name]
                check_parameter(owner.name, owner.parameters, parameter, value, field=f"{field}.{name}")
            elif value not in CHOICES[name]:
                message = f"{name} cannot be {quoted(value)}."
                raise Invalid("invalid_parameter", message, remedy=suggest(str(value), CHOICES[name]), field=field)
    return tune.model_copy(update={"candidates": None if tune.grid else count_candidates(tune)})


def check_shared_folds(experiment: Experiment) -> None:
    for position, model in enumerate(experiment.request.models):
        if not model.tune or model.tune.inner != "shared":
            continue
        field = f"models.{position}.tune.inner"
        if not experiment.can_share_folds:
            message = "Shared inner folds need a k-fold partition of three folds or more, with no order in time."
            raise Invalid("not_applicable", message, remedy="Set tune.inner to nested.", field=field)
        if own := list(model.tune.model_dump(include={"folds", "shuffle", "seed", "stratify"}, exclude_defaults=True)):
            message = f"Shared inner folds are the outer ones, so tune.{own[0]} cannot change them."
            raise Invalid("conflicting_fields", message, remedy=f"Leave out tune.{own[0]}.", field=field)


def _ends(span: Range, field: str) -> list[float]:
    if not 0 < span.high - span.low < math.inf or (span.log and span.low <= 0):
        message = "A range needs low below high, and on a log scale low above zero."
        raise Invalid("invalid_parameter", message, remedy="Correct its bounds.", field=field)
    return [span.low, span.high]
