"""What a slot sends to its fit process, and what comes back. They travel as JSON."""

from pydantic import BaseModel, TypeAdapter

from foldwise.core.experiment.history import History
from foldwise.core.experiment.variants import Unit
from foldwise.infra.outages import outage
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
    lost: dict[int, Reason] = {}
    """The models that this round of an analysis does without, since it brought their process down."""
    reused: dict[int, ReusedFits] = {}
    files: list[FitsFile] = []
    history: History = History()
    """The last two are for the summary."""


# Each has required fields that the others lack, by which it is recognised.
Output = Fitted | Extended | Result | Broken
OUTPUT: TypeAdapter[Output] = TypeAdapter(Output)


def broken_by(error: Exception) -> Broken:
    if isinstance(error, MemoryError):
        return Broken(reason=Reason(code="out_of_memory", message="The machine ran out of memory."))
    if known := outage(error):
        return Broken(reason=Reason(code=known.code, message=known.message.split(". ")[0].rstrip(".") + "."))
    return Broken(reason=Reason(code="internal_error", message=f"The service met a {type(error).__name__}."))
