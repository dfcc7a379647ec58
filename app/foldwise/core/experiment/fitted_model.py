"""Makes the final fit's model into a file that needs nothing from Foldwise.

The model that `to_ship.py` describes is fitted on a data frame of the table, saved, and loaded again. The file is kept
only if the loaded model predicts as the final fit did. This is a unit of its own, so that a model too large to save
costs the evaluation nothing else.
"""

import platform
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.data.conforming import frame_like
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_fit import Final, read_final_fit
from foldwise.core.experiment.future import Future
from foldwise.core.experiment.identity import library_versions
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.to_ship import tree_to_ship
from foldwise.core.experiment.units import FittedModelUnit
from foldwise.core.fitting.model_target import ModelTarget, labels_as_uploaded
from foldwise.core.models.libraries.catalog import entry_of
from foldwise.core.models.libraries.tree import Node, build
from foldwise.core.models.shipping import FIXED_THRESHOLD, is_ensemble, weight_parameter
from foldwise.core.models.skops_file import from_skops, to_skops, types_to_trust, with_note
from foldwise.core.models.target_form import uploaded_labels
from foldwise.core.models.weighted_votes import fit_with_weights
from foldwise_client.errors import Conflict
from foldwise_client.schemas.analyses import FittedModel
from foldwise_client.schemas.common import Reason

# How far the file's predictions may be from the final fit's: absolutely, or as a share of a large number.
TOLERANCE = 1e-6
USE_THE_SCRIPT = "Download the script, and fit its final_model() yourself."


def pending_fitted_model(predictions: Predictions, failed: Collection[int]) -> FittedModelUnit | None:
    """Give the unit that saves the final fit, if that has succeeded and has yet to be saved."""
    final = read_final_fit(predictions, failed)
    if not isinstance(final, Final) or predictions.fitted_model_arrays(final.position) is not None:
        return None
    if _why_not_saved(predictions, failed) is not None:
        return None
    return FittedModelUnit(final.position)


def save_fitted_model(predictions: Predictions, failed: Collection[int], position: int) -> tuple[FittedModel, bytes]:
    """Fit the model to ship on all rows. Give a description of its file, and the file."""
    experiment = predictions.experiment
    table = predictions.store.table
    name, tree = tree_to_ship(table, predictions, failed)
    features = _features(experiment, position)

    frame = table.frame(features).take(experiment.targets.rows)
    content = to_skops(_fit(tree, frame, experiment))
    trusted = types_to_trust(content)

    expected = predictions.final_fit_arrays(position)
    assert expected is not None
    test_table = predictions.store.test_table
    if test_table is None and experiment.forecasts:
        test_table = Future(table, experiment)
    if test_table is None:
        # The first rows stood in for a test table.
        predicted_frame = frame.head(len(expected["prediction"]))
    else:
        predicted_frame = frame_like(test_table, table, features)
    _require_same_predictions(from_skops(content, trusted), predicted_frame, expected, experiment)

    description = FittedModel(
        model=name, features=features, trusted=trusted, versions=_versions(experiment, position), size=len(content)
    )
    content = with_note(content, description.model_dump_json(indent=2, exclude={"size"}))
    description.size = len(content)
    return description, content


def read_fitted_model(predictions: Predictions, failed: Collection[int], final: Final) -> FittedModel | Conflict:
    """Read the description of the final fit's file, or else give the refusal that says why there is none."""
    arrays = predictions.fitted_model_arrays(final.position)
    if arrays is None:
        # An earlier release saved no models.
        remedy = "Submit it again. Its fits are reused."
        not_kept = Conflict("no_fitted_model", "This evaluation kept no fitted model.", remedy=remedy)
        return _why_not_saved(predictions, failed) or not_kept
    if "error" in arrays:
        name = predictions.experiment.request.models[final.position].name
        return Conflict("not_exportable", f"{name} could not be saved. {arrays['error']}", remedy=USE_THE_SCRIPT)
    return FittedModel.model_validate_json(str(arrays["description"]))


def as_reason(refusal: Conflict) -> Reason:
    return Reason(code=refusal.code, message=f"{refusal.message} {refusal.remedy}")


def _why_not_saved(predictions: Predictions, failed: Collection[int]) -> Conflict | None:
    """Give the refusal for a final fit that is not to be saved, or that no library class can express."""
    options = predictions.experiment.request.analyses.final_fit
    if options is not None and not options.save:
        remedy = "Submit it again without analyses.final_fit.save. Its fits are reused."
        return Conflict("no_fitted_model", "The request says not to save the final fit.", remedy=remedy)

    try:
        name, tree = tree_to_ship(predictions.store.table, predictions, failed)
    except Conflict as refusal:
        return refusal

    takes_weights = is_ensemble(tree) or weight_parameter(tree) is not None
    if predictions.experiment.targets.weight is not None and not takes_weights:
        message = f"{name} was evaluated with weights, which no library class can pass on to it with these labels."
        remedy = "Write the target as 0, 1 and so on, and evaluate it again."
        return Conflict("not_exportable", message, remedy=remedy)
    return None


def _features(experiment: Experiment, position: int) -> list[str]:
    """List the columns that a model uses, or that any member of an ensemble does."""
    model = experiment.request.models[position]
    members = list(experiment.members_of(model).values()) or [model]

    used: set[str] = set()
    for member in members:
        used.update(experiment.request.features_of(member))
    return [name for name in experiment.features if name in used]


def _fit(tree: Node, frame: Any, experiment: Experiment) -> Any:
    """Build the model, and fit it on the caller's own labels, with any weights."""
    targets = experiment.targets
    model = build(_on_one_thread(tree), None)
    y = ModelTarget.as_uploaded(targets, np.arange(targets.size))
    if targets.weight is None:
        return model.fit(frame, y)
    if is_ensemble(tree):
        return fit_with_weights(model, frame, y, targets.weight)

    # FixedThresholdClassifier passes no weights on, but it predicts with an estimator that is fitted already.
    taker = model.estimator if tree.cls == FIXED_THRESHOLD else model
    taker.fit(frame, y, **{str(weight_parameter(tree)): targets.weight})
    return model


def _on_one_thread(value: Any) -> Any:
    """Copy a tree so that no step takes every core. On a busy machine, its threads would spin as they wait."""
    match value:
        case Node():
            node = replace(value, params=_on_one_thread(dict(value.params)), args=_on_one_thread(value.args))
            entry = entry_of(node)
            return node.with_params(n_jobs=1) if entry and entry.adapter.takes_every_core else node
        case list() | tuple():
            return type(value)(_on_one_thread(item) for item in value)
        case dict():
            return {name: _on_one_thread(item) for name, item in value.items()}
    return value


def _require_same_predictions(model: Any, frame: Any, expected: dict[str, Array], experiment: Experiment) -> None:
    targets = experiment.targets
    prediction = np.ravel(model.predict(frame))
    if not targets.task.predicts_classes:
        _require_close(prediction, expected["prediction"])
        return

    if "probability" in expected:
        labels = uploaded_labels(targets)
        classes = [labels.index(label) for label in model.classes_]
        _require_close(model.predict_proba(frame), expected["probability"][:, classes])

    # CatBoost gives some labels back as text.
    expected_labels = labels_as_uploaded(targets, expected["prediction"])
    is_same = (prediction == expected_labels) | (prediction.astype(str) == expected_labels.astype(str))
    if not is_same.all():
        raise ValueError(f"As plain scikit-learn, it labels {(~is_same).sum()} rows otherwise than the final fit did.")


def _require_close(predicted: Array, expected: Array) -> None:
    if not np.allclose(predicted, expected, rtol=TOLERANCE, atol=TOLERANCE):
        distance = np.abs(predicted - expected).max()
        raise ValueError(f"As plain scikit-learn, its predictions are up to {distance:.2g} from the final fit's.")


def _versions(experiment: Experiment, position: int) -> dict[str, str]:
    """Give the version of Python, and of each library that the file needs."""
    libraries = library_versions(experiment, experiment.request.models[position])
    return {"python": platform.python_version(), **libraries, "pandas": version("pandas"), "skops": version("skops")}
