"""The names of parts of work. Worker slots pass them on, so this module loads no fitting library."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Variant:
    """The request's own plan, or a changed copy that a strict test or an analysis also fits the models on."""

    study: str
    number: int = 0


MAIN = Variant("main")


@dataclass(frozen=True)
class Unit:
    """A unit of work: the fits of all models on a range of splits, or the summary."""

    kind: Literal["fit", "summary", "supplied"]
    """`supplied` holds an external model's predictions."""
    variant: Variant = MAIN
    start: int = 0
    stop: int = 0


SUMMARY = Unit("summary")
