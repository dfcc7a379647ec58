"""Regression with an `exposure`: `y` is the target over the exposure, such as claims in a year."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.tasks.regression import Regression
from foldwise.core.tasks.task import Picture
from foldwise_client.schemas.requests import Model

# Where most rows are zero, whole numbers that are typically larger than this are money, and not counts.
LARGEST_TYPICAL_COUNT = 10

# Rates are small numbers, so the default penalty would flatten the model, and the default tolerance stop it early.
_POISSON: dict[str, Any] = {"alpha": 1e-4, "max_iter": 1000, "tol": 1e-8}
# Amounts are far noisier than counts. With less penalty, a rare level that had no claim is priced near zero.
_TWEEDIE: dict[str, Any] = {"power": 1.5, "alpha": 0.1, "max_iter": 1000}
# Events are rare, so a leaf needs many rows to hold any.
_TREE: dict[str, Any] = {"criterion": "poisson", "max_depth": 4, "min_samples_leaf": 0.02}
_BOOSTING: dict[str, Any] = {"loss": "poisson", "max_depth": 3, "learning_rate": 0.05, "l2_regularization": 1.0}


def _line_up(linear: Model) -> list[Model]:
    return [
        Model(name="baseline", estimator="DummyRegressor"),
        linear,
        Model(name="tree", estimator="DecisionTreeRegressor", params=_TREE),
        Model(name="boosting", estimator="HistGradientBoostingRegressor", params=_BOOSTING),
    ]


@dataclass(frozen=True)
class Rates(Regression):
    """Predicting any rate. No deviance suits one that can be negative, so this has the defaults of regression."""

    @property
    def pictures(self) -> tuple[Picture, ...]:
        # A row's own rate is mostly zero or huge, so its residual shows nothing.
        return ("rates",)


@dataclass(frozen=True)
class CountRates(Rates):
    """Predicting how often something happens."""

    training_loss = "poisson"
    default_models: ClassVar = _line_up(Model(name="linear", estimator="PoissonRegressor", params=_POISSON))

    @property
    def default_metrics(self) -> list[str]:
        return ["mean_poisson_deviance", "gini"]


@dataclass(frozen=True)
class AmountRates(Rates):
    """Predicting an amount for each unit of exposure, such as a pure premium."""

    training_loss = "tweedie"
    default_models: ClassVar = _line_up(Model(name="linear", estimator="TweedieRegressor", params=_TWEEDIE))

    @property
    def default_metrics(self) -> list[str]:
        return ["mean_tweedie_deviance(power=1.5)", "gini"]


def task_of_rates(totals: Floats) -> Rates:
    """Choose the task by the target as it stands in the table."""
    if (totals < 0).any():
        return Rates()

    above_zero = totals[totals > 0]
    is_mostly_zero = 0 < len(above_zero) < len(totals) / 2
    looks_like_money = is_mostly_zero and np.median(above_zero) > LARGEST_TYPICAL_COUNT
    is_whole = np.array_equal(totals, np.round(totals))
    return CountRates() if is_whole and not looks_like_money else AmountRates()
