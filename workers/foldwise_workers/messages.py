"""What a slot sends to its fit process, and what comes back. They travel as JSON."""

from pydantic import BaseModel, TypeAdapter

from foldwise.core.experiment.history import History
from foldwise.core.experiment.units import FitsFile, Unit
from foldwise.infra.outages import outage
from foldwise.work.records import Broken, Fitted, NextStage, ReusedFits, StoredEvaluation
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.results import Result


class Assignment(BaseModel):
    """A unit, with all that the database knows and the unit needs. Models are named by their positions."""

    evaluation: StoredEvaluation
    unit: Unit
    key: str
    """Where to store what it makes. Each attempt has its own."""
    failures: dict[int, Reason]
    """The models that have failed so far."""
    crashed: dict[int, Reason] = {}
    """The models that sit this unit out, since they brought their process down in it."""
    search_step_key: str | None = None
    """Where the unit's `SearchStep` is stored, if it has one."""
    reused: dict[int, ReusedFits] = {}
    files: list[FitsFile] = []
    """The files of the finished units, for planning and the summary."""
    history: History = History()
    """For the summary."""


# Each has required fields that the others lack, by which it is recognised.
Output = Fitted | NextStage | Result | Broken
OUTPUT: TypeAdapter[Output] = TypeAdapter(Output)


def broken_by(error: Exception) -> Broken:
    if isinstance(error, MemoryError):
        return Broken(reason=Reason(code="out_of_memory", message="The machine ran out of memory."))
    if known := outage(error):
        return Broken(reason=Reason(code=known.code, message=known.message.split(". ")[0].rstrip(".") + "."))
    return Broken(reason=Reason(code="internal_error", message=f"The service met a {type(error).__name__}."))
