"""What the database holds about an evaluation, in the form that a fit process takes and gives back.

Worker slots pass these on without loading any fitting library.
"""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from foldwise.core.data.request import ResolvedRequest
from foldwise.core.experiment.units import FitsFile, FittingUnit
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.evaluations import PlanSummary
from foldwise_client.schemas.reading import Column, ReadAs

# The queue cuts units to about this length. Shorter ones drown in bookkeeping. Longer ones delay other evaluations,
# and lose more when a worker dies.
SHORTEST_UNIT_SECONDS = 0.12
LONGEST_UNIT_SECONDS = 1.0

TaggedFittingUnit = Annotated[FittingUnit, Field(discriminator="kind")]


class StoredEvaluation(BaseModel):
    """All that is needed to open an evaluation's table and plan."""

    id: str
    request: ResolvedRequest
    inferred: tuple[str, ...]
    plan_key: str
    dropped: dict[int, int] = {}
    predictions_deleted: bool = False

    # These five describe the dataset.
    columns: list[Column]
    findings: list[Finding]
    read_as: ReadAs
    table_key: str
    content: str


class StoredPlan(BaseModel):
    """Where a plan is stored, and what the database keeps of it."""

    summary: PlanSummary
    key: str
    partitions: list[str]
    inferred: tuple[str, ...]


class ReuseSource(BaseModel):
    """An earlier model whose fits are the same as this one's."""

    evaluation_id: str
    position: int
    splits: int
    """How many of the first splits hold the same rows in both plans."""
    studies: list[str]
    """The kinds of variant whose fits may be copied."""


class ReusedFits(BaseModel):
    """The files of an earlier model from which a unit copies fits."""

    source: ReuseSource
    files: list[FitsFile]

    @property
    def splits(self) -> set[int]:
        """The splits that can be copied."""
        stored: set[int] = set()
        for file in self.files:
            stored.update(file.splits)
        return {split for split in stored if split < self.source.splits}


class FoldRecord(NamedTuple):
    """A row of the folds table. Leave-one-out makes thousands, so the fit process encodes the JSON columns."""

    position: int
    repeat: int
    fold: int
    status: str
    train_size: int
    test_size: int
    fit_seconds: float | None
    reused: bool
    scores: str
    reasons: str | None
    class_shares: str | None
    best_params: str | None
    name: str | None
    threshold: float | None = None


class Fitted(BaseModel):
    """The fit process has run a unit, and stored its arrays."""

    done: TaggedFittingUnit
    """The unit, or its first part if time ran out."""
    positions: list[int]
    failures: dict[int, Reason]
    folds: list[FoldRecord]
    fits_reused: int
    fits_run: int
    seconds: float
    stored_bytes: int


class Broken(BaseModel):
    """The fit process died, or was stopped for its time or memory."""

    reason: Reason
    position: int | None = None
    """The model that was being fitted, if any was."""
    split: int = 0
    is_final: bool = False
    """Whether another attempt would end the same way."""
    missing_key: str | None = None
    """The stored file that was not found, if that is the reason."""


class NextStage(BaseModel):
    """The planner's answer."""

    units: list[TaggedFittingUnit]
    """None are left once everything is fitted."""
    search_step_key: str | None = None
    """Where the first unit finds its `SearchStep`, if it has one."""
    plan: StoredPlan | None = None
    """The longer plan, if it has grown."""
    added_splits: int = 0
    dropped: dict[int, int] = {}
