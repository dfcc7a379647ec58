"""Trains a model outside the service: it is fitted on each fold's training rows, and predicts the test rows."""

import sys
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta
from inspect import signature
from itertools import groupby
from typing import Any, Protocol

from foldwise_client.errors import Invalid
from foldwise_client.events import survival_column, was_seen
from foldwise_client.frames import FrameLibrary
from foldwise_client.schemas.evaluations import Evaluation
from foldwise_client.schemas.requests import EvaluationRequest, as_list, spell_label


class Trainable(Protocol):
    """Any object with scikit-learn's `fit` and `predict`."""

    def fit(self, features: Any, target: Any, /) -> Any: ...

    def predict(self, features: Any, /) -> Any: ...


@dataclass(frozen=True)
class External:
    """Marks a model that the client trains itself. Every fold gets a fresh deep copy."""

    model: Trainable


@dataclass
class _Split:
    repeat: int
    fold: int
    train_rows: list[int] = field(default_factory=list)
    test_rows: list[int] = field(default_factory=list)
    train_lines: list[int] = field(default_factory=list)
    """Where the training rows are in the downloaded frame of splits."""


def predict_each_fold(
    model: Trainable, evaluation: Evaluation, *, table: Any, splits: Any, frames: FrameLibrary
) -> Iterator[Any]:
    """Fit a copy of the model on each split, and yield a frame of its predictions in the form that the service takes.

    `table` is the dataset under its own column names. `splits` is the download of that name, with the training rows.
    """
    request = evaluation.request
    features = table[request["features"]]

    for split in _read_splits(splits):
        fold_model = deepcopy(model)
        train_target, weights = _target_and_weights(request, split.train_rows, table=table, frames=frames)
        fit_arguments = {}
        if weights is not None:
            fit_arguments[_last_step_prefix(fold_model) + "sample_weight"] = weights
        if evaluation.plan.groups:
            groups = _training_groups(request, split, table=table, splits=splits, frames=frames)
            for argument in _group_arguments(fold_model):
                fit_arguments[argument] = groups.to_numpy()

        train_features = frames.take(features, split.train_rows)
        fold_model.fit(train_features, train_target, **fit_arguments)

        test_features = frames.take(features, split.test_rows)
        if request["task"] == "classification":
            outputs = _predict_classes(fold_model, test_features, evaluation)
        elif request["task"] == "survival":
            outputs = _predict_numbers(fold_model, test_features)
            outputs |= _predict_survival(fold_model, test_features, request)
        else:
            outputs = _predict_numbers(fold_model, test_features)
        yield frames.from_columns(_with_positions(outputs, split))


def _target_and_weights(
    request: dict[str, Any], rows: list[int], *, table: Any, frames: FrameLibrary
) -> tuple[Any, Any]:
    """Give what a model is fitted to, as the service does. With an exposure that is the rate, weighted by it."""
    target = frames.take(table[request["target"]], rows)
    weights = None
    if request["weight"]:
        weights = frames.take(table[request["weight"]], rows).to_numpy()
    if request.get("event"):
        events = frames.take(table[request["event"]], rows)
        return _survival_target(target, events, frames), weights
    if not request.get("exposure"):
        return target, weights

    exposure = frames.take(table[request["exposure"]], rows)
    exposure_weights = exposure.to_numpy()
    if weights is not None:
        exposure_weights = weights * exposure_weights
    return target / exposure, exposure_weights


def _survival_target(durations: Any, events: Any, frames: FrameLibrary) -> Any:
    """Make the record array of the event and then the duration, which scikit-survival's models are fitted on."""
    columns: dict[str, list[Any]] = {
        "event": [bool(was_seen(value)) for value in events.to_list()],
        "duration": [_as_duration(value) for value in durations.to_list()],
    }
    frame = frames.from_columns(columns)
    return frame.to_numpy(structured=True) if frames.name == "polars" else frame.to_records(index=False)


def _as_duration(value: Any) -> float:
    # The service reads a span of time as seconds.
    return value.total_seconds() if isinstance(value, timedelta) else float(value)


def _read_splits(splits: Any) -> Iterator[_Split]:
    """Gather the lines of the download, which come split after split."""
    roles = list(splits["role"])
    rows = list(splits["row"])
    split_of_line = list(zip(splits["repeat"], splits["fold"], strict=True))

    for (repeat, fold), lines in groupby(range(len(rows)), key=split_of_line.__getitem__):
        split = _Split(repeat, fold)
        for line in lines:
            if roles[line] == "train":
                split.train_rows.append(rows[line])
                split.train_lines.append(line)
            else:
                split.test_rows.append(rows[line])
        yield split


def _training_groups(request: dict[str, Any], split: _Split, *, table: Any, splits: Any, frames: FrameLibrary) -> Any:
    """Give each training row's group: the caller's own value where one column names it, or else the service's code."""
    group_columns = as_list(request["group"])
    made_by_service = request.get("group_pattern") or request.get("group_duplicates")
    if len(group_columns) == 1 and not made_by_service:
        return frames.take(table[group_columns[0]], split.train_rows)
    return frames.take(splits["group"], split.train_lines)


def _metadata_routing_is_on() -> bool:
    # It cannot be on unless the caller has imported scikit-learn, which the client does not need.
    sklearn = sys.modules.get("sklearn")
    if sklearn is None:
        return False
    return bool(sklearn.get_config().get("enable_metadata_routing"))


def _last_step_prefix(model: Any) -> str:
    """Give what a Pipeline wants before the name of an argument for its last step, such as `ridge__`."""
    steps = getattr(model, "steps", None)
    if not steps or _metadata_routing_is_on():
        return ""
    name, last_step = steps[-1]
    return f"{name}__{_last_step_prefix(last_step)}"


def _group_arguments(model: Any) -> list[str]:
    """List the arguments of `fit` that take groups: the model's own, or those of a search whose splitter needs them."""
    routes_metadata = _metadata_routing_is_on()
    if hasattr(model, "steps") and not routes_metadata:
        arguments = []
        for name, step in model.steps:
            arguments += [f"{name}__{argument}" for argument in _group_arguments(step)]
        return arguments

    if hasattr(model, "fit") and "groups" in signature(model.fit).parameters:
        return ["groups"]
    if routes_metadata and hasattr(model, "get_metadata_routing"):
        routing = model.get_metadata_routing()
        return list(routing.consumes("fit", ["groups"]))

    splitter = getattr(model, "cv", None)
    splits_by_group = "Group" in type(splitter).__name__
    return ["groups"] if splits_by_group else []


def _predict_numbers(model: Any, features: Any) -> dict[str, list[Any]]:
    predictions = []
    for prediction in _to_list(model.predict(features)):
        # Some models give a matrix of one column.
        if isinstance(prediction, list) and len(prediction) == 1:
            prediction = prediction[0]
        predictions.append(float(prediction))
    return {"prediction": predictions}


def _predict_survival(model: Any, features: Any, request: dict[str, Any]) -> dict[str, list[Any]]:
    """Give the probability of lasting beyond each time, if the model has a method for it."""
    times = EvaluationRequest.model_validate(request).predicted_times
    while getattr(model, "steps", None):
        features = model[:-1].transform(features) if len(model) > 1 else features
        model = model[-1]

    if hasattr(model, "predict_survival"):
        rows = _to_list(model.predict_survival(features, times))
    elif hasattr(model, "predict_survival_function"):
        rows = [_to_list(curve(times)) for curve in model.predict_survival_function(features)]
    else:
        return {}
    columns = zip(*rows, strict=True)
    return {survival_column(time): list(column) for time, column in zip(times, columns, strict=True)}


def _predict_classes(model: Any, features: Any, evaluation: Evaluation) -> dict[str, list[Any]]:
    """Give the predicted labels, with the probabilities and the decision score if the model has them."""
    labels = evaluation.plan.labels or []
    predictions = _spell_labels(model.predict(features))
    model_labels = _spell_labels(getattr(model, "classes_", labels))
    outputs: dict[str, list[Any]] = {"prediction": predictions}

    if hasattr(model, "predict_proba"):
        probability_rows = _to_list(model.predict_proba(features))
        probability_columns = zip(*probability_rows, strict=True)
        probabilities = dict(zip(model_labels, probability_columns, strict=True))
        # A fold's training rows may lack a class.
        zeros = [0.0] * len(predictions)
        for label in labels:
            outputs[f"probability_{label}"] = list(probabilities.get(label, zeros))

    if len(labels) == 2 and hasattr(model, "decision_function"):
        scores = _to_list(model.decision_function(features))
        # A model's score rises toward its last class, and the service's toward the positive label.
        if model_labels[-1] != evaluation.request["positive_label"]:
            scores = [-score for score in scores]
        outputs["score"] = scores
    return outputs


def _with_positions(outputs: dict[str, list[Any]], split: _Split) -> dict[str, list[Any]]:
    """Put the `row`, `repeat` and `fold` columns before the model's outputs."""
    row_count = len(split.test_rows)
    if any(len(column) != row_count for column in outputs.values()):
        message = f"The model did not give one prediction for each of {row_count} test rows."
        raise Invalid("invalid_predictions", message, remedy="Return one for each row, in order.")
    return {"row": split.test_rows, "repeat": [split.repeat] * row_count, "fold": [split.fold] * row_count, **outputs}


def _spell_labels(labels: Any) -> list[str]:
    return [str(spell_label(label)) for label in _to_list(labels)]


def _to_list(values: Any) -> list[Any]:
    """Turn an array, a series or any other iterable into a list of Python's own values."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    return list(values)
