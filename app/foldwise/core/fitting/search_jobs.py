"""The inner fits of heavy searches, as jobs that any worker can do."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from foldwise.core.fitting.models import Decision, InnerFits, ModelToFit
from foldwise.core.fitting.run import Announce, configured, reason_for, tell_nobody, watched
from foldwise.core.fitting.searches.inner_fits import nested_fits, shared_fits, without_two_folds
from foldwise.core.fitting.split import FitContext, Split
from foldwise.core.splitting.inner import InnerFolds
from foldwise.core.splitting.plan import Plan
from foldwise_client.schemas.common import Reason


class SearchJob(NamedTuple):
    """Candidates of one model that are fitted together, on one inner fold of one split."""

    position: int
    split: int
    inner_fold: int
    candidates: list[int]


class SearchStep(BaseModel):
    """Where the heavy searches stand: the jobs that they need next, or what they decided."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    jobs: list[SearchJob] = Field(default_factory=list, alias="tasks")
    """Stored files call them tasks."""
    decisions: dict[int, dict[int, Decision]] = Field(default_factory=dict)
    """By the model's position, and then by split."""


@dataclass
class JobsDone:
    count: int = 0
    fits: dict[int, dict[int, InnerFits]] = field(default_factory=dict)
    """By the model's position, and then by split."""
    failures: dict[int, Reason] = field(default_factory=dict)


def run_jobs(
    context: FitContext,
    plan: Plan,
    jobs: Sequence[SearchJob],
    models: Mapping[int, ModelToFit],
    *,
    announce: Announce = tell_nobody,
    seconds: float = math.inf,
) -> JobsDone:
    """Do the jobs in order. None starts after `seconds`, and those of a model that has failed are passed over."""
    deadline = perf_counter() + seconds
    inner_splits = _InnerSplits(context, plan)
    done = JobsDone()

    for job in jobs:
        done.count += 1
        model = models.get(job.position)
        if model is not None and job.position not in done.failures:
            announce(job.position, job.split)
            try:
                fits_by_split = _run_job(job, model, inner_splits)
            except Exception as error:
                done.failures[job.position] = reason_for(error)
                inner_splits.forget()
            else:
                fits_of_model = done.fits.setdefault(job.position, {})
                for split, fits in fits_by_split.items():
                    fits_of_model.setdefault(split, {}).update(fits)

        if perf_counter() > deadline:
            break
    announce(None, 0)
    return done


class _InnerSplits:
    """Makes the inner split of a job, and keeps the latest one.

    Jobs on the same rows follow one another, and so share their preprocessing.
    """

    def __init__(self, context: FitContext, plan: Plan) -> None:
        self.context = context
        self.plan = plan
        self._latest: dict[tuple[int, int, InnerFolds], Split] = {}

    def get(self, job: SearchJob, folds: InnerFolds) -> Split:
        key = (job.split, job.inner_fold, folds)
        if key not in self._latest:
            self._latest = {key: self._make(job, folds)}
        return self._latest[key]

    def forget(self) -> None:
        self._latest = {}

    def _make(self, job: SearchJob, folds: InnerFolds) -> Split:
        split = Split.of(self.context, self.plan, job.split)
        if not folds.shared:
            return split.inner(folds, job.inner_fold)

        # Shared inner folds are the outer folds, numbered without the split's own.
        outer_fold = job.split % self.plan.folds
        other_fold = job.inner_fold if job.inner_fold < outer_fold else job.inner_fold + 1
        return without_two_folds(split, outer_fold, other_fold)


def _run_job(job: SearchJob, model: ModelToFit, inner_splits: _InnerSplits) -> dict[int, InnerFits]:
    """Make a job's inner fits, and give them by the outer split that they serve. A shared fit serves two."""
    assert model.inner_folds is not None
    inner_split = inner_splits.get(job, model.inner_folds)

    with configured(inner_splits.context), watched(model):
        if not model.inner_folds.shared:
            return {job.split: nested_fits(inner_split, model, job.inner_fold, job.candidates)}
        fits_by_outer_fold = shared_fits(inner_split, model, job.candidates)

    first_split_of_repeat = job.split - job.split % inner_splits.plan.folds
    return {first_split_of_repeat + outer_fold: fits for outer_fold, fits in fits_by_outer_fold.items()}
