"""Comparisons of two models on the same folds."""

from typing import Annotated, Literal

from pydantic import Field

from foldwise_client.schemas.common import Reason, Reply, Request
from foldwise_client.schemas.requests import Alpha, Margin

Interval = Annotated[list[float], Field(min_length=2, max_length=2)]
Verdict = Literal["a_better", "b_better", "equivalent", "inconclusive"]


class Resolution(Reply):
    """How far a mean moves between random partitions of this one table."""

    partition_sd: float | None = None
    """The standard deviation of the repeat means, with repeats - 1 as the divisor."""
    resolution_single_run: float | None = None
    """Two single k-fold runs differ by less than this, 95% of the time."""
    resolution_this_run: float | None = None
    """The same bound for two runs with this many repeats."""
    partition_margin: float | None = None
    """Distance to the mean over all partitions, at 95%."""
    repeats_needed: int | None = None
    """Repeats that would bring `partition_margin` down to `cv.until.margin`, or else to `compare.margin`."""
    reasons: dict[str, Reason] = Field(default_factory=dict)


class Probabilities(Reply):
    """How likely each outcome is, by the Bayesian correlated t test.

    It uses the same arithmetic as the p-value, so it is not a second opinion.
    """

    a_better: float
    equivalent: float | None
    b_better: float


class Comparison(Resolution):
    """Whether model a or model b is better on one metric, and how sure that is."""

    id: str | None = None
    """Null inside an analysis, where a comparison is not stored by itself."""
    a: str
    b: str
    a_evaluation_id: str | None = None
    b_evaluation_id: str | None = None
    metric: str
    test: str
    alpha: float
    margin: float | None
    difference: float | None = None
    """a minus b, in the metric's own units."""
    interval: Interval | None = None
    """At confidence 1 - alpha, not adjusted for the number of comparisons."""
    standard_error: float | None = None
    statistic: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """By Holm's method, over the comparisons made together."""
    p_equivalent: float | None = None
    p_a_not_worse: float | None = None
    """Small when a is shown to be within the margin of b, or better."""
    p_b_not_worse: float | None = None
    probabilities: Probabilities | None = None
    significant: bool = False
    equivalent: bool | None = None
    detectable_difference: float | None = None
    """The true difference that this table would show four times in five."""
    rows_needed: int | None = None
    """The test rows, or groups, that would show `margin`, or else the observed difference, four times in five."""
    rows_compared: int | None = Field(None, exclude_if=lambda rows: rows is None)
    """Only between different tables, or if a model lacks some items: how many rows both models were scored on."""
    verdict: Verdict = "inconclusive"
    summary: str = ""


class ModelReference(Request):
    """One model of a stored evaluation."""

    evaluation_id: str
    model: str


class ComparisonRequest(Request):
    """Asks to compare two stored models, without fitting anything."""

    a: ModelReference
    b: ModelReference
    metric: str | None = None
    """If left out, it is the primary metric of a's evaluation."""
    test: str | None = None
    margin: Margin | None = None
    alpha: Alpha = 0.05
