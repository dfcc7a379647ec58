"""Evaluations as callers see them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from foldwise_client.schemas.common import Finding, Reason, Reply
from foldwise_client.schemas.results import Result

Status = Literal["queued", "running", "awaiting_predictions", "succeeded", "failed", "canceled"]
BUSY: tuple[Status, ...] = ("queued", "running")
"""The service has work to do."""
OPEN: tuple[Status, ...] = (*BUSY, "awaiting_predictions")
"""The evaluation has not ended."""


class Progress(Reply):
    """How many of an evaluation's fits are done."""

    fits_total: int
    """One model on one fold is one fit, however many candidates it tunes over."""
    fits_done: int
    fits_reused: int
    fits_run: int | None = None
    """The fits really made, inner ones included. Null for an evaluation from before they were counted."""
    seconds_left: float | None


class Sizes(Reply):
    """Numbers of rows, over all splits."""

    min: int
    mean: float
    max: int


class PlanSummary(Reply):
    """How the rows are split into folds."""

    fingerprint: str
    """Equal for evaluations with the same data, target, weights and folds."""
    rows_used: int
    rows_never_tested: int
    folds: int
    distinct_partitions: int
    """The repeats that run. A partition that comes up twice runs once."""
    groups: int | None
    labels: list[str] | None
    train_size: Sizes
    test_size: Sizes
    series: int | None = None
    """How many series there are, if the request has `series`."""
    tested_times: list[str] | None = None
    """With `time`: the first and the last time that is tested."""
    test_to_train: float | None = None
    """Where test blocks overlap: what the corrected t takes in place of the ratio of the sizes."""
    independent_folds: int | None = None
    """Where test blocks overlap: the corrected t has at most one degree of freedom less than this."""


class Links(Reply):
    """Where to see more of an evaluation."""

    report: str
    """The page for a browser. It needs a key, or a person who is signed in."""


class Evaluation(Reply):
    """One request to cross-validate some models, with its state and its result."""

    id: str
    status: Status
    """Whether the work ran, never who won."""
    error: Reason | None
    progress: Progress
    request: dict[str, Any]
    """The request, with every default and inference filled in."""
    plan: PlanSummary
    versions: dict[str, str]
    awaiting: list[str]
    """External models whose predictions have not come yet."""
    expires_at: datetime | None
    """When waiting for them ends."""
    result: Result | None
    created_at: datetime
    finished_at: datetime | None
    dataset_name: str | None = None
    links: Links | None = None
    predictions_deleted_at: datetime | None = None
    """When the retention period ended. Its scores and verdicts stay."""

    @property
    def is_one_test_set(self) -> bool:
        """Whether the predictions were in the table already, so that there are items and no folds."""
        return bool(self.request["cv"]["scheme"] == "test_set")

    @property
    def has_one_split(self) -> bool:
        """Whether each model is scored once, so that there is no spread across folds."""
        return self.plan.folds * self.plan.distinct_partitions == 1


class BriefEvaluation(Reply):
    """An evaluation as one line of a list. Its size does not grow with the number of models."""

    id: str
    status: Status
    error: Reason | None
    progress: Progress
    dataset_id: str
    dataset_name: str
    target: str
    model_count: int
    summary: str | None
    gate_passed: bool | None
    warning_count: int
    links: Links
    created_at: datetime
    finished_at: datetime | None


class FoldBalance(Reply):
    """The size and the class shares of one fold."""

    repeat: int
    fold: int
    name: str | None = None
    """The group that the fold tests, if there is only one, its label in `cv.column`, or a forecast's times."""
    train_size: int
    test_size: int
    class_shares: dict[str, float] | None
    """Each label's share of the test rows; null for regression."""


class Fold(FoldBalance):
    """One model's scores on one fold."""

    model: str
    status: Literal["succeeded", "failed"]
    scores: dict[str, float | None]
    reasons: dict[str, Reason] = Field(default_factory=dict)
    best_params: dict[str, Any] | None = None
    threshold: float | None = None
    fit_seconds: float | None = None
    reused: bool = False


class Shipped(Reply):
    """A model to take away, from which the Python client builds a scikit-learn object."""

    model: str
    tree: dict[str, Any]
    """The calls that build it."""


class Preview(Reply):
    """What an evaluation would do, as far as that is known before any fit."""

    request: dict[str, Any]
    plan: PlanSummary
    folds: list[FoldBalance]
    """The first 1,000."""
    fits_total: int
    fits_with_tuning: int
    """Every call of an estimator, counting inner folds and candidates. A race makes fewer."""
    estimated_seconds: float | None = None
    """A rough guess of their time on one core, without racing or reuse. Divide it by the number of slots."""
    findings: list[Finding]


class Update(Reply):
    """The data of a server-sent event."""

    id: str
    status: Status
    progress: Progress
