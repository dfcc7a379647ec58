"""Which values a parameter may take, and that as JSON Schema."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from foldwise_client.errors import Invalid, quoted, suggest
from foldwise_client.schemas.limits import Limits


@dataclass(frozen=True)
class Allowed:
    """One kind of value that a parameter takes."""

    text: str
    schema: Mapping[str, Any]
    """Empty for what JSON cannot carry, such as a callable."""
    test: Callable[[Any], bool]


Parameters = Mapping[str, list[Allowed] | None]
"""None where the class does not say what a parameter takes."""

NULL = Allowed("null", {"type": "null"}, lambda value: value is None)
BOOLEAN = Allowed("true or false", {"type": "boolean"}, lambda value: isinstance(value, bool))
NUMBERS = Allowed(
    "a list of numbers", {"type": "array", "items": {"type": "number"}}, lambda value: isinstance(value, list)
)
COLUMN = Allowed("a column", {"type": "string"}, lambda value: isinstance(value, str))
COLUMNS = Allowed(
    "a list of columns",
    {"type": "array"},
    lambda value: isinstance(value, list) and all(isinstance(one, str | int) for one in value),
)
BY_LABEL = Allowed(
    "numbers by label",
    {"type": "object", "additionalProperties": {"type": "number"}},
    lambda value: isinstance(value, dict),
)


def number(low: float, high: float = math.inf, *, whole: bool = False, above: bool = False) -> Allowed:
    """From `low`, or from just `above` it, up to and including `high`."""
    text = f"{'an integer' if whole else 'a number'} {'above' if above else 'from'} {low}"
    schema = {"type": "integer" if whole else "number", "exclusiveMinimum" if above else "minimum": low}

    def test(value: Any) -> bool:
        return (
            isinstance(value, int if whole else int | float) and low <= value <= high and not (above and value == low)
        )

    return (
        Allowed(text, schema, test)
        if high == math.inf
        else Allowed(f"{text} to {high}", schema | {"maximum": high}, test)
    )


def one_of(*names: str) -> Allowed:
    return Allowed(f"one of {', '.join(map(repr, names))}", {"enum": sorted(names)}, lambda value: value in names)


def accepts(allowed: list[Allowed] | None, value: Any) -> bool:
    if allowed is None:
        return True
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    if value == "precomputed" or not (
        COLUMNS in allowed or all(isinstance(item, int | float) and abs(item) < 1e300 for item in items)
    ):
        return False
    # To Python, true is the number 1.
    if isinstance(value, bool):
        return any(one.schema == BOOLEAN.schema for one in allowed)
    return any(one.test(value) for one in allowed)


def require_parameter(owner: str, parameters: Parameters, name: str, *, field: str) -> None:
    if name not in parameters:
        remedy = "The service sets it; leave it out." if name in ("n_jobs", "verbose") else suggest(name, parameters)
        raise Invalid("unknown_parameter", f"{owner} takes no parameter {quoted(name)}.", remedy=remedy, field=field)


def check_parameter(owner: str, parameters: Parameters, name: str, value: Any, *, field: str) -> None:
    require_parameter(owner, parameters, name, field=field)
    if not accepts(parameters[name], value):
        remedy = f"Give {' or '.join(one.text for one in parameters[name] or [] if one.schema) or 'another value'}."
        raise Invalid(
            "invalid_parameter", f"{owner} cannot take {quoted(value)} for {name}.", remedy=remedy, field=field
        )


def over_limit(cause: str, setting: str, limits: Limits, *, field: str) -> Invalid:
    remedy = f"Ask for less, or have the operator raise FOLDWISE_{setting.upper()}."
    return Invalid("over_limit", f"{cause}, and the limit is {getattr(limits, setting):,}.", remedy=remedy, field=field)


def json_schema(parameters: Parameters, defaults: Mapping[str, Any]) -> dict[str, Any]:
    properties: dict[str, dict[str, Any]] = {}
    for name, allowed in parameters.items():
        options = [dict(one.schema) for one in allowed or [] if one.schema]
        properties[name] = {"anyOf": options} if len(options) > 1 else options[0] if options else {}
        default = defaults.get(name, ...)
        if isinstance(default, str | int | tuple | None) or (isinstance(default, float) and math.isfinite(default)):
            properties[name]["default"] = default
    return {"type": "object", "properties": properties, "additionalProperties": False}
