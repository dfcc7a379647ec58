"""The inner fits of heavy searches, as tasks that any worker can do."""

import math
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

from pydantic import BaseModel

from foldwise.core.fitting.models import Decision, InnerFits, ModelToFit
from foldwise.core.fitting.run import configured, reason_for, watched
from foldwise.core.fitting.searches.inner_fits import nested_fits, shared_fits, without_two_folds
from foldwise.core.fitting.split import FitContext, Split
from foldwise.core.splitting.plan import Plan
from foldwise_client.schemas.common import Reason


class Task(NamedTuple):
    """A family of one model's candidates, on one inner fold of one split."""

    position: int
    split: int
    fold: int
    candidates: list[int]


class Instructions(BaseModel):
    """What the planner hands to its units: tasks, or what the searches decided, by position and split."""

    tasks: list[Task] = []
    decisions: dict[int, dict[int, Decision]] = {}


class TasksDone(NamedTuple):
    tasks: int
    fits: dict[int, dict[int, InnerFits]]
    """By position and split."""
    failures: dict[int, Reason]


def run_tasks(
    context: FitContext,
    plan: Plan,
    tasks: Sequence[Task],
    models: Mapping[int, ModelToFit],
    *,
    announce: Callable[[int, int], None] = lambda position, split: None,
    seconds: float = math.inf,
) -> TasksDone:
    """None starts after `seconds`. Tasks on the same rows follow one another, and share their preprocessing."""
    deadline, place, done = perf_counter() + seconds, None, TasksDone(0, {}, {})
    for position, index, fold, candidates in tasks:
        done = done._replace(tasks=done.tasks + 1)
        if (model := models.get(position)) and (folds := model.inner_folds) and position not in done.failures:
            announce(position, index)
            outer = index % plan.folds
            try:
                if place != (place := (index, fold, folds)):
                    split = Split.of(context, plan, index)
                    inner = (
                        without_two_folds(split, outer, fold + (fold >= outer))
                        if folds.shared
                        else split.inner(folds, fold)
                    )
                with configured(context), watched(model):
                    found = (
                        shared_fits(inner, model, candidates)
                        if folds.shared
                        else {outer: nested_fits(inner, model, fold, candidates)}
                    )
            except Exception as error:
                done.failures[position], place = reason_for(error), None
            else:
                for owner, fits in found.items():
                    done.fits.setdefault(position, {}).setdefault(index - outer + owner, {}).update(fits)
        if perf_counter() > deadline:
            break
    return done
