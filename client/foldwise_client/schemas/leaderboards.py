"""Leaderboards, which rank every model that was tried on one plan."""

from typing import Any

from pydantic import Field

from foldwise_client.schemas.common import Reply
from foldwise_client.schemas.comparisons import Interval


class EntryWarning(Reply):
    """A warning of an entry's evaluation that concerns the entry. That evaluation has the whole finding."""

    code: str
    message: str


class Entry(Reply):
    """One model on a leaderboard, however often it was run."""

    rank: int
    """Equal scores share one."""
    model: str
    estimator: str | None
    external: bool
    evaluation_id: str
    """Where it was first tried."""
    runs: int
    mean: float
    fold_sd: float | None
    interval: Interval | None
    tied_with_best: bool
    """True unless the corrected t test, with Holm's method over all pairs, shows the best model to be better.
    On a single split, it is true unless some evaluation has found that the model could not be best."""
    features_added: list[str] = Field(default_factory=list)
    """The first 20 features that it has and the best model lacks."""
    features_left_out: list[str] = Field(default_factory=list)
    """The first 20 features that the best model has and it lacks."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Where it differs from the best model of the same name, by paths such as `params.alpha`. Null is the default."""
    warnings: list[EntryWarning] = Field(default_factory=list)

    @property
    def may_leak(self) -> bool:
        """Whether some of its features seem to give the target away."""
        return any(warning.code == "possible_leak" for warning in self.warnings)


class Leaderboard(Reply):
    """The models that were tried on the same table, target and folds, best first."""

    fingerprint: str
    target: str
    metric: str
    entries: list[Entry]
    entries_total: int | None = None
    """More than `entries` holds when `limit` has cut the leaderboard into pages."""
    unranked: int
    """Models tried on this plan that failed, or lack this metric on some fold or item."""
    best_may_leak: bool = False
    """Whether the best model has the warning `possible_leak`. To be behind it then says little against a model."""
