"""Survival: `y` is how long each row was followed, and `event` says whether that ended in the event.

A `prediction` is a risk: any number that is higher for rows whose event comes sooner. A model may also give
`survival`, the probability of lasting beyond each of the task's `predicted_times`.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.row_data import RowData
from foldwise.core.data.survival_curves import kaplan_meier
from foldwise.core.data.table import Values
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Picture, TargetKind, Task
from foldwise_client.events import survival_column
from foldwise_client.schemas.requests import EvaluationRequest, Model, spell_label

NOT_FROM_SUMS = "The Kaplan-Meier curve is made by `baseline_of`."


@dataclass(frozen=True)
class Survival(Task):
    """Predicting how soon an event comes, where some rows were lost from view before it did."""

    survival_times: tuple[float, ...] = ()
    predicted_times: tuple[float, ...] = ()

    name = "survival"
    predicts_survival = True
    stratifies_by_default = True
    has_baseline_sums = False
    default_models: ClassVar = [
        Model(name="baseline", estimator="KaplanMeier"),
        Model(name="linear", estimator="CoxPH"),
    ]

    @classmethod
    def load(cls, target: Values, positive_label: str | None) -> tuple[Self, Array]:
        return cls(), target.data

    def with_times(self, request: EvaluationRequest) -> Self:
        return type(self)(tuple(request.survival_times or ()), tuple(request.predicted_times))

    def encode(self, target: Values) -> Array:
        return target.data

    @property
    def kind(self) -> TargetKind:
        return "survival"

    def decode(self, y: Array) -> pa.Array:
        return pa.array(y)

    def actual_columns(self, row_data: RowData) -> dict[str, Array | pa.Array]:
        return {"actual": row_data.y, "event": row_data.events}

    def strata(self, row_data: RowData, folds: int) -> Ints:
        return self.default_strata(row_data)

    def default_strata(self, row_data: RowData) -> Ints:
        return row_data.events.astype(np.int64)

    @property
    def output_names(self) -> tuple[str, ...]:
        return ("survival",)

    def output_columns(self, outputs: Outputs) -> dict[str, Array | pa.Array]:
        columns: dict[str, Array | pa.Array] = {"prediction": outputs.prediction}
        for time in self.predicted_times:
            probability = self.survival_at(outputs, time)
            columns[survival_column(time)] = pa.array(probability, mask=np.isnan(probability))
        return columns

    def baseline_sums(self, y: Array, weight: Floats, split: Ints, splits: int) -> Floats:
        raise NotImplementedError(NOT_FROM_SUMS)

    def baseline_outputs(self, sums: Floats) -> Outputs:
        raise NotImplementedError(NOT_FROM_SUMS)

    def baseline_of(self, training: RowData) -> Outputs:
        """Guess the Kaplan-Meier curve, and one risk for all."""
        curve = kaplan_meier(training.y, training.events, training.weight)
        return Outputs(np.zeros(1), survival=curve.at([self.predicted_times]))

    @property
    def default_metrics(self) -> list[str]:
        if len(self.survival_times) == 1:
            return ["concordance", f"brier_at(time={spell_label(self.survival_times[0])})"]
        return ["concordance", "integrated_brier"]

    @property
    def pictures(self) -> tuple[Picture, ...]:
        return ("survival_by_risk", "calibration_at_time")
