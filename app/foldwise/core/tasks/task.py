"""What the rest of the code may ask of a task, such as classification or regression.

A task is one file in this folder, listed in `catalog.py`. Other code never works out which task it has. It calls the
task's methods, or it declares the tasks that it applies to, as metrics and findings do.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, Self

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Values
from foldwise_client.schemas.requests import Costs, Model

TaskName = Literal["classification", "regression"]
TargetKind = Literal["binary", "multiclass", "regression"]


class Task(ABC):
    """One kind of prediction problem, with what it knows about one table's target."""

    name: ClassVar[TaskName]
    default_models: ClassVar[list[Model]]
    """The models of a request that names none."""
    stratifies_by_default: ClassVar[bool]

    labels: tuple[str, ...] = ()
    """The class labels, in sorted order. A task without classes has none."""
    positive: int = 1
    """The position of the positive label in `labels`."""

    @classmethod
    @abstractmethod
    def load(cls, target: Values, positive_label: str | None) -> tuple[Self, Array]:
        """Read the target column. Return the task, and the `y` of each row."""

    @abstractmethod
    def encode(self, target: Values) -> Array:
        """Give the `y` of each row of another table's target column. A label that is new raises `KeyError`."""

    @property
    @abstractmethod
    def kind(self) -> TargetKind:
        """The kind of target, which decides the metrics that apply."""

    @property
    @abstractmethod
    def default_metrics(self) -> list[str]:
        """The metrics of a request that names none. The first one ranks the models."""

    @abstractmethod
    def strata(self, y: Array, folds: int) -> Ints:
        """Give each row its stratum. Stratified folds hold the same mix of strata."""

    @abstractmethod
    def cost_matrix(self, costs: Costs) -> Floats:
        """Turn the request's `costs` into a matrix of actual by predicted classes, or refuse them."""
