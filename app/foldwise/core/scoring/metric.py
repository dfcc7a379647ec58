"""What a metric says about itself. `catalog.py` lists the metrics, and no other module tells them apart by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from foldwise.core.data.arrays import Bools, Floats, Ints
from foldwise.core.data.parameters import Allowed
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.ranges import ZERO_TO_ONE, Range
from foldwise.core.tasks.task import Picture, TargetKind, Task
from foldwise_client.errors import Invalid
from foldwise_client.schemas.common import Reason

# What a metric needs of a model: its predictions, any value that orders the rows, or its probabilities.
Response = Literal["prediction", "ranking", "probability", "survival", "interval"]
# Takes the predicted rows, and the metric's arguments as keywords.
Scorer = Callable[..., Floats]


class Undefined(NamedTuple):
    """Why a metric can be undefined."""

    code: str
    message: str
    """In it, {rows} stands for the number of rows outside the metric's domain."""


OVERFLOW = Undefined("overflow", "The values are too large or too small for this metric to be computed.")
NO_WEIGHT = Undefined("no_weight", "No test row has any weight.")


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One metric, with all its traits."""

    name: str
    """As a request spells it, with any argument: `fbeta` or `fbeta(beta=2)`."""
    description: str
    kinds: tuple[TargetKind, ...]
    """The kinds of target that it applies to."""

    # How it is computed
    compute: Scorer
    """Gives the score of each part."""
    per_row: Scorer | None = None
    """If the metric is a mean over rows: gives each row's value."""
    derivative: Scorer | None = None
    """Gives the derivative of the score by each row's weight. See `influence.py` for the metrics that need none."""
    formula_template: str
    """The same in scikit-learn's terms, for the exported script. See `formulas.py`."""
    noise_bias: Scorer | None = None
    """If noise can only raise the score, as it does a distance: gives about how far it does so in each part."""
    orders_rows: bool = False
    """Whether computing it sorts the rows."""
    pair_sides: Callable[..., list[Bools]] | None = None
    """If it judges pairs of rows that are not told apart by class: marks the rows on each side of a pair."""
    plugin: str | None = None
    """For a metric that an operator has added: where its scorer is, with the version of that package."""

    # What it needs
    needs: Response = "prediction"
    needs_costs: bool = False
    needs_one_series: bool = False
    uses_censoring: bool = False
    """Whether it needs the censoring curve up to a time: its own argument, or else the last survival time."""
    needs_early_event: bool = False
    """Whether some test row must have had its event by then."""
    takes_weights: bool = True
    uses_positive_label: bool = False
    uses_label_order: bool = False
    arguments: Mapping[str, Allowed] = field(default_factory=dict)
    """What may follow the name in parentheses."""
    argument_values: Mapping[str, float] = field(default_factory=dict)

    # What its scores mean
    higher_is_better: bool = True
    has_direction: bool = True
    """False if it is better neither high nor low. It then ranks nothing, and `higher_is_better` means nothing."""
    ideal: float | None = None
    """The best score of a metric without a direction, if it has one."""
    possible_scores: Range | Callable[..., Range] = ZERO_TO_ONE
    """Its range, or a function of the task and the metric's arguments that gives it."""
    is_error_rate: bool = False
    """Whether it is a proportion, although lower is better."""
    is_share_of_rows: bool = False
    """Whether it is a plain share of all test rows, which is never known better than a binomial proportion."""
    is_extreme: bool = False
    """Whether it is the value of the one worst row. The other rows cannot tell how that varies."""
    score_of_guessing: float | None = None
    """The score of any guess that ignores the features, if that is the same on every table."""
    picture: Picture | None = None
    """What a report draws when this metric is asked for."""

    # When it has no score
    undefined: Undefined = OVERFLOW
    domain: Scorer | None = None
    """Gives NaN for each row that is outside the metric's domain."""

    @property
    def base_name(self) -> str:
        """The name without any argument."""
        return self.name.replace(" ", "").partition("(")[0]

    @property
    def formula(self) -> str:
        return self.formula_template.format(**self.argument_values)

    @property
    def is_loss(self) -> bool:
        return self.has_direction and not self.higher_is_better

    @property
    def sign(self) -> int:
        """The factor that makes a higher score the better one."""
        return 1 if self.higher_is_better else -1

    def range(self, task: Task) -> Range:
        """Give the lowest and highest score that is possible on this task."""
        if isinstance(self.possible_scores, Range):
            return self.possible_scores
        return self.possible_scores(task, **self.argument_values)

    def is_proportion(self, task: Task) -> bool:
        """Say whether its scores vary as a proportion does: least near 0 and near 1."""
        return self.range(task) == ZERO_TO_ONE and (self.is_error_rate or not self.is_loss)

    def needs_on(self, task: Task) -> Response:
        """Say what it needs of a model of this task. Predicted numbers are their own ranking."""
        return "prediction" if task.predicts_numbers and self.needs != "interval" else self.needs

    def with_arguments(self, values: Mapping[str, float]) -> "Metric":
        """Copy the metric with values for its arguments."""

        def with_values(function: Scorer | None) -> Scorer | None:
            return None if function is None else partial(function, **values)

        return replace(
            self,
            compute=partial(self.compute, **values),
            per_row=with_values(self.per_row),
            derivative=with_values(self.derivative),
            domain=with_values(self.domain),
            pair_sides=self.pair_sides and partial(self.pair_sides, **values),
            argument_values={**self.argument_values, **values},
        )

    def require_direction(self, purpose: str, *, remedy: str, field: str) -> None:
        """Refuse a metric that has no direction. `purpose` completes "so it cannot"."""
        if not self.has_direction:
            message = f"{self.name} is better neither high nor low, so it cannot {purpose}."
            raise Invalid("metric_not_suited", message, remedy=remedy, field=field)

    def score(self, predicted: PredictedRows) -> Floats:
        """Score each part. The score is NaN where the metric is undefined."""
        with np.errstate(all="ignore"):
            scores = self.compute(predicted)
        is_defined = np.isfinite(scores) & (predicted.total > 0)
        return np.where(is_defined, scores, np.nan)

    def explain(self, predicted: PredictedRows, scores: Floats) -> dict[int, Reason]:
        """Give the reason for each part whose score is undefined."""
        undefined_parts = np.flatnonzero(np.isnan(scores)).tolist()
        if not undefined_parts:
            return {}

        rows_outside = self._rows_outside_domain(predicted)
        reasons = {}
        for part in undefined_parts:
            if predicted.total[part] == 0:
                cause = NO_WEIGHT
            elif self.domain is not None and rows_outside[part] == 0:
                cause = OVERFLOW
            else:
                cause = self.undefined
            message = cause.message.format(rows=rows_outside[part])
            reasons[part] = Reason(code=cause.code, message=message)
        return reasons

    def _rows_outside_domain(self, predicted: PredictedRows) -> Ints:
        """Count them in each part."""
        if self.domain is None:
            return np.zeros(predicted.parts, dtype=np.int64)
        with np.errstate(all="ignore"):
            is_outside = np.isnan(self.domain(predicted))
        return np.bincount(predicted.part[is_outside], minlength=predicted.parts)


def mean_of(per_row: Scorer) -> Scorer:
    """Make the `compute` of a metric that is a mean over rows."""

    def compute(predicted: PredictedRows, **arguments: float) -> Floats:
        return predicted.mean(per_row(predicted, **arguments))

    return compute
