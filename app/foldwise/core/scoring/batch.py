"""Predictions laid end to end and cut into parts, so that one call scores every fold, repeat or segment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.tasks.targets import Targets


@dataclass(frozen=True)
class Outputs:
    """A model's predictions for some rows."""

    prediction: Array
    """Numbers, or class codes."""
    probability: Floats | None = None
    """Rows by all classes of the target."""
    score: Floats | None = None
    """Two classes only: the decision function, which rises toward the later label."""

    def take(self, chosen: Ints | slice) -> "Outputs":
        return Outputs(**{name: array[chosen] for name, array in self.arrays().items()})

    def arrays(self) -> dict[str, Array]:
        return {name: array for name, array in vars(self).items() if array is not None}

    @staticmethod
    def join(parts: Sequence["Outputs"]) -> "Outputs":
        """Keeps the kinds of output that every part has."""
        arrays = [part.arrays() for part in parts]
        shared = [name for name in arrays[0] if all(name in part for part in arrays)]
        return Outputs(**{name: np.concatenate([part[name] for part in arrays]) for name in shared})


@dataclass(frozen=True)
class TrainingRows:
    """What each predicted row's model was trained on, for a metric that is scaled by it."""

    targets: Targets
    split: Ints
    rows_of: Callable[[int], Ints]
    _errors: dict[int, Floats] = field(default_factory=dict)

    def naive_error(self, season: int) -> Floats:
        """For each predicted row: the mean error, on its training rows, of repeating the value a season earlier."""
        if season not in self._errors:
            splits, place = np.unique(self.split, return_inverse=True)
            self._errors[season] = np.array([self._naive(self.rows_of(int(one)), season) for one in splits])[place]
        return self._errors[season]

    def _naive(self, rows: Ints, season: int) -> float:
        series = np.full(self.targets.size + season, np.nan)
        series[rows if self.targets.time is None else self.targets.time[rows]] = self.targets.y[rows]
        errors = np.abs(series[season:] - series[:-season])
        return float(errors[known].mean()) if (known := ~np.isnan(errors)).any() else np.nan


@dataclass(frozen=True)
class Batch:
    truth: Array
    outputs: Outputs
    part: Ints
    parts: int
    weight: Floats | None = None
    classes: int = 0
    positive: int = 1
    training: TrainingRows | None = None
    costs: Floats | None = None
    orders: dict[object, tuple[Ints, Ints]] = field(default_factory=dict)
    """Sorts that metrics have done. They hold whatever the weights, so a bootstrap shares them."""

    @classmethod
    def of(
        cls,
        targets: Targets,
        rows: Ints,
        outputs: Outputs,
        part: Ints,
        parts: int,
        training: TrainingRows | None = None,
    ) -> "Batch":
        weight = None if targets.weight is None else targets.weight[rows]
        return cls(
            targets.y[rows], outputs, part, parts, weight, targets.classes, targets.positive, training, targets.costs
        )

    def regrouped(self, part: Ints, parts: int) -> "Batch":
        return replace(self, part=part, parts=parts, orders={})

    def take(self, chosen: Ints) -> "Batch":
        weight = None if self.weight is None else self.weight[chosen]
        training = self.training and replace(self.training, split=self.training.split[chosen], _errors={})
        rows = self.truth[chosen], self.outputs.take(chosen), self.part[chosen]
        return Batch(*rows, self.parts, weight, self.classes, self.positive, training, self.costs)

    def reweighted(self, factor: Array) -> "Batch":
        return replace(self, weight=self.weights * factor)

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self.truth)) if self.weight is None else self.weight

    @cached_property
    def total(self) -> Floats:
        return np.bincount(self.part, self.weight, self.parts).astype(float)

    def sum(self, values: Array) -> Floats:
        if self.weight is not None:
            # A row of weight zero must not pass on its NaN.
            values = np.where(self.weight > 0, values * self.weight, 0)
        return np.bincount(self.part, values, self.parts).astype(float)

    def mean(self, values: Array) -> Floats:
        return self.sum(values) / self.total

    @cached_property
    def actual(self) -> Floats:
        """The weight of each class's true rows (columns) in each part (rows)."""
        return self._by_class(self.truth, self.weight)

    @cached_property
    def predicted(self) -> Floats:
        return self._by_class(self.outputs.prediction, self.weight)

    @cached_property
    def correct(self) -> Floats:
        return self._by_class(self.truth, self.weights * (self.truth == self.outputs.prediction))

    @property
    def probability(self) -> Floats:
        assert self.outputs.probability is not None
        return self.outputs.probability

    @property
    def positive_score(self) -> Floats:
        """What ranks rows toward the positive label. Like scikit-learn, it prefers the decision function."""
        if self.outputs.score is None:
            return self.probability[:, self.positive]
        return self.outputs.score if self.positive else -self.outputs.score

    def _by_class(self, codes: Ints, weight: Floats | None) -> Floats:
        counts = np.bincount(self.part * self.classes + codes, weight, self.parts * self.classes)
        return counts.reshape(self.parts, self.classes).astype(float)
