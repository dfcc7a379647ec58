"""The loop for a model that is trained outside the service: fit on each fold's training rows, predict the rest."""

import csv
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

from foldwise.client.frames import Frames
from foldwise.errors import Invalid
from foldwise.schemas.evaluations import Evaluation
from foldwise.schemas.requests import spell_label


class Learner(Protocol):
    def fit(self, features: Any, target: Any, /) -> Any: ...

    def predict(self, features: Any, /) -> Any: ...


@dataclass(frozen=True)
class External:
    """Marks a model that the client trains itself. Every fold gets a fresh deep copy."""

    model: Learner


def write_predictions(
    destination: Path,
    model: Learner,
    evaluation: Evaluation,
    *,
    table: Any,
    splits: Any,
    frames: Frames,
    on_fold: Callable[[], None],
) -> None:
    """`table` is the dataset under its own column names, and `splits` includes the training rows."""
    request, labels = evaluation.request, evaluation.plan.labels
    features, values = table[request["features"]], table[request["target"]].to_list()
    if labels:
        values = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]

    with destination.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for number, (repeat, fold, train, test) in enumerate(_folds(splits)):
            fitted, weights = deepcopy(model), {}
            if request["weight"]:
                weights["sample_weight"] = frames.take(table[request["weight"]], train).to_numpy()
            fitted.fit(frames.take(features, train), frames.series([values[row] for row in train]), **weights)
            columns = _outputs(fitted, frames.take(features, test), labels, request["positive_label"])
            if any(len(column) != len(test) for column in columns.values()):
                message = f"The model did not give one prediction for each of {len(test)} test rows."
                raise Invalid("invalid_predictions", message, remedy="Return one for each row, in order.")
            if number == 0:
                writer.writerow(["row", "repeat", "fold", *columns])
            writer.writerows((row, repeat, fold, *rest) for row, *rest in zip(test, *columns.values(), strict=True))
            on_fold()


def _folds(splits: Any) -> Iterator[tuple[int, int, list[int], list[int]]]:
    lines = zip(splits["repeat"], splits["fold"], splits["role"], splits["row"], strict=True)
    for (repeat, fold), own in groupby(lines, key=lambda line: line[:2]):
        rows: dict[str, list[int]] = {"train": [], "test": []}
        for *_, role, row in own:
            rows[role].append(row)
        yield repeat, fold, rows["train"], rows["test"]


def _outputs(model: Any, features: Any, labels: list[str] | None, positive: str | None) -> dict[str, list[Any]]:
    predictions = _listed(model.predict(features))
    if not labels:
        return {"prediction": predictions}
    columns: dict[str, list[Any]] = {"prediction": [spell_label(one) for one in predictions]}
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
