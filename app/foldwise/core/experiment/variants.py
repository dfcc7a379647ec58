"""The names of parts of work. Worker slots pass them on, so this module loads no fitting library."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Variant:
    """The request's own plan, or a changed copy that a strict test or an analysis also fits the models on."""

    study: str
    number: int = 0


MAIN = Variant("main")
SEARCH = "search"
"""The study whose units hold inner fits. They count tasks in place of splits."""


@dataclass(frozen=True)
class Unit:
    """A unit of work: the fits of all models on a range of splits, or planning, or the summary."""

    kind: Literal["fit", "plan", "summary", "supplied"]
    """`supplied` holds an external model's predictions."""
    variant: Variant = MAIN
    start: int = 0
    stop: int = 0
    step: int = 1
    """It is cut only at multiples of this, so that the folds of a repeat can share fits."""
    instructions: str | None = None
    """Where the planner's instructions for it are stored."""


PLAN, SUMMARY = Unit("plan"), Unit("summary")
