"""The answers to `analyses`, all on the primary metric."""

from typing import Any

from pydantic import Field

from foldwise_client.schemas.common import Reason, Reply
from foldwise_client.schemas.comparisons import Comparison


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


class Segment(Explained):
    """The scores on the rows that have one value, or one range of values, in a column."""

    column: str
    value: str | None
    """Null for the rows where the column is missing."""
    rows: int
    too_small: bool
    scores: dict[str, float | None]
    """Each model's pooled out-of-fold score on these rows."""
    comparisons: list[Comparison]


class SegmentsResult(Reply):
    metric: str
    segments: list[Segment]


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


class FinalFitResult(Explained):
    """What the final fit chose, and how it did on the test table."""

    model: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    """The model's own, with what tuning and early stopping chose on all rows."""
    threshold: float | None = None
    scores: dict[str, HeldOutScore] = Field(default_factory=dict)
    """On the test dataset, if it holds the target."""
    test_rows: int | None = None
    rows_in_training: int | None = None
    """How many test rows also occur in the training table."""
    times_tested: int | None = None
    """How many of the project's evaluations have used this test table, with this one."""


class AnalysisResults(Reply):
    """The answer to each analysis that ran."""

    importance: ImportanceResult | None = None
    final_fit: FinalFitResult | None = None
    learning_curve: LearningCurveResult | None = None
    permutation_test: PermutationResult | None = None
    selection_bias: SelectionBiasResult | None = None
    segments: SegmentsResult | None = None
