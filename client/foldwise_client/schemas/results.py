"""What an evaluation found. A null number has an entry under its own name in `reasons`."""

from typing import Any, Literal

from pydantic import Field

from foldwise_client.schemas.analyses import AnalysisResults, Gap
from foldwise_client.schemas.common import Finding, Reason, Reply
from foldwise_client.schemas.comparisons import Comparison, Interval, Resolution
from foldwise_client.schemas.requests import Rule


class Score(Resolution):
    """One model's score on one metric, over all folds."""

    higher_is_better: bool
    has_direction: bool = True
    """False if the metric is better neither high nor low. `higher_is_better` then means nothing."""
    ideal: float | None = None
    """The best score of a metric without a direction, if it has one."""
    folds_scored: int
    """How many folds `mean`, `fold_sd` and `weighted_mean` cover."""
    folds_total: int
    mean: float | None = None
    fold_sd: float | None = None
    """The standard deviation across k folds, with k (not k - 1) as the divisor. It is not a confidence interval."""
    weighted_mean: float | None = None
    """The mean weighted by test size, or by the folds' total sample weight."""
    pooled: float | None = None
    """Each repeat's out-of-fold predictions scored at once, then averaged."""
    interval: Interval | None = None
    """For the expected score on new data, at confidence 1 - alpha."""
    standard_error: float | None = None
    standard_error_floor: float | None = None
    """What the standard error would be after endless repeats."""
    repeat_means: list[float] | None = None


class Choice(Reply):
    """One candidate of a search, and the number of folds that chose it."""

    params: dict[str, Any]
    folds: int


class Tuning(Reply):
    """What a model's search chose in the folds."""

    candidates: int
    choices: list[Choice]
    """The parameters that folds chose, most frequent first."""
    stability: float
    """The share of folds that made the most frequent choice."""
    inner_score: float | None = None
    """The mean of each fold's best inner score, which selection flatters."""
    outer_score: float | None = None
    optimism: float | None = None
    """How much better the inner score looks than the outer one."""
    reasons: dict[str, Reason] = Field(default_factory=dict)


class Thresholds(Reply):
    """The thresholds that the folds chose."""

    metric: str
    constraint: str | None = None
    """The bounds that each met on its inner folds, in words."""
    mean: float
    fold_sd: float
    min: float
    max: float


class CoveragePart(Reply):
    """How the prediction intervals did on the test rows of one range of predictions, or of steps ahead."""

    first: float
    last: float
    rows: int
    coverage: float
    width: float


class PredictionIntervals(Reply):
    """How often a model's prediction intervals held. Its `scores` have the overall figures."""

    asked: float
    """The coverage that the request asked for."""
    summary: str
    by_prediction: list[CoveragePart] = Field(default_factory=list)
    """For each fifth of the predictions, from the lowest up."""
    by_step: list[CoveragePart] = Field(default_factory=list)
    """For a forecast with a `cv.horizon`: by steps ahead."""


class RowShare(Reply):
    """One row of the table, and how much it accounts for."""

    row: int
    share: float
    mean_loss: float
    """For accuracy, how often the row was misclassified."""


class UnusualRows(Reply):
    """The rows that do most to make a model's score vary."""

    loss: str
    """The row loss that was examined."""
    heavy: list[RowShare]
    """Rows whose loss is far from the mean. They explain the spread across folds."""
    unstable: list[RowShare]
    """Rows whose loss moves between repeats. They explain how the mean varies."""


class RaceLoss(Reply):
    """The model that led a race when another was dropped, on the primary metric."""

    model: str
    mean: float
    """The leader's mean over the dropped model's folds."""
    by: float
    """How much better that is than the dropped model's mean. The race picked this moment, so it overstates the gap."""


class ModelResult(Reply):
    """What an evaluation found about one model."""

    name: str
    status: Literal["succeeded", "failed"]
    error: Reason | None = None
    external: bool = False
    """True when the caller uploaded the model's out-of-fold predictions."""
    columns: dict[str, Any] | None = Field(None, exclude_if=lambda columns: columns is None)
    """Only on one test set: the columns that hold its predictions."""
    items_missing: int | None = Field(None, exclude_if=lambda items: items is None)
    """Only in a table of scores: how many items it lacks. Its scores cover the others."""
    rank: int | None = None
    could_be_best: bool | None = None
    """False if another model is shown to beat it. The truly best one is true at confidence 1 - alpha or more."""
    dropped_after: int | None = None
    """The number of folds after which `cv.race` dropped it. Its scores cover only those."""
    lost_to: RaceLoss | None = Field(None, exclude_if=lambda loss: loss is None)
    """Only for a dropped model: the leader on the same folds."""
    kept_behind: int | None = Field(None, exclude_if=lambda models: models is None)
    """Only for a model that a race had to keep, such as the baseline: how many dropped models were ahead of it on
    their folds. `rank` does not count those."""
    scores: dict[str, Score] = Field(default_factory=dict)
    tuning: Tuning | None = None
    threshold: Thresholds | None = None
    weights: dict[str, float] | None = Field(None, exclude_if=lambda weights: weights is None)
    """Only for an ensemble: each member's weight, as a mean over the folds."""
    prediction_interval: PredictionIntervals | None = Field(None, exclude_if=lambda intervals: intervals is None)
    unusual_rows: UnusualRows | None = None
    reasons: dict[str, Reason] = Field(default_factory=dict)


class SegmentRuling(Reply):
    """Whether a rule with `in_each` holds in one segment."""

    segment: str
    """Its value, or "(missing)"."""
    rows: int
    passed: bool
    outcome: str
    """`holds` or `fails` where that is shown, `inconclusive` where neither is, and else `not_judged`."""
    summary: str


class RuleResult(Reply):
    """One rule of a gate, and whether it passed."""

    metric: str
    require: str
    margin: float | None
    value: float | None
    in_each: str | None = None
    gap_between: str | None = None
    passed: bool
    summary: str
    segments: list[SegmentRuling] | None = None
    """With `in_each`: the outcome in every segment."""
    gap: Gap | None = None
    """With `gap_between`: the challenger's gap."""
    lacking_evidence: list[str] | None = None
    """With either: the segments that are not judged, or in which the rule is inconclusive. Any of them fails it."""

    @classmethod
    def of(cls, rule: Rule, passed: bool, summary: str) -> "RuleResult":
        return cls(**rule.model_dump(), passed=passed, summary=summary)


class GateResult(Reply):
    """Whether the challenger passed every rule of the gate."""

    champion: str | None
    challenger: str
    passed: bool
    rules: list[RuleResult]


class Result(Reply):
    """The scores, comparisons, analyses and findings of an evaluation."""

    summary: str
    models: list[ModelResult]
    comparisons: list[Comparison]
    gate: GateResult | None = None
    analyses: AnalysisResults = Field(default_factory=AnalysisResults)
    findings: list[Finding]
    reasons: dict[str, Reason] = Field(default_factory=dict)
    """Why `comparisons` is empty, when models were to be compared."""
