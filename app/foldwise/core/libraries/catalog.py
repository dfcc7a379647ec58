"""Every estimator that a request may name. A library is a file in this folder with a list of `ESTIMATORS`."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pkgutil import iter_modules

from foldwise.core import libraries
from foldwise.core.libraries.estimator import Estimator

ENTRY_POINTS = "foldwise.estimators"


@cache
def known_estimators() -> list[Estimator]:
    """With those whose library is not installed."""
    names = sorted((module.name for module in iter_modules(libraries.__path__)), key=lambda name: name != "sklearn")
    return [one for name in names for one in getattr(import_module(f"{libraries.__name__}.{name}"), "ESTIMATORS", [])]


@cache
def estimators() -> dict[str, Estimator]:
    """The installed ones, and those that the operator's packages register."""
    added = [entry.load() for entry in entry_points(group=ENTRY_POINTS)]
    added = [
        one if isinstance(one, Estimator) else Estimator(one.__name__, one.__module__, "plugin", scaled=True)
        for one in added
    ]
    return {one.name: one for one in [*added, *(one for one in known_estimators() if find_spec(one.library))]}
