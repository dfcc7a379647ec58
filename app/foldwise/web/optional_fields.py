"""Keeps the fields of a request optional in generated clients.

openapi-typescript takes a field with a `default` to be always there. That is true of a reply, but it would make a
caller spell out every option of a request.
"""

import json
from collections.abc import Iterator
from typing import Any


def move_defaults_to_descriptions(document: dict[str, Any]) -> None:
    """Give each default of a request's body in words, in place of the keyword."""
    schemas = document["components"]["schemas"]
    for name in _schemas_of_requests(document):
        for field in schemas[name].get("properties", {}).values():
            default = field.pop("default", None)
            if default is not None:
                description = field.get("description", "")
                field["description"] = f"{description} Default: `{json.dumps(default)}`.".lstrip()


def _schemas_of_requests(document: dict[str, Any]) -> set[str]:
    """Name the schemas that the body of some route holds, at any depth."""
    waiting: list[str] = []
    for operations in document["paths"].values():
        for operation in operations.values():
            waiting.extend(_references_in(operation.get("requestBody")))

    names = set()
    while waiting:
        name = waiting.pop()
        if name not in names:
            names.add(name)
            waiting.extend(_references_in(document["components"]["schemas"][name]))
    return names


def _references_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if "$ref" in value:
            yield value["$ref"].rpartition("/")[2]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references_in(item)
