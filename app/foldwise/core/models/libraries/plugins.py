"""Loads the classes that an operator's packages register. A plug-in that is broken is left out, and harms no other."""

import json
import logging
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from foldwise.core.data.parameters import json_schema
from foldwise.core.models.libraries.estimator import Estimator

ENTRY_POINTS = "foldwise.estimators"

logger = logging.getLogger(__name__)


@dataclass
class Plugins:
    estimators: list[Estimator] = field(default_factory=list)
    transformers: list[Estimator] = field(default_factory=list)
    broken: set[str] = field(default_factory=set)
    """The names of those that were left out. The log says why."""


@cache
def plugins() -> Plugins:
    loaded = Plugins()
    for entry_point in entry_points(group=ENTRY_POINTS):
        try:
            entry = _entry_of(entry_point)
            kind = loaded.estimators if _is_model(entry) else loaded.transformers
        except (Exception, SystemExit):
            logger.warning("The plug-in %s is left out.", entry_point.name, exc_info=True)
            loaded.broken.add(entry_point.name)
        else:
            kind.append(entry)
    return loaded


def _entry_of(entry_point: EntryPoint) -> Estimator:
    """Load a plug-in, and ask now all that the catalogue will ask of it, so that it cannot fail later."""
    registered = entry_point.load()
    if isinstance(registered, Estimator):
        entry = registered
    else:
        entry = Estimator(registered.__name__, registered.__module__, "plugin", scaled=True)

    if not hasattr(entry.cls, "fit"):
        raise TypeError(f"{entry.name} has no `fit`.")
    json.dumps([entry.takes_weights, json_schema(entry.parameters, entry.defaults)])
    return entry


def _is_model(entry: Estimator) -> bool:
    """Tell a classifier or regressor from a transformer. Anything else raises."""
    if entry.tags.estimator_type in ("classifier", "regressor"):
        return True
    if hasattr(entry.cls, "transform"):
        return False
    raise TypeError(f"{entry.name} is not tagged as a classifier or regressor, and has no `transform`.")
