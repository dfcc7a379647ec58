"""What a slot sends to its fit process, and what comes back. They travel as JSON."""

from pydantic import BaseModel, TypeAdapter

from foldwise.core.experiment.history import History
from foldwise.core.experiment.units import FitsFile, Unit
from foldwise.infra.blobs import MissingFile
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


UnitOutcome = Fitted | NextStage | Result | Broken
# Each type has required fields that the others lack, by which it is recognised.
UNIT_OUTCOME: TypeAdapter[UnitOutcome] = TypeAdapter(UnitOutcome)


def broken_by(error: Exception) -> Broken:
    """Describe an error that broke a unit, and for which no model is to blame."""
    if isinstance(error, MemoryError):
        return Broken(reason=Reason(code="out_of_memory", message="The machine ran out of memory."))

    known_outage = outage(error)
    if known_outage:
        first_sentence = known_outage.message.split(". ")[0].rstrip(".")
        reason = Reason(code=known_outage.code, message=f"{first_sentence}.")
        return Broken(reason=reason, missing_key=error.key if isinstance(error, MissingFile) else None)
    return Broken(reason=Reason(code="internal_error", message=f"The service met a {type(error).__name__}."))
