"""Chooses the model to take away from a finished evaluation, and writes it as plain scikit-learn."""

from collections.abc import Collection

from foldwise.core.data.request import ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_fit import Final, FinalMember, best_position, read_final_fit, shippable
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.fitting.early_stopping import draws_validation_rows
from foldwise.core.models.candidates import model_at, search_points
from foldwise.core.models.libraries.tree import Node
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.shipping import shipped, shipped_member, vote_of, weighs_other_class_at_home, with_threshold
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.training import seed_of
from foldwise_client.errors import Conflict
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import as_list


def successful_final_fit(predictions: Predictions, failed: Collection[int]) -> Final | None:
    """Read the final fit, or give None if none was asked for. One that failed is a refusal."""
    final = read_final_fit(predictions, failed)
    if isinstance(final, Reason):
        raise Conflict(final.code, f"The final fit failed. {final.message}", remedy="Correct that, and submit again.")
    return final


def tree_to_ship(
    table: Table,
    predictions: Predictions,
    failed: Collection[int],
    position: int | None = None,
    *,
    in_script: bool = False,
) -> tuple[str, Node]:
    """Give a model's name, and the tree of scikit-learn calls that builds it.

    Without a `position`, the model is the final fit's, or else the best one.

    The script adds what no library class can do, so the tree that goes `in_script` may be only part of the model.
    """
    experiment = predictions.experiment
    if experiment.is_one_test_set:
        message = "This evaluation has only predictions, and not the models that made them."
        raise Conflict("not_exportable", message, remedy="Take the model from where it was trained.")

    final = successful_final_fit(predictions, failed)
    if position is None:
        position = final.position if final else best_position(predictions, failed)
    if position is None or experiment.request.models[position].name not in shippable(experiment):
        message = "Only a model that scikit-learn can fit, and that has a score, can be taken away."
        raise Conflict("not_exportable", message, remedy="Name another model.")

    model = experiment.request.models[position]
    if experiment.reads_past_targets(model.name):
        message = f"{model.name} forecasts from the target's past, which no scikit-learn class does."
        raise Conflict("not_exportable", message, remedy="Download the script, whose final_model() does.")
    if model.prediction_interval and not in_script:
        message = f"{model.name} has a prediction interval, which no scikit-learn class gives."
        remedy = "Download the script. After a final fit, it has final_model() and prediction_interval()."
        raise Conflict("not_exportable", message, remedy=remedy)
    if model.decides_by_cost and not in_script:
        message = f"{model.name} predicts each row's label of least expected cost, which no scikit-learn class does."
        raise Conflict("not_exportable", message, remedy="Download the script, whose final_model() does.")
    if experiment.targets.task.predicts_survival and not in_script:
        estimator = experiment.candidates[model.name][0].estimator
        message = f"{estimator.name} is the service's own class, which no library has."
        raise Conflict("not_exportable", message, remedy="Download the script, which holds it and its final_model().")
    if final is None or final.position != position:
        final = stand_in_final_fit(experiment, model, position)

    tree = _tree_of_ensemble(table, experiment, final) if final.members else _tree_of(table, experiment, model, final)
    if final.threshold is not None:
        tree = with_threshold(tree, final.threshold, experiment.targets)
    return model.name, tree


def stand_in_final_fit(experiment: Experiment, model: ResolvedModel, position: int) -> Final:
    """Stand in for the final fit of a model that has nothing to choose."""
    if model.ensemble:
        remedy = "Submit it again with analyses.final_fit for this model. Its fits are reused."
        raise Conflict("no_final_fit", f"Only a final fit can choose the weights of {model.name}.", remedy=remedy)

    spec = experiment.candidates[model.name][0]
    stops_early = draws_validation_rows(spec, experiment.targets, experiment.request.cv, experiment.targets.size)
    if model.tune or model.threshold_metric or model.prediction_interval or stops_early:
        remedy = "Submit it again with analyses.final_fit for this model. Its fits are reused."
        raise Conflict("no_final_fit", f"{model.name} has settings that only a final fit can choose.", remedy=remedy)

    threshold = model.threshold if isinstance(model.threshold, float) else None
    return Final(position=position, choice=0, threshold=threshold, rounds={}, outputs=None)


def _tree_of(table: Table, experiment: Experiment, model: ResolvedModel, final: Final) -> Node:
    request = experiment.request
    targets = experiment.targets
    spec = _chosen_spec(experiment, final)

    # The caller's own tree is given back, unless the service has changed its last step.
    chosen = model_at(model, search_points(model, request.cv.seed)[final.choice])
    written = None
    if chosen.pipeline is not None and not final.rounds and not spec.ignored:
        written = read_node(chosen.pipeline, "pipeline")

    return shipped(spec, written, table, targets, text=as_list(request.text), seed=seed_of(request.cv.seed, 0))


def _tree_of_ensemble(table: Table, experiment: Experiment, final: Final) -> Node:
    request = experiment.request
    targets = experiment.targets
    seed = seed_of(request.cv.seed, 0)

    trees = {}
    for member in final.members:
        name = request.models[member.position].name
        spec = _chosen_spec(experiment, member)
        trees[name] = shipped_member(spec, table, targets, text=as_list(request.text), seed=seed)
    return vote_of(trees, [member.weight for member in final.members], targets)


def _chosen_spec(experiment: Experiment, final: Final | FinalMember) -> ModelSpec:
    """Give the spec that the final fit chose, unless it would do something else at home."""
    name = experiment.request.models[final.position].name
    spec = experiment.candidates[name][final.choice].with_params(**final.rounds)
    if weighs_other_class_at_home(spec, experiment.targets):
        message = "Outside Foldwise, scale_pos_weight would weigh the label that sorts last, which is the negative one."
        raise Conflict("not_exportable", message, remedy="Write the target as 0 and 1, with 1 for the positive label.")
    return spec
