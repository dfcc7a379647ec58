"""Says in a few words what a finding's change does to a request, for the button that applies it."""

import json
from collections.abc import Mapping
from typing import Any

from foldwise_client.errors import in_words

LONGEST_VALUE = 120


def change_in_words(change: Mapping[str, Any], request: Mapping[str, Any]) -> str:
    """List the values that the change sets and the request lacks, as in `group: patient; cv.folds: 3`."""
    new_models = change.get("models") or []
    other_fields = {name: value for name, value in change.items() if name != "models"}
    clauses = [values_in_words(_new_values(other_fields, request))]

    old_models = {model["name"]: model for model in request["models"]}
    names_by_change: dict[str, list[str]] = {}
    for model in new_models:
        words = values_in_words(_new_values(model, old_models.get(model["name"], {})))
        if words:
            names_by_change.setdefault(words, []).append(model["name"])

    clauses += [f"{words} for {in_words(names)}" for words, names in names_by_change.items()]
    return "; ".join(clause for clause in clauses if clause)


def values_in_words(values: Mapping[str, Any]) -> str:
    return "; ".join(f"{path}: {_spelled(value)}" for path, value in values.items())


def _new_values(new: Mapping[str, Any], old: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Find what differs, by dotted path. A null is passed over: it mostly has the service infer something afresh."""
    values: dict[str, Any] = {}
    for name, value in new.items():
        old_value = old.get(name)
        if isinstance(value, Mapping) and isinstance(old_value, Mapping):
            values |= _new_values(value, old_value, f"{prefix}{name}.")
        elif value is not None and value != old_value:
            values[prefix + name] = value
    return values


def _spelled(value: Any) -> str:
    if value is None:
        text = "default"
    elif value == {}:
        text = "on"
    elif isinstance(value, str):
        text = value
    elif isinstance(value, list) and all(isinstance(item, str) for item in value):
        text = ", ".join(value)
    else:
        text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"
