"""Regression: the target is a number, and `y` holds it."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.row_data import RowData
from foldwise.core.data.table import Values
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Picture, TargetKind, Task, TrainingLoss
from foldwise_client.schemas.requests import Model

MOST_QUANTILES = 10


@dataclass(frozen=True)
class Regression(Task):
    """Predicting an amount."""

    name = "regression"
    predicts_numbers = True
    stratifies_by_default = False
    training_loss: ClassVar[TrainingLoss] = "squared"
    default_models: ClassVar = [
        Model(name="baseline", estimator="DummyRegressor"),
        Model(name="linear", estimator="Ridge"),
        Model(name="tree", estimator="DecisionTreeRegressor", params={"max_depth": 4, "min_samples_leaf": 5}),
        Model(name="boosting", estimator="HistGradientBoostingRegressor"),
    ]

    @classmethod
    def load(cls, target: Values, positive_label: str | None) -> tuple[Self, Array]:
        return cls(), target.data

    def encode(self, target: Values) -> Array:
        return target.data

    @property
    def kind(self) -> TargetKind:
        return "regression"

    def decode(self, y: Array) -> pa.Array:
        return pa.array(y)

    def strata(self, row_data: RowData, folds: int) -> Ints:
        """Cut the target into up to ten quantiles, each with a row for every fold."""
        y = row_data.y
        rows_per_fold = len(y) // folds
        quantiles = max(min(MOST_QUANTILES, rows_per_fold), 1)
        ranks = np.argsort(np.argsort(y, kind="stable"))
        return ranks * quantiles // len(y)

    def default_strata(self, row_data: RowData) -> Ints:
        return np.zeros(len(row_data.y), dtype=np.int64)

    @property
    def output_names(self) -> tuple[str, ...]:
        return ()

    def output_columns(self, outputs: Outputs) -> dict[str, Array | pa.Array]:
        columns = {"prediction": self.decode(outputs.prediction)}
        if outputs.low is not None and outputs.high is not None:
            columns |= {"low": self.decode(outputs.low), "high": self.decode(outputs.high)}
        return columns

    def baseline_sums(self, y: Array, weight: Floats, split: Ints, splits: int) -> Floats:
        """Sum the weighted target (first column) and the weight (second column) in each split (rows)."""
        target_sums = np.bincount(split, weights=weight * y, minlength=splits)
        weight_sums = np.bincount(split, weights=weight, minlength=splits)
        return np.column_stack([target_sums, weight_sums]).astype(float)

    def baseline_outputs(self, sums: Floats) -> Outputs:
        """Guess the mean."""
        target_sums, weight_sums = sums.T
        return Outputs(target_sums / weight_sums)

    @property
    def default_metrics(self) -> list[str]:
        return ["rmse", "mae", "r2"]

    @property
    def pictures(self) -> tuple[Picture, ...]:
        return ("residuals",)
