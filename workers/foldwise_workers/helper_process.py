"""The process in which an API reads uploads and plans evaluations. `foldwise.infra.helpers` starts and calls it."""

import gc
import pickle
from importlib import import_module

from foldwise.infra import memory
from foldwise.infra.child_process import Parent
from foldwise.infra.logs import configure_logging, log_context
from foldwise.infra.outages import refusal_for

# After a pause this long, freed memory goes back to the system.
QUIET_SECONDS = 1
# The modules whose functions the API has a helper call.
CALLED_MODULES = (
    "foldwise.comparisons.pairs",
    "foldwise.datasets.reading",
    "foldwise.datasets.references",
    "foldwise.evaluations.resolving",
    "foldwise.predictions.external",
)


def main(parent: Parent) -> None:
    configure_logging("warning")
    memory.use_one_heap()
    # Loaded now, so that the first call does not spend its time limit on imports.
    for module in CALLED_MODULES:
        import_module(module)

    for request in parent.requests():
        parent.reply(pickle.dumps(_answer(request)))
        if not parent.asks_within(QUIET_SECONDS):
            gc.collect()
            memory.release_unused()


def _answer(request: bytes) -> object:
    """Makes the call. If it raises, the answer is the refusal that the API should raise in its place."""
    call, log_ids = pickle.loads(request)
    with log_context(**log_ids):
        try:
            return call()
        except Exception as error:
            return refusal_for(error)
