"""Scores: every model's answer to every item is graded already, as in the log of an evaluation harness.

What the rest of the code calls a row is an item here. A model's `prediction` is its score on the item, or NaN if it
lacks the item. There is no true value, so `y` is all zeros.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Bools, Floats, Ints
from foldwise.core.data.row_data import RowData
from foldwise.core.data.table import Values
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.task import Picture, TargetKind, Task

NOTHING_IS_TRAINED = "Nothing is split, trained or guessed for a table of scores."


@dataclass(frozen=True)
class Scores(Task):
    """Comparing models by the scores that they already have on each item."""

    bounds: tuple[float, float] = (-math.inf, math.inf)

    name = "scores"
    has_long_table = True
    stratifies_by_default = False
    default_models: ClassVar = []

    @classmethod
    def load(cls, target: Values, positive_label: str | None) -> tuple[Self, Array]:
        """Take the scale from the scores: from 0 to 1 if they all are, and from 0 up if none is negative."""
        scores = target.data
        if scores.min() < 0:
            return cls(), np.zeros(len(scores))

        highest = 1 if scores.max() <= 1 else math.inf
        return cls(bounds=(0, highest)), np.zeros(len(scores))

    def encode(self, target: Values) -> Array:
        raise NotImplementedError(NOTHING_IS_TRAINED)

    @property
    def kind(self) -> TargetKind:
        return "scores"

    def decode(self, y: Array) -> pa.Array:
        return pa.nulls(len(y), pa.float64())

    def strata(self, row_data: RowData, folds: int) -> Ints:
        raise NotImplementedError(NOTHING_IS_TRAINED)

    def default_strata(self, row_data: RowData) -> Ints:
        raise NotImplementedError(NOTHING_IS_TRAINED)

    @property
    def output_names(self) -> tuple[str, ...]:
        return ()

    def output_columns(self, outputs: Outputs) -> dict[str, Array | pa.Array]:
        scores = outputs.prediction
        return {"score": pa.array(scores, mask=np.isnan(scores))}

    def lacking_rows(self, outputs: Outputs) -> Bools | None:
        is_lacking = np.isnan(outputs.prediction)
        return is_lacking if is_lacking.any() else None

    def baseline_sums(self, y: Array, weight: Floats, split: Ints, splits: int) -> Floats:
        raise NotImplementedError(NOTHING_IS_TRAINED)

    def baseline_outputs(self, sums: Floats) -> Outputs:
        raise NotImplementedError(NOTHING_IS_TRAINED)

    @property
    def default_metrics(self) -> list[str]:
        return ["mean_score"]

    @property
    def pictures(self) -> tuple[Picture, ...]:
        return ()
