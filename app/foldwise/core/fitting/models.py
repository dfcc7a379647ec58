"""A model as the engine sees it, and what its search has found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.grids import Family, families_of
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.metric import Metric
from foldwise.core.splitting.inner import InnerFolds

NOTHING = np.zeros(0)


class Decision(NamedTuple):
    choice: int = 0
    inner_score: float | None = None
    threshold: float | None = None
    seconds: float = 0
    """The time of the inner fits, if they were made elsewhere."""


class InnerFit(NamedTuple):
    """What a search keeps of one candidate on one inner fold."""

    score: float
    seconds: float
    influence: Floats = NOTHING
    """For a race."""
    counts: Floats = NOTHING
    """For the choice of a threshold."""


InnerFits = dict[tuple[int, int], InnerFit]
"""Those of one outer split, by inner fold and candidate."""


@dataclass(frozen=True)
class ModelToFit:
    candidates: list[ModelSpec]
    inner_folds: InnerFolds | None = None
    """None for a model that chooses nothing."""
    metric: Metric | None = None
    """What a search chooses by. None where there is no search."""
    threshold: float | Metric | None = None
    """A fixed one, or what to choose it by."""
    race: bool = False
    known: Mapping[int, Fits] = field(default_factory=dict)
    """Stored fits to use in place of new ones, by their first split."""
    decisions: Mapping[int, Decision] = field(default_factory=dict)
    """Of searches that were spread over workers, by split."""

    @cached_property
    def families(self) -> list[Family]:
        return families_of(self.candidates)

    @property
    def fixed_threshold(self) -> float | None:
        return None if isinstance(self.threshold, Metric) else self.threshold

    @property
    def is_scored_at_own_threshold(self) -> bool:
        return isinstance(self.threshold, Metric) and self.metric is not None and self.metric.needs == "prediction"
