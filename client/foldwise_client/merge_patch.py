"""Applies a JSON merge patch (RFC 7396), which is the form of a finding's `change`."""

from collections.abc import Mapping
from typing import Any


def patched(document: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    """Copy the document with the patch's values. Objects are merged, null removes a field, and the rest replace."""
    result = dict(document)
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, Mapping):
            present = result.get(name)
            result[name] = patched(present if isinstance(present, Mapping) else {}, value)
        else:
            result[name] = value
    return result
