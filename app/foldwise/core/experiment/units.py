"""The units of work into which an evaluation is cut. Each kind of unit is a type.

Worker slots pass units on, so this module loads no fitting library. A unit's `kind` tells its type in JSON.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from foldwise.core.experiment.variants import MAIN, Variant


@dataclass(frozen=True)
class FitUnit:
    """Fit and score every model on the splits from `start` up to `stop`, in one variant of the plan."""

    start: int
    stop: int
    variant: Variant = MAIN
    step: int = 1
    """The queue cuts the unit only at multiples of this, so that the folds of a repeat can share fits."""
    kind: Literal["fit"] = "fit"

    @property
    def splits(self) -> range:
        return range(self.start, self.stop)


@dataclass(frozen=True)
class SearchUnit:
    """Make inner fits for the searches that are spread over workers: some of the jobs of the stage's `SearchStep`."""

    start_job: int
    stop_job: int
    kind: Literal["search"] = "search"


@dataclass(frozen=True)
class FinalFitUnit:
    """Fit the model at this position on all rows."""

    position: int
    kind: Literal["final_fit"] = "final_fit"


@dataclass(frozen=True)
class FittedModelUnit:
    """Save the final fit of the model at this position as a file."""

    position: int
    kind: Literal["fitted_model"] = "fitted_model"


@dataclass(frozen=True)
class SuppliedUnit:
    """Stands for predictions that a caller uploaded, or that the table holds. It is done from the start."""

    split_count: int
    kind: Literal["supplied"] = "supplied"

    @property
    def splits(self) -> range:
        return range(self.split_count)


@dataclass(frozen=True)
class PlanUnit:
    """Ask the planner for the next stage."""

    kind: Literal["plan"] = "plan"


@dataclass(frozen=True)
class SummaryUnit:
    """Turn the stored predictions into the result."""

    kind: Literal["summary"] = "summary"


FittingUnit = FitUnit | SearchUnit | FinalFitUnit | FittedModelUnit
"""A unit that fits models. A stage consists of these."""

Unit = Annotated[FittingUnit | SuppliedUnit | PlanUnit | SummaryUnit, Field(discriminator="kind")]


@dataclass(frozen=True)
class FitsFile:
    """Says where the arrays of one finished unit are stored."""

    unit: Unit
    key: str
    positions: list[int]
    """The models that the file holds, by their positions in the request."""

    @property
    def variant(self) -> Variant | None:
        """The variant whose splits the file holds. Inner fits and the final fit belong to none."""
        if isinstance(self.unit, FitUnit):
            return self.unit.variant
        if isinstance(self.unit, SuppliedUnit):
            return MAIN
        return None

    @property
    def splits(self) -> range:
        """The splits of its variant that the file holds."""
        if isinstance(self.unit, FitUnit | SuppliedUnit):
            return self.unit.splits
        return range(0)
