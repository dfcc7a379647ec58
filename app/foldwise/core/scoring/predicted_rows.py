"""Rows with their true values and a model's predictions: all that a metric is computed from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.row_data import RowData
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.targets import Targets
from foldwise.core.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class PredictedRows:
    """Predicted rows, laid end to end and divided into parts.

    A metric gives one score for each part, so one call scores every fold, repeat or segment.
    """

    task: Task
    row_data: RowData
    outputs: Outputs
    part: Ints
    """The part that each row is in."""
    parts: int
    """The number of parts. Some may be empty."""
    training: TrainingRows | None = None
    sorts: dict[object, tuple[Ints, Ints]] = field(default_factory=dict)
    """The sorts that metrics have done. They hold whatever the weights are, so a bootstrap shares them."""

    @classmethod
    def of(
        cls,
        targets: Targets,
        rows: Ints,
        outputs: Outputs,
        *,
        part: Ints,
        parts: int,
        training: TrainingRows | None = None,
    ) -> "PredictedRows":
        """Pair some rows of an evaluation with the predictions for them. A row that has none gets no weight."""
        row_data = targets.row_data.take(rows)
        paired = cls(task=targets.task, row_data=row_data, outputs=outputs, part=part, parts=parts, training=training)

        is_lacking = targets.task.lacking_rows(outputs)
        return paired if is_lacking is None else paired.reweighted(~is_lacking)

    @classmethod
    def in_one_part(cls, task: Task, row_data: RowData, outputs: Outputs) -> "PredictedRows":
        """Pair rows with their predictions, to be scored as a whole."""
        part = np.zeros(len(row_data.y), dtype=np.int64)
        return cls(task=task, row_data=row_data, outputs=outputs, part=part, parts=1)

    def regrouped(self, part: Ints, parts: int) -> "PredictedRows":
        """Divide the same rows into other parts."""
        return replace(self, part=part, parts=parts, sorts={})

    def take(self, chosen: Ints) -> "PredictedRows":
        """Select some of the rows. Each stays in its part."""
        return replace(
            self,
            row_data=self.row_data.take(chosen),
            outputs=self.outputs.take(chosen),
            part=self.part[chosen],
            training=None if self.training is None else self.training.take(chosen),
            sorts={},
        )

    def reweighted(self, factor: Array) -> "PredictedRows":
        """Multiply each row's weight by its factor."""
        row_data = replace(self.row_data, weight=self.weights * factor)
        return replace(self, row_data=row_data)

    # One value for each row

    @property
    def truth(self) -> Array:
        return self.row_data.y

    @property
    def prediction(self) -> Array:
        return self.outputs.prediction

    @property
    def weight(self) -> Floats | None:
        """Each row's weight, or None if the rows are unweighted."""
        return self.row_data.weight

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight, which is 1 if the rows are unweighted."""
        if self.weight is None:
            return np.ones(len(self.truth))
        return self.weight

    @cached_property
    def amount(self) -> Floats:
        """The target as a number to add up. With two classes it is 1 for the positive label, and else 0."""
        amounts = self.truth if self.task.predicts_numbers else self.is_positive
        return np.asarray(amounts, dtype=float)

    @property
    def ranking(self) -> Floats:
        """A value by which the model puts the rows with the larger `amount` higher."""
        return self.prediction if self.task.predicts_numbers else self.positive_score

    # One value for each part

    @cached_property
    def total(self) -> Floats:
        """The weight of each part."""
        return np.bincount(self.part, weights=self.weight, minlength=self.parts).astype(float)

    def sum(self, values: Array) -> Floats:
        """Give the weighted sum of the rows' values in each part."""
        if self.weight is not None:
            # A row of weight zero must not pass on its NaN.
            values = np.where(self.weight > 0, values * self.weight, 0)
        return np.bincount(self.part, weights=values, minlength=self.parts).astype(float)

    def mean(self, values: Array) -> Floats:
        """Give the weighted mean of the rows' values in each part."""
        return self.sum(values) / self.total

    def sum_in_own_part(self, values: Array) -> Floats:
        """Give each row the weighted sum of the values in its part."""
        return self.sum(values)[self.part]

    def deviations(self, values: Array) -> Floats:
        """Give each row's value less the weighted mean of its part."""
        mean_of_own_part = self.mean(values)[self.part]
        deviations: Floats = values - mean_of_own_part
        return deviations

    def largest(self, values: Floats) -> Floats:
        """Find each part's largest value, among the rows that have weight."""
        counted_values = np.where(self.weights > 0, values, -np.inf)
        largest = np.full(self.parts, -np.inf)
        np.maximum.at(largest, self.part, counted_values)
        return largest

    def smallest(self, values: Floats) -> Floats:
        """Find each part's smallest value, among the rows that have weight."""
        return -self.largest(-values)

    # For metrics of classes

    @property
    def classes(self) -> int:
        return len(self.task.labels)

    @property
    def positive(self) -> int:
        return self.task.positive

    @property
    def is_positive(self) -> Array:
        """Whether each row truly has the positive label."""
        return np.asarray(self.truth == self.positive)

    @property
    def probability(self) -> Floats:
        probability = self.outputs.probability
        assert probability is not None
        return probability

    @property
    def positive_probability(self) -> Floats:
        return self.probability[:, self.positive]

    @property
    def positive_score(self) -> Floats:
        """A value that ranks rows toward the positive label. Like scikit-learn, it prefers the decision function."""
        score = self.outputs.score
        if score is None:
            return self.positive_probability
        return score if self.positive == 1 else -score

    @cached_property
    def actual(self) -> Floats:
        """The weight of the rows that truly have each class (columns), in each part (rows)."""
        return self._weight_by_class(self.truth, self.weight)

    @cached_property
    def predicted(self) -> Floats:
        """The weight of the rows that are predicted as each class (columns), in each part (rows)."""
        return self._weight_by_class(self.prediction, self.weight)

    @cached_property
    def correct(self) -> Floats:
        """The weight of the rows that are rightly predicted as each class (columns), in each part (rows)."""
        is_correct = self.truth == self.prediction
        return self._weight_by_class(self.truth, self.weights * is_correct)

    def as_shares(self, weight_by_class: Floats) -> Floats:
        """Turn `actual`, `predicted` or `correct` into shares of each part."""
        return weight_by_class / self.total[:, None]

    def _weight_by_class(self, class_of_row: Ints, weight: Floats | None) -> Floats:
        cell = self.part * self.classes + class_of_row
        sums = np.bincount(cell, weights=weight, minlength=self.parts * self.classes)
        return sums.reshape(self.parts, self.classes).astype(float)
