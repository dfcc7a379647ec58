"""Checks of parameters that an `estimator` and a `pipeline` share: their values, their cost and their labels."""

import math
from collections.abc import Mapping
from typing import Any

from foldwise.core.data.parameters import over_limit
from foldwise.core.models.calls import named_labels
from foldwise.core.models.libraries.catalog import entry_of, params_in_effect
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import Node, children
from foldwise.core.models.training import Training
from foldwise_client.errors import quoted, unknown
from foldwise_client.schemas.limits import Limits

# Larger sizes count as this, so that their sum and product stay finite.
HUGE = 1e18


def check_params(entry: Estimator, params: Mapping[str, Any], field: str) -> None:
    for name, value in params.items():
        entry.check_parameter(name, value, in_pipeline=False, field=f"{field}.{name}")


def check_size(value: Any, limits: Limits, field: str = "", copies: float = 1, unstated: float = 1) -> None:
    """Apply the limits on costly parameters at every depth of a tree.

    `copies` is how many times the ensembles round this value fit it: their sizes multiply. `unstated` is the same for
    the rounds that libraries run by default.
    """
    entry = entry_of(value) if isinstance(value, Node) else None
    if entry is not None:
        field = f"{value.where}.params" if value.where else field
        params = params_in_effect(value)
        for name, setting in entry.adapter.limits.items():
            own_size = _size_of(params.get(name))
            size = own_size
            if setting == "max_estimators" and own_size > 0:
                copies *= own_size
                size = copies
            if size > getattr(limits, setting):
                is_one_number = size == own_size and not isinstance(params[name], list | tuple)
                cause = f"{name} is {quoted(params[name])}" if is_one_number else f"{name} comes to {size:,.0f} in all"
                raise over_limit(cause, setting, limits, field=f"{field}.{name}")

        unstated *= entry.adapter.default_rounds(params)
        if unstated > 1 and copies * unstated > max(limits.max_nested_estimators, limits.max_estimators):
            cause = f"With the default rounds of {entry.name}, n_estimators comes to {copies * unstated:,.0f} in all"
            raise over_limit(cause, "max_nested_estimators", limits, field=f"{field}.n_estimators")

    for child in children(value):
        check_size(child, limits, field, copies, unstated)


def _size_of(value: object) -> float:
    """Give a number, or the sum of several, as of `hidden_layer_sizes`. Anything else has size 0."""
    parts = value if isinstance(value, list | tuple) else [value]
    return math.fsum(min(part, HUGE) for part in parts if isinstance(part, int | float))


def check_labels(params: Mapping[str, Any], training: Training, field: str) -> None:
    """Refuse a parameter that names a class which the target does not have."""
    for labels, in_ensemble in named_labels(params):
        if in_ensemble and training.are_class_numbers(labels):
            continue
        for label in labels:
            if training.position(label) is None:
                raise unknown("label", label, training.labels, field=field)
