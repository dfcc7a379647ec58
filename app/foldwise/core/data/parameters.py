"""Describes the values that a parameter may take, checks a value against that, and writes it as JSON Schema."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from foldwise_client.errors import Invalid, quoted, suggest
from foldwise_client.schemas.limits import Limits

LARGEST_ITEM = 1e300
# No whitespace: LightGBM joins its parameters with spaces, so a value with one could set another parameter.
_SETTING = re.compile(r"[\w:=.,@;()\[\]+-]{1,200}", re.ASCII)


@dataclass(frozen=True)
class Allowed:
    """One kind of value that a parameter takes."""

    text: str
    """Its description in a message."""
    schema: Mapping[str, Any]
    """Its JSON Schema. That is empty for what JSON cannot carry, such as a callable."""
    test: Callable[[Any], bool]


Parameters = Mapping[str, list[Allowed] | None]
"""What each parameter of a class takes. It is None where the class does not say."""


def _is_list_of_columns(value: object) -> bool:
    if not isinstance(value, list):
        return False
    return all(isinstance(column, str | int) for column in value)


def _is_setting(value: object) -> bool:
    if isinstance(value, list):
        return all(_is_setting(item) for item in value)
    if isinstance(value, str):
        return _SETTING.fullmatch(value) is not None
    return isinstance(value, int | float)


NULL = Allowed("null", {"type": "null"}, lambda value: value is None)
BOOLEAN = Allowed("true or false", {"type": "boolean"}, lambda value: isinstance(value, bool))
NUMBERS = Allowed(
    "a list of numbers", {"type": "array", "items": {"type": "number"}}, lambda value: isinstance(value, list)
)
COLUMN = Allowed("a column", {"type": "string"}, lambda value: isinstance(value, str))
COLUMNS = Allowed("a list of columns", {"type": "array"}, _is_list_of_columns)
BY_LABEL = Allowed(
    "numbers by label",
    {"type": "object", "additionalProperties": {"type": "number"}},
    lambda value: isinstance(value, dict),
)
SETTING = Allowed(
    "a number, a name without spaces, or a list of these", {"type": ["number", "string", "array"]}, _is_setting
)
"""A value that is safe to pass on. The library says whether it is valid when it fits."""


def number(low: float, high: float = math.inf, *, whole: bool = False, above: bool = False) -> Allowed:
    """Allow the numbers from `low`, or from just `above` it, up to and including `high`."""
    noun = "an integer" if whole else "a number"
    text = f"{noun} above {low}" if above else f"{noun} from {low}"
    schema: dict[str, Any] = {"type": "integer" if whole else "number"}
    lower_bound = "exclusiveMinimum" if above else "minimum"
    schema[lower_bound] = low
    if high < math.inf:
        text += f" to {high}"
        schema["maximum"] = high

    def test(value: Any) -> bool:
        if not isinstance(value, int if whole else int | float):
            return False
        is_high_enough = value > low if above else value >= low
        return bool(is_high_enough and value <= high)

    return Allowed(text, schema, test)


def one_of(*names: str) -> Allowed:
    """Allow only these names."""
    spelled = ", ".join(repr(name) for name in names)
    return Allowed(f"one of {spelled}", {"enum": sorted(names)}, lambda value: value in names)


def as_python(value: Any) -> Any:
    """Turn `{"float": "inf"}` and the like, which JSON has no number for, into floats. Leave other values alone."""
    match value:
        case {"float": "nan" | "inf" | "-inf" as spelling}:
            return float(spelling)
    return value


def accepts(allowed: list[Allowed] | None, value: Any) -> bool:
    """Say whether the value is of one of the allowed kinds. With None for those, any value passes."""
    if allowed is None:
        return True
    value = as_python(value)
    # A precomputed kernel or distance is a matrix of rows by rows, which a table is not.
    if value == "precomputed":
        return False
    # To Python, true is the number 1.
    if isinstance(value, bool):
        return any(kind.schema == BOOLEAN.schema for kind in allowed)

    # Only these two kinds may be lists that hold text.
    for kind in (COLUMNS, SETTING):
        if kind in allowed and kind.test(value):
            return True
    if not _holds_only_numbers(value):
        return False
    return any(kind.test(value) for kind in allowed)


def _holds_only_numbers(value: object) -> bool:
    """Check the items of a list or dict. Any other value has none, and passes."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return True
    return all(map(_is_moderate_number, value))


def _is_moderate_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < LARGEST_ITEM


def require_parameter(owner: str, parameters: Parameters, name: str, *, field: str) -> None:
    """Refuse a name that is not among the parameters of the class `owner`."""
    if name not in parameters:
        message = f"{owner} takes no parameter {quoted(name)}."
        raise Invalid("unknown_parameter", message, remedy=suggest(name, parameters), field=field)


def check_parameter(owner: str, parameters: Parameters, name: str, value: Any, *, field: str) -> None:
    """Refuse an unknown name, or a value that the parameter does not take."""
    require_parameter(owner, parameters, name, field=field)
    allowed = parameters[name]
    if allowed is None or accepts(allowed, value):
        return

    descriptions = [kind.text for kind in allowed if kind.schema]
    alternatives = " or ".join(descriptions) or "another value"
    message = f"{owner} cannot take {quoted(value)} for {name}."
    raise Invalid("invalid_parameter", message, remedy=f"Give {alternatives}.", field=field)


def over_limit(cause: str, setting: str, limits: Limits, *, field: str) -> Invalid:
    """Make the refusal of something that passes the limit named `setting`."""
    message = f"{cause}, and the limit is {getattr(limits, setting):,}."
    remedy = f"Ask for less, or have the operator raise FOLDWISE_{setting.upper()}."
    return Invalid("over_limit", message, remedy=remedy, field=field)


def json_schema(parameters: Parameters, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Describe a class's parameters, with those defaults that JSON can carry."""
    properties = {}
    for name, allowed in parameters.items():
        schema = _schema_of(allowed or [])
        if name in defaults and _is_json(defaults[name]):
            schema["default"] = defaults[name]
        properties[name] = schema
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _schema_of(allowed: list[Allowed]) -> dict[str, Any]:
    options = [dict(kind.schema) for kind in allowed if kind.schema]
    if len(options) > 1:
        return {"anyOf": options}
    return options[0] if options else {}


def _is_json(value: object) -> bool:
    if isinstance(value, tuple):
        return all(_is_json(item) for item in value)
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, str | int | None)
