"""A model as the fitting code sees it, and what its search has found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.grids import CandidateSet, candidate_sets
from foldwise.core.fitting.scorers import LibraryScorer
from foldwise.core.fitting.thresholds import ThresholdChoice
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.metric import Metric
from foldwise.core.splitting.inner import InnerFolds

NOTHING = np.zeros(0)


class Decision(NamedTuple):
    """What one split's search chose. It is stored as a list, so a new field goes last and has a default."""

    choice: int = 0
    inner_score: float | None = None
    threshold: float | None = None
    seconds: float = 0
    """The time of the inner fits, if they were made elsewhere."""
    failed: tuple[int, ...] = ()
    """The candidates that could not be fitted or scored on some inner fold."""


class Failed(IntEnum):
    """Which step of an inner fit raised an error."""

    NOTHING = 0
    FIT = 1
    SCORE = 2


class InnerFit(NamedTuple):
    """What a search keeps of one candidate on one inner fold."""

    score: float
    seconds: float
    influence: Floats = NOTHING
    """How each independent set of rows moves the score. A race needs it."""
    counts: Floats = NOTHING
    """The rows, summed up between thresholds. The choice of a threshold needs it."""
    failed: Failed = Failed.NOTHING


InnerFits = dict[tuple[int, int], InnerFit]
"""Those of one outer split, by inner fold and candidate."""


class IntervalRule(NamedTuple):
    """How a model's prediction intervals are made."""

    coverage: float
    steps: range | None = None
    """For a forecast: the steps ahead that each get a width of their own."""
    by_series: bool = False
    """Whether each series' errors count in a scale of its own."""


@dataclass(frozen=True)
class ModelToFit:
    candidates: list[ModelSpec]
    """An ensemble has none."""
    inner_folds: InnerFolds | None = None
    """None for a model that chooses nothing."""
    metric: Metric | None = None
    """What a search or an ensemble chooses by. With a `scorer`, it is any metric that means the same."""
    scorer: LibraryScorer | None = None
    """The scorer of a caller's own search."""
    error_score: float | Literal["raise"] = np.nan
    """The score, higher being better, of a candidate that fails on an inner fold."""
    threshold: float | ThresholdChoice | None = None
    """A fixed one, or the way to choose it."""
    decides_by_cost: bool = False
    """Whether it has no threshold, and predicts each row's label of least expected cost."""
    race: bool = False
    members: Mapping[int, "ModelToFit"] = field(default_factory=dict)
    """The models of an ensemble, by their positions in the request."""
    out_of_fold: InnerFolds | None = None
    """The inner folds on which its training rows are predicted, if it needs that."""
    interval: IntervalRule | None = None
    known: Mapping[int, Fits] = field(default_factory=dict)
    """Stored fits to use in place of new ones, by their first split."""
    decisions: Mapping[int, Decision] = field(default_factory=dict)
    """Of searches that were spread over workers, by split."""

    @cached_property
    def candidate_sets(self) -> list[CandidateSet]:
        return candidate_sets(self.candidates)

    @property
    def has_callers_pipeline(self) -> bool:
        if self.members:
            return any(member.has_callers_pipeline for member in self.members.values())
        return self.candidates[0].takes_frame

    @property
    def has_search(self) -> bool:
        return self.metric is not None or self.scorer is not None

    @property
    def sign(self) -> int:
        """The factor that makes a higher inner score the better one."""
        return 1 if self.metric is None else self.metric.sign

    @property
    def chooses_threshold(self) -> bool:
        return isinstance(self.threshold, ThresholdChoice)

    @property
    def fixed_threshold(self) -> float | None:
        return None if isinstance(self.threshold, ThresholdChoice) else self.threshold

    @property
    def overrules_labels(self) -> bool:
        """Whether the estimator's own labels are replaced even in the inner fits."""
        return self.decides_by_cost or self.fixed_threshold is not None

    @property
    def is_scored_at_own_threshold(self) -> bool:
        """Whether each candidate's inner score depends on the threshold that is chosen for it."""
        return self.chooses_threshold and self.metric is not None and self.metric.needs == "prediction"
