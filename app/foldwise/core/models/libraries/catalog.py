"""Every class and function that a request may name.

A library is a file in this folder. Its `ESTIMATORS` may be a model's `estimator`. Its `PARTS` and `FUNCTIONS` may
stand in a `pipeline`, as its estimators may.
"""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any

from foldwise.core.models import libraries
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import Name

ENTRY_POINTS = "foldwise.estimators"


@cache
def declared(kind: str) -> list[Any]:
    """The lists of this name from every library, installed or not."""
    names = sorted((module.name for module in iter_modules(libraries.__path__)), key=lambda name: name != "sklearn")
    return [one for name in names for one in getattr(import_module(f"{libraries.__name__}.{name}"), kind, [])]


@cache
def estimators() -> dict[str, Estimator]:
    """The installed ones, and those that the operator's packages register."""
    added = [entry.load() for entry in entry_points(group=ENTRY_POINTS)]
    added = [
        one if isinstance(one, Estimator) else Estimator(one.__name__, one.__module__, "plugin", scaled=True)
        for one in added
    ]
    return {one.name: one for one in [*added, *(one for one in declared("ESTIMATORS") if find_spec(one.library))]}


@cache
def classes() -> dict[str, Estimator]:
    return {one.name: one for one in declared("PARTS") if find_spec(one.library)} | estimators()


@cache
def functions() -> dict[str, Name]:
    return {one.name: one for one in declared("FUNCTIONS")}


def missing_library(name: str) -> str | None:
    """The library that would have to be installed for this class."""
    known = (one for one in (*declared("ESTIMATORS"), *declared("PARTS")) if one.name == name)
    return next((one.library for one in known if name not in classes()), None)
