"""Every class and function that a request may name.

A library is a file in this folder, listed here. An estimator may be a model's `estimator`. A part or a function may
stand in a `pipeline`, as an estimator may too.
"""

from functools import cache
from importlib.util import find_spec
from typing import Any

from foldwise.core.models.libraries import (
    baselines,
    catboost,
    imblearn,
    lightgbm,
    sklearn,
    sklearn_parts,
    survival,
    xgboost,
)
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.plugins import plugins
from foldwise.core.models.libraries.tree import Importable, Node

ESTIMATORS = [
    *sklearn.ESTIMATORS,
    *baselines.ESTIMATORS,
    *catboost.ESTIMATORS,
    *lightgbm.ESTIMATORS,
    *xgboost.ESTIMATORS,
    *survival.ESTIMATORS,
]
PARTS = [*imblearn.PARTS, *sklearn_parts.PARTS]


@cache
def estimators() -> dict[str, Estimator]:
    """List the estimators of the installed libraries, and those that the operator's packages register."""
    return _by_name(plugins().estimators) | _by_name(_installed(ESTIMATORS))


@cache
def classes() -> dict[str, Estimator]:
    """List every class that a pipeline may hold."""
    return _by_name(plugins().transformers) | _by_name(_installed(PARTS)) | estimators()


@cache
def functions() -> dict[str, Importable]:
    return {function.name: function for function in sklearn_parts.FUNCTIONS}


def entry_of(node: Node) -> Estimator | None:
    """Look up the class that a node calls. Return None for a call of something else, such as `slice`."""
    return classes().get(node.cls.name)


def params_in_effect(node: Node) -> dict[str, Any]:
    """Give all the parameters that the library acts on, defaults included, under their usual names."""
    entry = entry_of(node)
    if entry is None:
        return dict(node.params)
    return entry.defaults | entry.adapter.in_effect(node.params)


def family_of(value: object) -> str | None:
    """Give the family of the class that a node calls, or None for any other value."""
    entry = entry_of(value) if isinstance(value, Node) else None
    return entry.family if entry else None


def how_to_get(name: str) -> str | None:
    """Write the remedy for a class that this service lacks, if its operator could provide it."""
    if name in classes():
        return None
    if name in plugins().broken:
        return "Its plug-in failed to load. Ask the operator, whose log has the cause."
    for entry in [*ESTIMATORS, *PARTS]:
        if entry.name == name:
            return f"Have the operator install {entry.library} on the service."
    return None


def _installed(entries: list[Estimator]) -> list[Estimator]:
    return [entry for entry in entries if find_spec(entry.library)]


def _by_name(entries: list[Estimator]) -> dict[str, Estimator]:
    return {entry.name: entry for entry in entries}
