"""The catalogue of metrics. Each entry says what it needs, which way is better, and why it can be undefined."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.data.parameters import Allowed
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.task import TargetKind
from foldwise_client.schemas.common import Reason

Output = Literal["prediction", "ranking", "probability"]
Scorer = Callable[..., Floats]

BINARY: tuple[TargetKind, ...] = ("binary",)
CLASSES: tuple[TargetKind, ...] = ("binary", "multiclass")
NUMBERS: tuple[TargetKind, ...] = ("regression",)

OVERFLOW = ("overflow", "The values are too large or too small for this metric to be computed.")
ONE_CLASS = ("one_class", "The test rows hold only one class.")
ABSENT_CLASS = ("class_absent", "A class is absent from the test rows.")
CONSTANT_TARGET = ("constant_target", "The target does not vary among the test rows, or varies too much to square.")


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    kinds: tuple[TargetKind, ...]
    compute: Scorer
    bounds: Literal["unit", "loss", "other"] = "unit"
    """Between 0 and 1, positive, or else at most 1. It shapes the interval."""
    higher_is_better: bool = True
    needs: Output = "prediction"
    per_row: Scorer | None = None
    """Set when the metric is a mean over rows."""
    undefined: tuple[str, str] = OVERFLOW
    """A code and a message, in which {rows} counts the rows outside the metric's domain."""
    domain: Scorer | None = None
    orders_rows: bool = False
    uses_positive_label: bool = False
    arguments: Mapping[str, Allowed] = field(default_factory=dict)
    """What may follow the name in parentheses. `compute` and `per_row` take these as keywords."""
    needs_one_series: bool = False

    @property
    def is_loss(self) -> bool:
        return self.bounds == "loss"

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def width(self) -> float:
        """How far apart two scores can be."""
        return 1 if self.bounds == "unit" or self.name == "brier" else 2 if self.name in ("mcc", "kappa") else math.inf

    def score(self, batch: PredictedRows) -> Floats:
        """One score per part, NaN where it is undefined."""
        with np.errstate(all="ignore"):
            scores = self.compute(batch)
        return np.where(np.isfinite(scores) & (batch.total > 0), scores, np.nan)

    def explain(self, batch: PredictedRows, scores: Floats) -> dict[int, Reason]:
        """Why each undefined part is undefined."""
        if not (parts := np.flatnonzero(np.isnan(scores))).size:
            return {}
        with np.errstate(all="ignore"):
            outside = batch.part[np.isnan(self.domain(batch))] if self.domain else batch.part[:0]
        rows = np.bincount(outside, minlength=batch.parts)
        reasons = {}
        for part in parts.tolist():
            code, message = OVERFLOW if self.domain and not rows[part] else self.undefined
            if not batch.total[part]:
                code, message = "no_weight", "No test row has any weight."
            reasons[part] = Reason(code=code, message=message.format(rows=rows[part]))
        return reasons
