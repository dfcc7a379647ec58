"""The model to take away from an evaluation, and the final fit's predictions."""

from collections.abc import Sequence
from typing import Any

from foldwise.core.experiment.final_fit import Final, best_position, read_final_fit, shippable
from foldwise.core.fitting.early_stopping import draws_validation_rows
from foldwise.core.models.candidates import model_at, search_points
from foldwise.core.models.libraries.tree import Node
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.shipping import shipped, with_threshold
from foldwise.predictions.store import EvaluationStore
from foldwise.work.queries import model_named
from foldwise.work.tables import ModelRow
from foldwise_client.errors import Conflict
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import as_list


def stored_final(store: EvaluationStore, models: Sequence[ModelRow]) -> Final | None:
    final = read_final_fit(store.predictions, _failed(models))
    if isinstance(final, Reason):
        raise Conflict(final.code, f"The final fit failed. {final.message}", remedy="Correct that, and submit again.")
    return final


def model_to_ship(store: EvaluationStore, models: Sequence[ModelRow], name: str | None) -> tuple[str, Node]:
    """The named model, or else the final fit's, or else the best."""
    experiment, final = store.experiment, stored_final(store, models)
    request, targets = experiment.request, experiment.targets
    if name is not None:
        position: int | None = model_named(list(models), name, field="model").position
    else:
        position = final.position if final else best_position(store.predictions, _failed(models))
    if position is None or (model := request.models[position]).name not in shippable(experiment):
        message = "Only a model that scikit-learn can fit, and that has a score, can be taken away."
        raise Conflict("not_exportable", message, remedy="Name another model.")

    if final is None or final.position != position:
        spec = experiment.candidates[model.name][0]
        if model.tune or model.threshold_metric or draws_validation_rows(spec, targets, request.cv, targets.size):
            remedy = "Submit it again with analyses.final_fit for this model. Its fits are reused."
            raise Conflict(
                "no_final_fit", f"{model.name} has settings that only a final fit can choose.", remedy=remedy
            )
        final = Final(position, 0, model.threshold if isinstance(model.threshold, float) else None, {}, None)
    spec = experiment.candidates[model.name][final.choice].with_params(**final.rounds)
    if spec.positive_is_one and not targets.positive:
        message = "At home, scale_pos_weight would weigh the label that sorts last, and here that is the negative one."
        raise Conflict("not_exportable", message, remedy="Write the target as 0 and 1, with 1 for the positive label.")
    tree = model_at(model, search_points(model, request.cv.seed)[final.choice]).pipeline
    written = None if tree is None or final.rounds or spec.ignored else read_node(tree, "pipeline")
    labels = _typed_labels(store)
    node = shipped(spec, written, store.table, text=as_list(request.text), labels=labels, seed=request.cv.seed % 2**31)
    if final.threshold is not None:
        node = with_threshold(node, final.threshold, labels[targets.labels[targets.positive]])
    return model.name, node


def _failed(models: Sequence[ModelRow]) -> list[int]:
    return [model.position for model in models if model.status == "failed"]


def _typed_labels(store: EvaluationStore) -> dict[str, Any]:
    """Each label as a data frame of the table would hold it."""
    name, labels = store.experiment.request.target, store.experiment.targets.labels
    if store.table.columns[name].type == "number":
        return {label: int(value) if (value := float(label)).is_integer() else value for label in labels}
    typed = store.table.typed_labels(name)
    return {label: typed[label] if isinstance(typed[label], int | float) else label for label in labels}
