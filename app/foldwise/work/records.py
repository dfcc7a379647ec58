"""What the database holds about an evaluation, in the form that a fit process takes and gives back.

Worker slots pass these on without loading any fitting library.
"""

from typing import NamedTuple

from pydantic import BaseModel

from foldwise.core.data.request import ResolvedRequest
from foldwise.core.experiment.variants import Unit
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.evaluations import PlanSummary
from foldwise_client.schemas.reading import Column


class StoredEvaluation(BaseModel):
    id: str
    request: ResolvedRequest
    inferred: tuple[str, ...]
    plan_key: str
    dropped: dict[int, int] = {}
    predictions_deleted: bool = False
    columns: list[Column]
    findings: list[Finding]
    table_key: str
    content: str
    """The last four are the dataset's."""


class StoredPlan(BaseModel):
    summary: PlanSummary
    key: str
    partitions: list[str]
    inferred: tuple[str, ...]


class FitsFile(BaseModel):
    """Where the predictions and scores of one unit are stored."""

    unit: Unit
    key: str
    positions: list[int]
    """The models that it holds."""


class ReuseSource(BaseModel):
    """An earlier model whose fits are the same as this one's."""

    evaluation_id: str
    position: int
    splits: int
    """How many of the first splits hold the same rows in both plans."""
    studies: list[str]


class ReusedFits(BaseModel):
    source: ReuseSource
    files: list[FitsFile]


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
    stop: int
    """Short of the unit's, if its time ran out."""
    positions: list[int]
    failures: dict[int, Reason] = {}
    folds: list[FoldRecord] = []
    reused: int = 0
    fits_run: int
    seconds: float


class Broken(BaseModel):
    """The fit process died, or was stopped for its time or memory."""

    reason: Reason
    position: int | None = None
    """The model that was being fitted, if any was."""
    split: int = 0


class Extended(BaseModel):
    """The planner wants more fits."""

    plan: StoredPlan | None
    """None if it has not grown."""
    units: list[Unit]
    added: int
    dropped: dict[int, int]
