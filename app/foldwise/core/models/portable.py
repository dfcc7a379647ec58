"""Writes a tree as JSON that loses nothing, from which the client builds the model to take away."""

import math
from typing import Any

from foldwise.core.models.libraries.tree import Importable, Node


def portable(value: Any) -> Any:
    match value:
        case Node():
            return {
                "call": portable(value.cls),
                "args": portable(list(value.args)),
                "params": portable(dict(value.params)),
                "gives_frames": value.gives_frames,
            }
        case Importable():
            return {"name": value.name, "module": value.module, "enabled_by": value.enabled_by}
        case list():
            return [portable(item) for item in value]
        case tuple():
            return {"tuple": portable(list(value))}
        case dict():
            # As pairs, since the keys of a JSON object can only be text.
            return {"items": [[key, portable(item)] for key, item in value.items()]}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
    return value
