"""Builds the scikit-learn object that the service describes. No code travels: only names from known libraries."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

from foldwise_client.errors import Invalid

HELPERS = {
    "operator": ("methodcaller", "attrgetter", "itemgetter"),
    "functools": ("partial",),
    "builtins": ("slice",),
    "pandas": ("to_datetime", "Timestamp", "Timedelta"),
    "sklearn": ("FixedThresholdClassifier",),
    "imblearn": ("Pipeline",),
}


def built(value: Any, listed: Collection[tuple[str, str]]) -> Any:
    """`listed` holds each name in the catalogue with its library."""
    match value:
        case {"call": call, "args": args, "params": params}:
            made = built(call, listed)(*built(args, listed), **built(params, listed))
            return made.set_output(transform="pandas") if value["gives_frames"] else made
        case {"name": name, "module": module, "enabled_by": first}:
            library = module.partition(".")[0]
            if (name, library) not in listed and name not in HELPERS.get(library, ()):
                raise Invalid("unknown_estimator", f"This client does not know {name}.", remedy="Upgrade it.")
            try:
                import_module(first or module)
                return getattr(import_module(module), name)
            except ImportError:
                raise Invalid("missing_library", f"The model needs {library}.", remedy="Install it.") from None
        case {"tuple": items}:
            return tuple(built(items, listed))
        case {"items": pairs}:
            return {name: built(item, listed) for name, item in pairs}
        case {"float": spelling}:
            return float(spelling)
        case list():
            return [built(item, listed) for item in value]
    return value
