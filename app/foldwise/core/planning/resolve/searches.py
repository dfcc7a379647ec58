"""Checks a model's `tune` before any candidate is drawn from it, and settles its inner folds."""

import math
from typing import Any

import numpy as np

from foldwise.core.data.parameters import over_limit
from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.model_target import ModelTarget
from foldwise.core.models.candidates import PREPROCESSING, count_candidates, space_size, tunable
from foldwise.core.models.libraries.catalog import family_of
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.preprocessing import OPTIONS
from foldwise.core.models.set_params import with_parameter
from foldwise.core.planning.resolve.context import ModelContext
from foldwise.core.splitting.inner import FOLD_OPTIONS
from foldwise_client.errors import Invalid, quoted, suggest, unknown
from foldwise_client.schemas.common import UNSTORABLE
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import Range, Tune

PREPROCESSING_CHOICES = {PREPROCESSING + option: list(values) for option, values in OPTIONS.items()}
# scikit-learn's sampler numbers the combinations with 32-bit integers.
MOST_COMBINATIONS = 2**31


def check_search_size(tune: Tune, limits: Limits, field: str) -> None:
    if (tune.grid is None) == (tune.random is None) or (tune.grid and tune.candidates):
        message = "A search is either a `grid`, or `random` with `candidates`."
        raise Invalid("conflicting_fields", message, remedy="Give exactly one of the two.", field=field)
    if tune.random and MOST_COMBINATIONS < space_size(tune) < math.inf:
        message = "These lists have too many combinations to draw from."
        raise Invalid("over_limit", message, remedy="Give a range in place of a long list.", field=field)
    if tune.folds < 2 and tune.splitter is None:
        message = "A search needs two inner folds or more."
        raise Invalid("invalid_request", message, remedy="Set tune.folds to 2 or more.", field=f"{field}.folds")

    candidates = count_candidates(tune)
    if candidates > limits.max_candidates:
        raise over_limit(f"The search has {quoted(candidates)} candidates", "max_candidates", limits, field=field)


def resolve_search(tune: Tune, model: ResolvedModel, context: ModelContext) -> Tune:
    field = f"{context.field}.tune"
    for space in tune.spaces:
        for name, values in space.items():
            if model.pipeline:
                _check_pipeline_values(model.pipeline, name, values, f"{field}.{name}")
            else:
                _check_estimator_values(model, name, values, field)

    resolved = tune.model_copy()
    resolved.candidates = None if tune.grid else count_candidates(tune)
    if tune.splitter is not None:
        _resolve_splitter(resolved, context)
    return resolved


def _check_pipeline_values(tree: dict[str, Any], name: str, values: Range | list[Any], field: str) -> None:
    """Check only a range here. Each candidate's whole tree is checked once it is drawn."""
    if isinstance(values, Range):
        for bound in _bounds(values, field):
            with_parameter(tree, name, bound, field)


def _check_estimator_values(model: ResolvedModel, name: str, values: Range | list[Any], field: str) -> None:
    owners = tunable(model)
    if name not in owners and name not in PREPROCESSING_CHOICES:
        raise unknown("parameter", name, [*owners, *PREPROCESSING_CHOICES], field=field)

    for value in _bounds(values, f"{field}.{name}") if isinstance(values, Range) else values:
        if name in owners:
            owner, parameter = owners[name]
            owner.check_parameter(parameter, value, in_pipeline=False, field=f"{field}.{name}")
        elif value not in PREPROCESSING_CHOICES[name]:
            remedy = suggest(str(value), PREPROCESSING_CHOICES[name])
            raise Invalid("invalid_parameter", f"{name} cannot be {quoted(value)}.", remedy=remedy, field=field)


def _bounds(span: Range, field: str) -> list[float]:
    if not 0 < span.high - span.low < math.inf or (span.log and span.low <= 0):
        message = "A range needs low below high, and on a log scale low above zero."
        raise Invalid("invalid_parameter", message, remedy="Correct its bounds.", field=field)
    return [span.low, span.high]


def _resolve_splitter(tune: Tune, context: ModelContext) -> None:
    """Keep the caller's splitter, and count its splits. With groups or time, the service's inner folds replace it."""
    field = f"{context.field}.tune.splitter"
    node = read_node(tune.splitter, field)
    if family_of(node) not in ("splitter", "random_splitter"):
        message = f"{node.cls.name} cannot split the rows of a search."
        remedy = "Give a splitter such as ShuffleSplit. With `group` or `time`, inner folds follow those by themselves."
        raise Invalid("invalid_parameter", message, remedy=remedy, field=field)

    targets = context.targets
    y = ModelTarget.as_uploaded(targets, np.arange(targets.size))
    # scikit-learn cannot stratify amounts. The service does, by their quantiles.
    stratifies_amounts = node.cls.name == "StratifiedKFold" and targets.task.predicts_numbers and (y % 1).any()
    if context.rows_are_dependent or stratifies_amounts:
        tune.splitter = None
        tune.folds = max(tune.folds, 2)
        return

    try:
        splitter = build(node, context.training)
        splits = int(splitter.get_n_splits())
        if 0 < splits <= context.limits.max_fits:
            next(iter(splitter.split(y, y)))
    except Exception as error:
        message = UNSTORABLE.sub("", str(error))[:500]
        raise Invalid("invalid_parameter", message, remedy="Correct the splitter.", field=field) from None
    if splits < 1:
        raise Invalid("invalid_parameter", "The splitter makes no split.", remedy="Correct it.", field=field)
    if splits > context.limits.max_fits:
        raise over_limit(f"The splitter makes {splits:,} splits", "max_fits", context.limits, field=field)
    tune.folds = splits


def check_shared_folds(experiment: Experiment) -> None:
    """Refuse `tune.inner: shared` where the other outer folds cannot serve as inner ones."""
    for position, model in enumerate(experiment.request.models):
        if not model.tune or model.tune.inner != "shared":
            continue

        field = f"models.{position}.tune.inner"
        if not experiment.can_share_folds:
            message = "Shared inner folds need a k-fold partition of three folds or more, with no order in time."
            raise Invalid("not_applicable", message, remedy="Set tune.inner to nested.", field=field)
        for option in model.tune.model_dump(include=FOLD_OPTIONS, exclude_defaults=True):
            message = f"Shared inner folds are the outer ones, so tune.{option} cannot change them."
            raise Invalid("conflicting_fields", message, remedy=f"Leave out tune.{option}.", field=field)
