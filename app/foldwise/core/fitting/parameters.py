"""Checks parameters against their library's own constraints, and describes those constraints as JSON Schema."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, Options, make_constraint

from foldwise.errors import Invalid, quoted, suggest
from foldwise.schemas.limits import Limits

Constraints = Mapping[str, list[Any] | None]

_PLAIN: dict[Any, dict[str, Any]] = {
    None: {"type": "null"},
    "boolean": {"type": "boolean"},
    bool: {"type": "boolean"},
    "array-like": {"type": "array", "items": {"type": "number"}},
    "random_state": {"type": ["integer", "null"], "minimum": 0, "maximum": 2**32 - 1},
    np.ndarray: {},
    dict: {"type": "object", "additionalProperties": {"type": "number"}},
    str: {"type": "string"},
    Integral: {"type": "integer"},
}


def accepts(constraints: list[Any] | None, value: Any) -> bool:
    if constraints is None:
        return True
    if value == "precomputed" or not _is_flat(value):
        return False
    # To Python, true is the number 1.
    if isinstance(value, bool):
        return "boolean" in constraints or bool in constraints
    try:
        return any(make_constraint(constraint).is_satisfied_by(value) for constraint in constraints)
    except (TypeError, OverflowError):
        return False


def _is_flat(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return all(isinstance(item, int | float) and abs(item) < 1e300 for item in items)


def check_parameter(owner: str, allowed: Constraints, name: str, value: Any, *, field: str) -> None:
    if name not in allowed:
        remedy = "The service sets it; leave it out." if name in ("n_jobs", "verbose") else suggest(name, allowed)
        raise Invalid("unknown_parameter", f"{owner} takes no parameter {quoted(name)}.", remedy=remedy, field=field)
    if not accepts(allowed[name], value):
        options = [str(make_constraint(one)) for one in allowed[name] or [] if _schema(one)]
        raise Invalid(
            "invalid_parameter",
            f"{owner} cannot take {quoted(value)} for {name}.",
            remedy=f"Give {' or '.join(options) or 'another value'}.",
            field=field,
        )


def check_cost(family: str, name: str, value: Any, limits: Limits, *, field: str) -> None:
    setting = {
        "n_estimators": "max_estimators",
        "max_iter": "max_estimators" if family == "histogram_boosting" else "max_iterations",
        "hidden_layer_sizes": "max_hidden_units",
    }.get(name)
    size = sum(value) if setting and isinstance(value, list) and _is_flat(value) else value
    if setting and isinstance(size, int | float) and size > getattr(limits, setting):
        raise over_limit(f"{name} is {quoted(size)}", setting, limits, field=field)


def over_limit(cause: str, setting: str, limits: Limits, *, field: str) -> Invalid:
    return Invalid(
        "over_limit",
        f"{cause}, and the limit is {getattr(limits, setting):,}.",
        remedy=f"Ask for less, or have the operator raise FOLDWISE_{setting.upper()}.",
        field=field,
    )


def json_schema(allowed: Constraints, defaults: Mapping[str, Any]) -> dict[str, Any]:
    properties: dict[str, dict[str, Any]] = {}
    for name, constraints in allowed.items():
        options = [schema for constraint in constraints or [] if (schema := _schema(constraint))]
        properties[name] = {"anyOf": options} if len(options) > 1 else dict(options[0]) if options else {}
        default = defaults.get(name, ...)
        if (
            default is None
            or isinstance(default, str | int | tuple)
            or (isinstance(default, float) and np.isfinite(default))
        ):
            properties[name]["default"] = default
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _schema(constraint: Any) -> dict[str, Any]:
    """Empty for what JSON cannot carry, such as a callable."""
    if isinstance(constraint, Interval):
        schema: dict[str, Any] = {"type": "integer" if constraint.type is Integral else "number"}
        for bound, side, closed, opened in [
            (constraint.left, "left", "minimum", "exclusiveMinimum"),
            (constraint.right, "right", "maximum", "exclusiveMaximum"),
        ]:
            if bound is not None and np.isfinite(bound):
                schema[closed if constraint.closed in (side, "both") else opened] = np.asarray(bound).item()
        return schema
    if isinstance(constraint, Options):
        options = [one for one in constraint.options if isinstance(one, str | int) and one != "precomputed"]
        return {"enum": sorted(options)} if options else {}
    if getattr(constraint, "__name__", None) == "Real":
        return {"type": "number"}
    return _PLAIN.get(constraint, {})
