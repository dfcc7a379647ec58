"""Classification: the target is one of two or more class labels, and `y` holds each label's position."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.row_data import RowData
from foldwise.core.data.table import Values
from foldwise.core.tasks.costs import CostMatrix
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Picture, TargetKind, Task
from foldwise_client.schemas.requests import Costs, Model

YES = {"1", "true", "t", "yes", "y", "positive", "pos", "+", "ja", "oui", "si", "sí", "sim"}
NO = {"0", "-1", "false", "f", "no", "n", "negative", "neg", "-", "nein", "nee", "non", "não"}


@dataclass(frozen=True)
class Classification(Task):
    """Predicting which class a row belongs to."""

    labels: tuple[str, ...]
    positive: int = 1
    costs: CostMatrix | None = field(default=None, compare=False)

    name = "classification"
    predicts_classes = True
    stratifies_by_default = True
    training_loss = "log"
    default_models: ClassVar = [
        Model(name="baseline", estimator="DummyClassifier"),
        Model(name="linear", estimator="LogisticRegression", params={"max_iter": 1000}),
        Model(name="tree", estimator="DecisionTreeClassifier", params={"max_depth": 4, "min_samples_leaf": 5}),
        Model(name="boosting", estimator="HistGradientBoostingClassifier"),
    ]

    @classmethod
    def load(cls, target: Values, positive_label: str | None) -> tuple[Self, Array]:
        codes, distinct_values = target.codes()
        labels = [target.spell(value) for value in distinct_values]
        return cls.from_labels(labels, positive_label), codes

    @classmethod
    def from_labels(cls, labels: Sequence[str], positive_label: str | None = None) -> Self:
        return cls(labels=tuple(labels), positive=_positive_position(labels, positive_label))

    def with_costs(self, costs: Costs, cost_values: Floats | None = None) -> Self:
        matrix = CostMatrix.of(costs, self.labels, self.positive)
        return replace(self, costs=matrix.for_values(cost_values))

    def encode(self, target: Values) -> Array:
        positions = {label: position for position, label in enumerate(self.labels)}
        codes, distinct_values = target.codes()
        y_by_code = np.array([positions[target.spell(value)] for value in distinct_values])
        return np.asarray(y_by_code[codes])

    @property
    def kind(self) -> TargetKind:
        return "binary" if len(self.labels) == 2 else "multiclass"

    def decode(self, y: Array) -> pa.Array:
        return pa.array(self.labels).take(y)

    def strata(self, row_data: RowData, folds: int) -> Ints:
        return row_data.y

    def default_strata(self, row_data: RowData) -> Ints:
        return row_data.y

    @property
    def output_names(self) -> tuple[str, ...]:
        if self.is_binary:
            return ("probability", "score")
        return ("probability",)

    def output_columns(self, outputs: Outputs) -> dict[str, Array | pa.Array]:
        nulls = pa.nulls(len(outputs.prediction), pa.float64())
        no_labels = pa.nulls(len(outputs.prediction), pa.string())
        columns = {"prediction": no_labels if outputs.only_ranks else self.decode(outputs.prediction)}

        for position, label in enumerate(self.labels):
            columns[f"probability_{label}"] = nulls if outputs.probability is None else outputs.probability[:, position]

        if self.is_binary:
            # A stored score rises toward the later label, and a downloaded one toward the positive label.
            direction = 1 if self.positive == 1 else -1
            columns["score"] = nulls if outputs.score is None else outputs.score * direction
        return columns

    def baseline_sums(self, y: Array, weight: Floats, split: Ints, splits: int) -> Floats:
        """Sum the weight of each class (columns) in each split (rows)."""
        classes = len(self.labels)
        sums = np.bincount(split * classes + y, weights=weight, minlength=splits * classes)
        return sums.reshape(splits, classes).astype(float)

    def baseline_outputs(self, sums: Floats) -> Outputs:
        """Guess the commonest class. The probabilities are the shares of the classes."""
        shares = sums / sums.sum(axis=1, keepdims=True)
        return Outputs(shares.argmax(axis=1), probability=shares)

    @property
    def default_metrics(self) -> list[str]:
        metrics = [] if self.costs is None else ["cost"]
        if self.is_binary:
            return [*metrics, "roc_auc", "accuracy", "log_loss"]
        return [*metrics, "accuracy", "balanced_accuracy", "log_loss"]

    @property
    def pictures(self) -> tuple[Picture, ...]:
        if not self.is_binary:
            return ("roc_by_class", "calibration", "confusion")
        if self.costs is None:
            return ("roc", "precision_recall", "calibration", "confusion")
        return ("roc", "precision_recall", "cost_by_threshold", "calibration", "confusion")


def yes_label(labels: Sequence[str]) -> int | None:
    """Find which of two labels means yes, if they are a known pair such as Yes and No, or 1 and 0."""
    if len(labels) != 2:
        return None
    first, second = (label.strip().casefold() for label in labels)
    if first in YES and second in NO:
        return 0
    if first in NO and second in YES:
        return 1
    return None


def _positive_position(labels: Sequence[str], positive_label: str | None) -> int:
    """Pick the caller's choice, or else the label that means yes, or else the later label, as scikit-learn does."""
    if positive_label in labels:
        return labels.index(positive_label)
    yes = yes_label(labels)
    return 1 if yes is None else yes
