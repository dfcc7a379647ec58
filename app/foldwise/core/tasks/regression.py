"""Regression: the target is a number, and `y` holds it."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Values
from foldwise.core.tasks.task import TargetKind, Task
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import Costs, Model

MOST_QUANTILES = 10


@dataclass(frozen=True)
class Regression(Task):
    name = "regression"
    stratifies_by_default = False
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

    @property
    def default_metrics(self) -> list[str]:
        return ["rmse", "mae", "r2"]

    def strata(self, y: Array, folds: int) -> Ints:
        """Cut the target into up to ten quantiles, each with a row for every fold."""
        quantiles = max(min(MOST_QUANTILES, len(y) // folds), 1)
        ranks = np.argsort(np.argsort(y, kind="stable"))
        return ranks * quantiles // len(y)

    def cost_matrix(self, costs: Costs) -> Floats:
        raise Invalid("not_applicable", "Costs are for classes.", remedy="Leave `costs` out.", field="costs")
