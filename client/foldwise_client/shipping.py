"""Builds the scikit-learn object that the service describes. No code travels: only names from known libraries."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

from foldwise_client.errors import Invalid

# What a shipped model may hold besides the catalogue's classes and functions, by library.
HELPERS = {
    "operator": ("methodcaller", "attrgetter", "itemgetter"),
    "functools": ("partial",),
    "builtins": ("slice",),
    "pandas": ("to_datetime", "Timestamp", "Timedelta"),
    "sklearn": ("FixedThresholdClassifier",),
    "imblearn": ("Pipeline",),
}

Listed = Collection[tuple[str, str]]
"""Each name in the catalogue, with its library."""


def built(value: Any, listed: Listed) -> Any:
    """Make the object, or the plain value, that a part of the service's reply stands for."""
    match value:
        case {"call": call, "args": args, "params": params}:
            constructor = built(call, listed)
            instance = constructor(*built(args, listed), **built(params, listed))
            return instance.set_output(transform="pandas") if value["gives_frames"] else instance
        case {"name": name, "module": module, "enabled_by": enabled_by}:
            return _imported(name, module, enabled_by, listed)
        case {"tuple": items}:
            return tuple(built(items, listed))
        case {"items": pairs}:
            return {key: built(item, listed) for key, item in pairs}
        case {"float": spelling}:
            return float(spelling)
        case list():
            return [built(item, listed) for item in value]
    return value


def _imported(name: str, module: str, enabled_by: str | None, listed: Listed) -> Any:
    library = module.partition(".")[0]
    if (name, library) not in listed and name not in HELPERS.get(library, ()):
        raise Invalid("unknown_estimator", f"This client does not know {name}.", remedy="Upgrade it.")
    try:
        if enabled_by:
            import_module(enabled_by)
        return getattr(import_module(module), name)
    except ImportError:
        raise Invalid("missing_library", f"The model needs {library}.", remedy="Install it.") from None
