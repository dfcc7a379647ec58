"""What the rest of the code may ask of a task, such as classification or regression.

A task is one file in this folder, listed in `catalog.py`. Other code never works out which task it has. It calls the
task's methods, or it declares the tasks or kinds of target that it applies to, as metrics and findings do.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.data.row_data import RowData
from foldwise.core.data.table import Values
from foldwise.core.tasks.costs import CostMatrix
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import Costs, EvaluationRequest, Model

TaskName = Literal["classification", "regression", "scores", "survival"]
TargetKind = Literal["binary", "multiclass", "regression", "scores", "survival"]
TrainingLoss = Literal["log", "squared", "poisson", "tweedie"]
Picture = Literal[
    "roc",
    "roc_by_class",
    "precision_recall",
    "cost_by_threshold",
    "calibration",
    "confusion",
    "residuals",
    "decision_curve",
    "lorenz",
    "lift",
    "rates",
    "survival_by_risk",
    "calibration_at_time",
    "prediction_intervals",
]


class Task(ABC):
    """One kind of prediction problem, with what it knows about one table's target."""

    name: ClassVar[TaskName]
    predicts_classes: ClassVar[bool] = False
    """Whether `y` and a prediction are positions in `labels`."""
    predicts_numbers: ClassVar[bool] = False
    """Whether `y` and a prediction are amounts, so that their difference is an error."""
    predicts_survival: ClassVar[bool] = False
    """Whether `y` is a duration that may be censored, and a prediction is a risk."""
    has_baseline_sums: ClassVar[bool] = True
    """Whether the baseline follows from `baseline_sums`. Otherwise `baseline_of` makes it for each split."""
    has_long_table: ClassVar[bool] = False
    """Whether the table has a row for each model and item, whose target is the model's score and not a true value."""
    stratifies_by_default: ClassVar[bool]
    """Whether folds are stratified when the request does not say."""
    default_models: ClassVar[list[Model]]
    """The models of a request that names none."""
    training_loss: ClassVar[TrainingLoss | None] = None
    """What the models of `auto` are fitted by. None if it has no models for this task."""

    labels: tuple[str, ...] = ()
    """The class labels, in sorted order. A task without classes has none."""
    positive: int = 1
    """The position of the positive label in `labels`."""
    costs: CostMatrix | None = None
    """What each decision costs, if the request says."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The lowest and the highest score that an item of a long table can have."""
    survival_times: tuple[float, ...] = ()
    """The times over which survival is scored."""
    predicted_times: tuple[float, ...] = ()
    """The time of each column of a model's `survival`. They are `survival_times`, and any that a metric names."""

    # The target

    @classmethod
    @abstractmethod
    def load(cls, target: Values, positive_label: str | None) -> tuple[Self, Array]:
        """Read the target column. Return the task, and the `y` of each row."""

    @abstractmethod
    def encode(self, target: Values) -> Array:
        """Give the `y` of each row of another table's target column. A label that is new raises `KeyError`."""

    @classmethod
    def from_labels(cls, labels: Sequence[str], positive_label: str | None = None) -> Self:
        """Make the task without the table, from the labels that an evaluation has stored."""
        return cls()

    def with_costs(self, costs: Costs, cost_values: Floats | None = None) -> Self:
        """Copy the task with the request's `costs`, or refuse them. `cost_values` are those of the table's rows."""
        raise Invalid("not_applicable", "Costs are for classes.", remedy="Leave `costs` out.", field="costs")

    def with_times(self, request: EvaluationRequest) -> Self:
        """Copy the task with the request's `survival_times`, if it has a use for them."""
        return self

    @property
    @abstractmethod
    def kind(self) -> TargetKind:
        """The kind of target, which decides the metrics that apply."""

    @property
    def is_binary(self) -> bool:
        """Whether there are exactly two classes, and so a positive label and a threshold."""
        return self.kind == "binary"

    @abstractmethod
    def decode(self, y: Array) -> pa.Array:
        """Turn values of `y`, or predictions, back into what the target column holds."""

    def actual_columns(self, row_data: RowData) -> dict[str, Array | pa.Array]:
        """Lay out what truly happened as the columns of a download."""
        return {"actual": self.decode(row_data.y)}

    # Splitting

    @abstractmethod
    def strata(self, row_data: RowData, folds: int) -> Ints:
        """Give each row its stratum for stratified k-fold, in which every fold holds the same mix of strata."""

    @abstractmethod
    def default_strata(self, row_data: RowData) -> Ints:
        """Give each row its stratum for a random sample, such as a holdout. All are 0 if the task has no strata."""

    # Predictions

    @property
    @abstractmethod
    def output_names(self) -> tuple[str, ...]:
        """What a model's `Outputs` may hold besides the `prediction`."""

    @abstractmethod
    def output_columns(self, outputs: Outputs) -> dict[str, Array | pa.Array]:
        """Lay out predictions as the columns of a download. What the model does not give is null."""

    def survival_at(self, outputs: Outputs, time: float) -> Floats:
        """Give each row's predicted probability of lasting beyond a time. It is NaN if the model gave none for it."""
        if outputs.survival is None or time not in self.predicted_times:
            return np.full(len(outputs.prediction), np.nan)
        return outputs.survival[:, self.predicted_times.index(time)]

    def lacking_rows(self, outputs: Outputs) -> Bools | None:
        """Mark the rows for which a model has no prediction. None means that it has one for every row."""
        return None

    @abstractmethod
    def baseline_sums(self, y: Array, weight: Floats, split: Ints, splits: int) -> Floats:
        """Sum up, for each split, what the baseline needs to know about some rows.

        The baseline is the guess that ignores the features. Sums can be subtracted, so those of a split's training
        rows are the whole table's less its test rows'.
        """

    @abstractmethod
    def baseline_outputs(self, sums: Floats) -> Outputs:
        """Make the baseline's guess for each split, from the `baseline_sums` of its training rows."""

    def baseline_of(self, training: RowData) -> Outputs:
        """Make the baseline's one guess from the training rows themselves, for a task without `baseline_sums`."""
        raise NotImplementedError

    # Results

    @property
    @abstractmethod
    def default_metrics(self) -> list[str]:
        """The metrics of a request that names none. The first one ranks the models."""

    @property
    @abstractmethod
    def pictures(self) -> tuple[Picture, ...]:
        """The pictures of predictions that a report draws, in order."""
