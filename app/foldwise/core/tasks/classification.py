"""Classification: the target is one of two or more class labels, and `y` holds each label's position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Values
from foldwise.core.tasks.costs import cost_matrix
from foldwise.core.tasks.task import TargetKind, Task
from foldwise_client.schemas.requests import Costs, Model

YES = {"1", "true", "t", "yes", "y", "positive", "pos", "+", "ja", "oui", "si", "sí", "sim"}
NO = {"0", "-1", "false", "f", "no", "n", "negative", "neg", "-", "nein", "nee", "non", "não"}


@dataclass(frozen=True)
class Classification(Task):
    labels: tuple[str, ...]
    positive: int = 1

    name = "classification"
    stratifies_by_default = True
    default_models: ClassVar = [
        Model(name="baseline", estimator="DummyClassifier"),
        Model(name="linear", estimator="LogisticRegression", params={"max_iter": 1000}),
        Model(name="tree", estimator="DecisionTreeClassifier", params={"max_depth": 4, "min_samples_leaf": 5}),
        Model(name="boosting", estimator="HistGradientBoostingClassifier"),
    ]

    @classmethod
    def load(cls, target: Values, positive_label: str | None) -> tuple[Self, Array]:
        codes, distinct_values = target.codes()
        labels = tuple(target.spell(value) for value in distinct_values)
        return cls(labels, _positive_position(labels, positive_label)), codes

    def encode(self, target: Values) -> Array:
        positions = {label: position for position, label in enumerate(self.labels)}
        codes, distinct_values = target.codes()
        y_by_code = np.array([positions[target.spell(value)] for value in distinct_values])
        return np.asarray(y_by_code[codes])

    @property
    def kind(self) -> TargetKind:
        return "binary" if len(self.labels) == 2 else "multiclass"

    @property
    def default_metrics(self) -> list[str]:
        if self.kind == "binary":
            return ["roc_auc", "accuracy", "log_loss"]
        return ["accuracy", "balanced_accuracy", "log_loss"]

    def strata(self, y: Array, folds: int) -> Ints:
        return y

    def cost_matrix(self, costs: Costs) -> Floats:
        return cost_matrix(costs, self.labels, self.positive)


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


def _positive_position(labels: tuple[str, ...], positive_label: str | None) -> int:
    """The caller's choice, or else the label that means yes, or else the later label, as in scikit-learn."""
    if positive_label in labels:
        return labels.index(positive_label)
    yes = yes_label(labels)
    return 1 if yes is None else yes
