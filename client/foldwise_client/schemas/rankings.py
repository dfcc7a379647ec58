"""Models ranked across datasets."""

from datetime import datetime

from pydantic import Field

from foldwise_client.schemas.common import Finding, Reason, Reply, Request
from foldwise_client.schemas.comparisons import Verdict
from foldwise_client.schemas.requests import Alpha


class RankingRequest(Request):
    """Asks to rank the models that several evaluations share."""

    evaluation_ids: list[str] = Field(min_length=2, max_length=200)
    """One per dataset. Models are matched by name."""
    metric: str | None = None
    """If left out, it is the primary metric of the first evaluation."""
    alpha: Alpha = 0.05


class RankedModel(Reply):
    """One model's place across the datasets."""

    name: str
    mean_rank: float
    """1 is best; ties share the average."""
    scores: list[float]
    """The mean score in each evaluation."""


class Friedman(Reply):
    """Friedman's test of whether the models' ranks differ at all."""

    chi_square: float
    chi_square_tie_corrected: float
    p_chi_square: float
    iman_davenport_f: float | None
    p_value: float
    """From F, or from permutations when there are ten datasets or fewer or they agree perfectly."""
    significant: bool
    reasons: dict[str, Reason] = Field(default_factory=dict)


class SignedRanks(Reply):
    """Wilcoxon's signed-rank test of two models, with zero differences split evenly."""

    a: str
    b: str
    rank_sum_a: float
    rank_sum_b: float
    statistic: float
    p_value: float
    p_adjusted: float
    verdict: Verdict


class RankingResult(Reply):
    """What a ranking across datasets found."""

    metric: str
    alpha: float
    summary: str
    models: list[RankedModel]
    friedman: Friedman | None
    critical_difference: float | None
    """Nemenyi's, for the diagram. Pairs are decided by `comparisons`."""
    comparisons: list[SignedRanks]
    findings: list[Finding]
    reasons: dict[str, Reason] = Field(default_factory=dict)


class Ranking(RankingResult):
    """A stored ranking of models across datasets."""

    id: str
    evaluation_ids: list[str]
    created_at: datetime
