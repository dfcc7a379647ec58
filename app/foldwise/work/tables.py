"""An evaluation's tables. Whoever changes it, its models or its units locks the evaluation's row first."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Double, ForeignKey, ForeignKeyConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from foldwise.core.models.sources import source_of
from foldwise.infra.database import Row


def _evaluation_id(**options: Any) -> Any:
    """Declare a column that refers to an evaluation, and whose row is deleted with it."""
    return mapped_column(ForeignKey("evaluations.id", ondelete="CASCADE"), **options)


def _of_a_model() -> ForeignKeyConstraint:
    """Declare that a row belongs to a model, and is deleted with it."""
    return ForeignKeyConstraint(
        ["evaluation_id", "position"], ["models.evaluation_id", "models.position"], ondelete="CASCADE"
    )


class EvaluationRow(Row):
    __tablename__ = "evaluations"
    __table_args__ = (
        Index(None, "project", "id"),
        Index(None, "status", "due_at"),
        Index(None, "project", "served_until"),
        Index(None, "predictions_deleted_at", "finished_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    status: Mapped[str]
    error: Mapped[dict[str, Any] | None]
    request: Mapped[dict[str, Any]]
    plan: Mapped[dict[str, Any]]
    """The plan's summary, and which fields of the request were `inferred`."""
    plan_key: Mapped[str]
    """Where the folds themselves are stored: a seed alone could give others after a library upgrade."""
    test_content: Mapped[str | None]
    """The hash of the final fit's test table, by which its uses are counted."""
    fingerprint: Mapped[str] = mapped_column(index=True)
    partitions: Mapped[list[Any]]
    """A digest of each repeat's folds."""
    versions: Mapped[dict[str, Any]]
    fits_total: Mapped[int]
    fits_done: Mapped[int] = mapped_column(default=0)
    fits_reused: Mapped[int] = mapped_column(default=0)
    fits_run: Mapped[int | None] = mapped_column(default=0)
    seconds_per_split: Mapped[float | None] = mapped_column(Double)
    """For all models together, as the latest unit measured it."""
    result: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    """The summary, gate, analyses and findings. It can be megabytes, so it is loaded only when it is used.

    Models, scores and comparisons have rows of their own.
    """
    headline: Mapped[dict[str, Any] | None]
    """What lists show of the result: `summary`, `gate_passed` and `warning_count`. Null until there is a result."""
    restarts: Mapped[int] = mapped_column(default=0)
    """How often its fits were begun again because their files were gone."""
    traceparent: Mapped[str | None]
    """The trace that its units continue, as a W3C header."""
    due_at: Mapped[datetime]
    """Within a project, workers serve the earliest first."""
    served_until: Mapped[datetime | None]
    """The end of its latest unit, plus the time that the unit took. Until then, other projects go first."""
    expires_at: Mapped[datetime | None]
    created_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    predictions_deleted_at: Mapped[datetime | None]

    models: Mapped[list["ModelRow"]] = relationship(order_by="ModelRow.position", passive_deletes="all")

    @property
    def fitted_models(self) -> int:
        """The number of models that the service fits."""
        return sum(source_of(model).can_fit for model in self.models)


class TagRow(Row):
    """A request's `metadata`, spelled as text so that lists can filter on it."""

    __tablename__ = "evaluation_tags"

    evaluation_id: Mapped[str] = _evaluation_id(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class ModelRow(Row):
    """One model of an evaluation, with its part of the result."""

    __tablename__ = "models"

    evaluation_id: Mapped[str] = _evaluation_id(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    external: Mapped[bool]
    status: Mapped[str]
    """`pending`, `awaiting` (predictions from the caller), `succeeded` or `failed`."""
    error: Mapped[dict[str, Any] | None]
    rank: Mapped[int | None]
    dropped_after: Mapped[int | None]
    details: Mapped[dict[str, Any]] = mapped_column(default=dict)
    lineage: Mapped[str] = mapped_column(index=True)
    fit_key: Mapped[str] = mapped_column(index=True)
    reuse_source: Mapped[dict[str, Any] | None] = mapped_column("donor")
    """The earlier model whose fits this one copies."""
    crashes: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """How often each split has brought down a fit process; and under `lost`, why variants were given up."""

    @property
    def columns(self) -> dict[str, Any] | None:
        """The columns of the table that hold its predictions, if any do."""
        return (self.details or {}).get("columns")

    @property
    def lacks_items(self) -> bool:
        """Whether its mean covers only some of the items, and so cannot be set beside the other models' means."""
        return bool(self.details.get("items_missing"))


class ScoreRow(Row):
    """One model's score on one metric."""

    __tablename__ = "scores"
    __table_args__ = (_of_a_model(),)

    evaluation_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    metric: Mapped[str] = mapped_column(primary_key=True)
    folds_scored: Mapped[int]
    mean: Mapped[float | None] = mapped_column(Double)
    fold_sd: Mapped[float | None] = mapped_column(Double)
    weighted_mean: Mapped[float | None] = mapped_column(Double)
    pooled: Mapped[float | None] = mapped_column(Double)
    partition_sd: Mapped[float | None] = mapped_column(Double)
    details: Mapped[dict[str, Any]]


class FoldRow(Row):
    """One model's scores on one split."""

    __tablename__ = "folds"
    __table_args__ = (_of_a_model(),)

    evaluation_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    repeat: Mapped[int] = mapped_column(primary_key=True)
    fold: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str]
    train_size: Mapped[int] = mapped_column(BigInteger)
    test_size: Mapped[int] = mapped_column(BigInteger)
    scores: Mapped[dict[str, Any]]
    reasons: Mapped[dict[str, Any] | None]
    class_shares: Mapped[dict[str, Any] | None]
    best_params: Mapped[dict[str, Any] | None]
    fit_seconds: Mapped[float | None] = mapped_column(Double)
    reused: Mapped[bool]
    name: Mapped[str | None]
    threshold: Mapped[float | None] = mapped_column(Double)


class ComparisonRow(Row):
    __tablename__ = "comparisons"
    __table_args__ = (Index(None, "project", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    in_result: Mapped[int | None]
    """Its place in an evaluation's result; null for one that was asked for by itself."""
    a_evaluation_id: Mapped[str] = _evaluation_id(index=True)
    b_evaluation_id: Mapped[str] = _evaluation_id(index=True)
    a: Mapped[str]
    b: Mapped[str]
    metric: Mapped[str]
    test: Mapped[str]
    difference: Mapped[float | None] = mapped_column(Double)
    p_value: Mapped[float | None] = mapped_column(Double)
    p_adjusted: Mapped[float | None] = mapped_column(Double)
    verdict: Mapped[str]
    details: Mapped[dict[str, Any]]


class UnitRow(Row):
    """A unit in the queue, or a finished one with its file. `unit_rows.py` says how it describes the unit."""

    __tablename__ = "units"
    __table_args__ = (Index(None, "evaluation_id", "state"), Index(None, "state", "lease_until"))

    id: Mapped[str] = mapped_column(primary_key=True)
    evaluation_id: Mapped[str] = _evaluation_id()
    kind: Mapped[str]
    study: Mapped[str] = mapped_column(default="main")
    round: Mapped[int] = mapped_column(default=0)
    """For a `FitUnit`, these two are the kind and the number of its variant."""
    start: Mapped[int] = mapped_column(default=0)
    stop: Mapped[int] = mapped_column(default=0)
    step: Mapped[int | None]
    instructions: Mapped[str | None]
    """Where its `SearchStep` is stored, if it has one."""
    state: Mapped[str] = mapped_column(default="queued")
    """`queued`, `running` or `done`."""
    attempt: Mapped[int] = mapped_column(default=0)
    setbacks: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[datetime | None]
    worker: Mapped[str | None]
    key: Mapped[str | None]
    """Where its predictions and scores are stored."""
    positions: Mapped[list[Any] | None]
    """The models that are stored there."""
    seconds: Mapped[float | None] = mapped_column(Double)
    queued_at: Mapped[datetime]


class WorkerRow(Row):
    """A worker's latest heartbeat."""

    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    slots: Mapped[int]
    alive_until: Mapped[datetime]


def to_columns(table: type[Row], fields: dict[str, Any]) -> dict[str, Any]:
    """Put each field that has a column into that column, to be queried, and the rest into `details`."""
    columns = table.__table__.columns
    values = {name: value for name, value in fields.items() if name in columns}
    values["details"] = {name: value for name, value in fields.items() if name not in columns}
    return values


def from_columns(row: ModelRow | ScoreRow | ComparisonRow, names: Iterable[str]) -> dict[str, Any]:
    """Undo `to_columns`, for the fields called `names`."""
    columns = row.__table__.columns
    values = {name: getattr(row, name) for name in names if name in columns}
    return values | row.details
