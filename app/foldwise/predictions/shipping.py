"""Reads the model to take away, and the final fit, from what an evaluation has stored."""

from collections.abc import Sequence

import pyarrow as pa

from foldwise.core.experiment.final_fit import Final
from foldwise.core.experiment.fitted_model import read_fitted_model
from foldwise.core.experiment.to_ship import successful_final_fit, tree_to_ship
from foldwise.core.models.libraries.tree import Node
from foldwise.predictions.store import EvaluationStore
from foldwise.work.queries import model_named
from foldwise.work.tables import ModelRow
from foldwise_client.errors import Conflict


def stored_final(store: EvaluationStore, models: Sequence[ModelRow]) -> Final | None:
    return successful_final_fit(store.predictions, _failed(models))


def model_to_ship(
    store: EvaluationStore, models: Sequence[ModelRow], name: str | None, *, in_script: bool = False
) -> tuple[str, Node]:
    """Give the name and the tree of the named model, or else of the final fit's, or else of the best."""
    position = None
    if name is not None:
        position = model_named(models, name, field="model").position
    return tree_to_ship(store.table, store.predictions, _failed(models), position, in_script=in_script)


def open_fitted_model(store: EvaluationStore, models: Sequence[ModelRow]) -> pa.NativeFile:
    """Open the final fit's skops file, or refuse with the reason why there is none."""
    if store.experiment.is_one_test_set:
        message = "This evaluation has only predictions, and not the models that made them."
        raise Conflict("no_final_fit", message, remedy="Take the model from where it was trained.")

    final = stored_final(store, models)
    if final is None:
        remedy = "Submit it again with analyses.final_fit. Its fits are reused."
        raise Conflict("no_final_fit", f"{store.evaluation.id} has no final fit.", remedy=remedy)

    description = read_fitted_model(store.predictions, _failed(models), final)
    if isinstance(description, Conflict):
        raise description
    return store.open_fitted_model(final.position)


def _failed(models: Sequence[ModelRow]) -> list[int]:
    return [model.position for model in models if model.status == "failed"]
