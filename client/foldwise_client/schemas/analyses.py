"""The answers to `analyses`. Each is on the primary metric, unless it names others."""

from typing import Any

from pydantic import Field

from foldwise_client.schemas.common import Reason, Reply
from foldwise_client.schemas.comparisons import Comparison, Interval

MISSING_SEGMENT = "(missing)"


class Explained(Reply):
    """A reply that says in `reasons` why any of its numbers is null."""

    reasons: dict[str, Reason] = Field(default_factory=dict)


class CurvePoint(Explained):
    """A model's score when it trains on one fraction of the rows."""

    fraction: float
    train_size: float
    """Mean number of training rows."""
    mean: float | None = None
    fold_sd: float | None = None


class Curve(Explained):
    """One model's learning curve."""

    model: str
    points: list[CurvePoint]
    missing_rows_cost: float | None = None
    """How much better the score might be with every row in training: the last slope, extended on a log scale."""


class LearningCurveResult(Reply):
    metric: str
    repeats: int
    models: list[Curve]


class Permutations(Explained):
    """One model's score with the real target, against its scores with shuffled ones."""

    model: str
    observed: float | None = None
    permuted_mean: float | None = None
    p_value: float | None = None


class PermutationResult(Reply):
    metric: str
    permutations: int
    models: list[Permutations]


class SelectionBiasResult(Explained):
    """The winner's score, with and without the luck of having won."""

    metric: str
    bootstraps: int
    winner: str | None = None
    winner_score: float | None = None
    """The winner's pooled score, which is what the bootstrap resamples."""
    corrected_score: float | None = None
    """What picking the best of these models can be expected to score."""
    optimism: float | None = None


class SegmentScore(Explained):
    """One model's pooled out-of-fold score on the rows of one segment or site."""

    value: float | None = None
    interval: Interval | None = None
    """For further rows of this segment, at confidence 1 - alpha. It leaves out how training varies."""


class Segment(Explained):
    """The scores on the rows that have one value, or one range of values, in a column."""

    column: str
    value: str | None
    """Null for the rows where the column is missing."""
    columns: list[str] | None = None
    """The names of crossed columns, or null for one column. `column` holds them joined, and `value` their `values`."""
    values: list[str | None] | None = None
    rows: int
    too_small: bool
    scores: dict[str, float | None]
    """Each model's pooled out-of-fold score on these rows."""
    metrics: dict[str, dict[str, SegmentScore]] = Field(default_factory=dict)
    """By model, and then by metric."""
    comparisons: list[Comparison]
    """Above ten models, only those with the leader, the baseline or the gate's champion."""

    @property
    def name(self) -> str:
        """What gaps and gate rules call the segment."""
        return MISSING_SEGMENT if self.value is None else self.value


class Gap(Explained):
    """How far one model's highest score among the segments of a column is above its lowest."""

    column: str
    model: str
    metric: str
    highest: str | None = None
    """The `value` of that segment, or "(missing)". For a loss, it is the one that is served worst."""
    lowest: str | None = None
    difference: float | None = None
    """Luck alone puts it above zero, the more so the more segments there are."""
    interval: Interval | None = None
    """For the largest true gap between two segments. It allows for that luck, and starts at 0 if luck explains it."""
    left_out: list[str] = Field(default_factory=list)
    """The segments that are too small to count, or that have no interval."""
    summary: str = ""


class SegmentsResult(Reply):
    metric: str
    segments: list[Segment]
    gaps: list[Gap] = Field(default_factory=list)
    comparison_reasons: dict[str, Reason] = Field(default_factory=dict)
    """Reasons for nulls that the comparisons share. They stand here, once, above ten models and 1,000 comparisons."""


class SiteScore(SegmentScore):
    """One model's score at one site."""

    site: str
    rows: int


class PooledScore(Explained):
    """One model's score on one metric, pooled across sites by a random-effects meta-analysis."""

    model: str
    metric: str
    pooled: float | None = None
    """The score at a typical site."""
    interval: Interval | None = None
    prediction_interval: Interval | None = None
    """For the true score at a new site. It needs three sites."""
    i_squared: float | None = None
    """The share, from 0 to 1, of the variation between the sites' scores that is more than sampling error."""
    far_off: str | None = None
    """The site that lies far from the others, if one does."""
    sites: list[SiteScore] = Field(default_factory=list)
    """Those without an interval are not pooled."""
    summary: str = ""


class HeterogeneityResult(Reply):
    column: str
    models: list[PooledScore]


class FeatureImportance(Explained):
    """How much one column matters to one model."""

    feature: str
    importance: float | None = None
    """How much worse the score is without this column, so that more is more important."""
    interval: list[float] | None = None


class ModelImportance(Reply):
    model: str
    features: list[FeatureImportance]
    """Most important first."""


class ImportanceResult(Reply):
    metric: str
    method: str
    models: list[ModelImportance]


class HeldOutScore(Explained):
    """The final fit's score on the test table."""

    value: float | None = None
    interval: list[float] | None = None
    """By the method of `paired_rows`, from the test rows or their groups."""


class FittedModel(Reply):
    """The skops file that `final/model` gives."""

    model: str
    features: list[str]
    """The columns of the data frame that it predicts from."""
    trusted: list[str]
    """The types to give `skops.io.load` as `trusted`."""
    versions: dict[str, str]
    """Of Python, and of each library that it needs. Load it with the same ones."""
    size: int
    """In bytes."""


class FinalFitResult(Explained):
    """What the final fit chose, and how it did on the test table."""

    model: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    """The model's own, with what tuning and early stopping chose on all rows."""
    threshold: float | None = None
    weights: dict[str, float] | None = Field(None, exclude_if=lambda weights: weights is None)
    """Only for an ensemble: each member's weight, as chosen on all rows."""
    scores: dict[str, HeldOutScore] = Field(default_factory=dict)
    """On the test dataset, if it holds the target."""
    test_rows: int | None = None
    rows_in_training: int | None = None
    """How many test rows also occur in the training table."""
    times_tested: int | None = None
    """How many of the project's evaluations have used this test table, with this one."""
    forecast_steps: int | None = None
    """For a forecast with no test table: how many periods of each series `final/predictions` holds."""
    fitted_model: FittedModel | None = None


class AnalysisResults(Reply):
    """The answer to each analysis that ran."""

    importance: ImportanceResult | None = None
    final_fit: FinalFitResult | None = None
    learning_curve: LearningCurveResult | None = None
    permutation_test: PermutationResult | None = None
    selection_bias: SelectionBiasResult | None = None
    segments: SegmentsResult | None = None
    heterogeneity: HeterogeneityResult | None = None
