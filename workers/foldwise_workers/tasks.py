"""What a slot asks of its fit process, and what comes back. They travel as JSON."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from foldwise.core.history import History
from foldwise.core.rounds import Study
from foldwise.evaluations.job import Gift, Job, Piece
from foldwise.schemas.common import Reason
from foldwise.schemas.results import Result


class FitTask(BaseModel):
    kind: Literal["fit"] = "fit"
    job: Job
    key: str
    """Where to store the outcome. Each attempt has its own."""
    study: Study
    round: int
    start: int
    stop: int
    positions: list[int]
    gifts: dict[int, Gift]


class SummaryTask(BaseModel):
    kind: Literal["summary"] = "summary"
    job: Job
    key: str
    pieces: list[Piece]
    failures: dict[int, Reason]
    history: History


class Fitted(BaseModel):
    kind: Literal["fitted"] = "fitted"
    stop: int
    """Short of the task's, if its time ran out."""
    positions: list[int]
    failures: dict[int, Reason]
    folds: list[Any]
    reused: int
    seconds: float


class Extended(BaseModel):
    """`cv.until` wants more repeats. The longer plan is stored under the task's key."""

    kind: Literal["extended"] = "extended"
    fields: dict[str, Any]
    start: int
    stop: int


class Summarised(BaseModel):
    kind: Literal["summarised"] = "summarised"
    result: Result


class Broken(BaseModel):
    kind: Literal["broken"] = "broken"
    reason: Reason
    position: int | None = None
    """The model that was being fitted, if any was."""
    split: int = 0


Task = FitTask | SummaryTask
Outcome = Fitted | Extended | Summarised | Broken
TASK: TypeAdapter[Task] = TypeAdapter(Annotated[Task, Field(discriminator="kind")])
OUTCOME: TypeAdapter[Outcome] = TypeAdapter(Annotated[Outcome, Field(discriminator="kind")])
