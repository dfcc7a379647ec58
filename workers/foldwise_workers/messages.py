"""What a slot sends to its fit process, and what comes back. They travel as JSON."""

from pydantic import BaseModel, TypeAdapter

from foldwise.core.experiment.history import History
from foldwise.core.experiment.variants import Unit
from foldwise.work.records import Broken, Extended, FitsFile, Fitted, ReusedFits, StoredEvaluation
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.results import Result


class Assignment(BaseModel):
    evaluation: StoredEvaluation
    unit: Unit
    key: str
    """Where to store what it makes. Each attempt has its own."""
    failures: dict[int, Reason]
    """Of the models that have failed so far, by position."""
    reused: dict[int, ReusedFits] = {}
    files: list[FitsFile] = []
    history: History = History()
    """The last two are for the summary."""


# Each has required fields that the others lack, by which it is recognised.
Output = Fitted | Extended | Result | Broken
OUTPUT: TypeAdapter[Output] = TypeAdapter(Output)
