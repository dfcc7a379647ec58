"""Refuses JSON that is nested too deeply, before the code that validates it can run out of stack."""

import json
import re
from itertools import accumulate

from foldwise.infra.settings import Settings
from foldwise_client.errors import Invalid
from foldwise_client.schemas.common import UNSTORABLE

# An unclosed string runs to the end, so that no input makes the search quadratic.
JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
NOT_BRACKETS = re.compile(rb"[^][{}]+")
# The fields of an evaluation request that hold a tree of scikit-learn objects.
PIPELINE_FIELD = re.compile(r"models\.\d+\.(pipeline|tune)")

JsonPath = tuple[str | int, ...]
"""The keys and list positions that lead from the top of a document to a value."""


def check_nesting(body: bytearray, limits: Settings) -> None:
    """Refuse a body that is deeper than `max_json_depth`, or that holds a pipeline deeper than `max_pipeline_depth`."""
    if _bracket_depth(body) <= limits.max_json_depth:
        return

    # A pipeline has a limit of its own, and only parsing tells where the nesting is.
    try:
        _check_value(json.loads(body), limits, path=(), depth=0, setting="max_json_depth")
    except (ValueError, RecursionError):
        raise _too_deep(limits, "max_json_depth", field=None) from None


def _bracket_depth(body: bytearray) -> int:
    """Measure the nesting without parsing, by counting the brackets that are outside strings."""
    without_strings = JSON_STRING.sub(b"", body)
    brackets = NOT_BRACKETS.sub(b"", without_strings)
    steps = (1 if bracket in b"[{" else -1 for bracket in brackets)
    return max(accumulate(steps), default=0)


def _check_value(value: object, limits: Settings, *, path: JsonPath, depth: int, setting: str) -> None:
    """Check a value and all that it holds. `setting` names the limit that applies at this place."""
    if not isinstance(value, dict | list):
        return

    if _is_pipeline(path):
        depth = 0
        setting = "max_pipeline_depth"
    if depth == getattr(limits, setting):
        field = UNSTORABLE.sub("", _dotted(path))
        raise _too_deep(limits, setting, field=field)

    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        _check_value(child, limits, path=(*path, key), depth=depth + 1, setting=setting)


def _is_pipeline(path: JsonPath) -> bool:
    return len(path) == 3 and PIPELINE_FIELD.fullmatch(_dotted(path)) is not None


def _dotted(path: JsonPath) -> str:
    return ".".join(str(key) for key in path)


def _too_deep(limits: Settings, setting: str, *, field: str | None) -> Invalid:
    limit = getattr(limits, setting)
    return Invalid(
        "too_deep",
        f"The JSON is nested deeper than the limit of {limit} levels.",
        remedy=f"Flatten it, or have the operator raise FOLDWISE_{setting.upper()}.",
        field=field,
    )
