"""Leaderboards, which rank every model that was tried on one plan."""

from foldwise_client.schemas.common import Reply
from foldwise_client.schemas.comparisons import Interval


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
