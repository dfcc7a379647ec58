"""The loop for a model that is trained outside the service: fit on each fold's training rows, predict the rest."""

import sys
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from inspect import signature
from itertools import groupby
from typing import Any, Protocol

from foldwise_client.errors import Invalid
from foldwise_client.frames import Frames
from foldwise_client.schemas.evaluations import Evaluation
from foldwise_client.schemas.requests import as_list, spell_label


class Trainable(Protocol):
    def fit(self, features: Any, target: Any, /) -> Any: ...

    def predict(self, features: Any, /) -> Any: ...


@dataclass(frozen=True)
class External:
    """Marks a model that the client trains itself. Every fold gets a fresh deep copy."""

    model: Trainable


def fold_predictions(
    model: Trainable, evaluation: Evaluation, *, table: Any, splits: Any, frames: Frames
) -> Iterator[Any]:
    """A frame for each fold. `table` is the dataset under its own column names, and `splits` has the training rows."""
    request, labels = evaluation.request, evaluation.plan.labels
    features, target = table[request["features"]], table[request["target"]]
    named = as_list(request["group"])
    own_groups = len(named) == 1 and not (request.get("group_pattern") or request.get("group_duplicates"))
    for repeat, fold, lines, train, test in _folds(splits):
        fitted, arguments = deepcopy(model), {}
        if request["weight"]:
            weights = frames.take(table[request["weight"]], train).to_numpy()
            arguments[_last_step(fitted) + "sample_weight"] = weights
        if evaluation.plan.groups:
            groups = frames.take(table[named[0]], train) if own_groups else frames.take(splits["group"], lines)
            arguments |= dict.fromkeys(_asks_for_groups(fitted), groups.to_numpy())
        fitted.fit(frames.take(features, train), frames.take(target, train), **arguments)
        columns = _outputs(fitted, frames.take(features, test), labels, request["positive_label"])
        if any(len(column) != len(test) for column in columns.values()):
            message = f"The model did not give one prediction for each of {len(test)} test rows."
            raise Invalid("invalid_predictions", message, remedy="Return one for each row, in order.")
        yield frames.from_columns({"row": test, "repeat": [repeat] * len(test), "fold": [fold] * len(test)} | columns)


def _folds(splits: Any) -> Iterator[tuple[int, int, list[int], list[int], list[int]]]:
    """The repeat and fold, the lines of `splits` that train it, and its training and test rows."""
    lines = enumerate(zip(splits["repeat"], splits["fold"], splits["role"], splits["row"], strict=True))
    for (repeat, fold), own in groupby(lines, key=lambda line: line[1][:2]):
        rows: dict[str, dict[int, int]] = {"train": {}, "test": {}}
        for line, (*_, role, row) in own:
            rows[role][line] = row
        yield repeat, fold, list(rows["train"]), list(rows["train"].values()), list(rows["test"].values())


def _routes_metadata() -> bool:
    sklearn = sys.modules.get("sklearn")
    return bool(sklearn and sklearn.get_config().get("enable_metadata_routing"))


def _last_step(model: Any) -> str:
    """What a Pipeline wants before the name of an argument for its model."""
    steps = None if _routes_metadata() else getattr(model, "steps", None)
    return f"{steps[-1][0]}__{_last_step(steps[-1][1])}" if steps else ""


def _asks_for_groups(model: Any) -> list[str]:
    """The arguments of `fit` that take groups: its own, or those of a search whose splitter needs them."""
    if hasattr(model, "steps") and not _routes_metadata():
        return [f"{name}__{argument}" for name, step in model.steps for argument in _asks_for_groups(step)]
    if hasattr(model, "fit") and "groups" in signature(model.fit).parameters:
        return ["groups"]
    if _routes_metadata() and hasattr(model, "get_metadata_routing"):
        return list(model.get_metadata_routing().consumes("fit", ["groups"]))
    return ["groups"] if "Group" in type(getattr(model, "cv", None)).__name__ else []


def _outputs(model: Any, features: Any, labels: list[str] | None, positive: str | None) -> dict[str, list[Any]]:
    predictions = _listed(model.predict(features))
    if not labels:
        return {
            "prediction": [float(one[0] if isinstance(one, list) and len(one) == 1 else one) for one in predictions]
        }
    columns: dict[str, list[Any]] = {"prediction": [str(spell_label(one)) for one in predictions]}
    seen = [str(spell_label(one)) for one in _listed(getattr(model, "classes_", labels))]
    if hasattr(model, "predict_proba"):
        known = dict(zip(seen, zip(*_listed(model.predict_proba(features)), strict=True), strict=True))
        columns |= {f"probability_{label}": list(known.get(label, [0.0] * len(predictions))) for label in labels}
    if len(labels) == 2 and hasattr(model, "decision_function"):
        sign = 1 if seen[-1] == positive else -1
        columns["score"] = [sign * score for score in _listed(model.decision_function(features))]
    return columns


def _listed(values: Any) -> list[Any]:
    return list(values.tolist() if hasattr(values, "tolist") else values)
