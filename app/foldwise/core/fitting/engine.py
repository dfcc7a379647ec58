"""Runs models over a range of splits, fold by fold, so that one fold's preprocessing serves them all."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fits import RECORD, Fits
from foldwise.core.fitting.fold import Fold, Problem
from foldwise.core.fitting.grids import fit_candidates
from foldwise.core.fitting.shortcuts.ridge_folds import across_folds
from foldwise.core.fitting.tuning import choose
from foldwise.core.scoring.batch import Outputs
from foldwise.core.scoring.metrics import Metric
from foldwise.core.splitting.plan import Plan
from foldwise.schemas.common import UNSTORABLE, Reason


@dataclass(frozen=True)
class Learner:
    candidates: list[Candidate]
    inner_folds: int | None = None
    """None for a model that is not tuned."""
    known: Mapping[int, Fits] = field(default_factory=dict)
    """Stored fits to use in place of new ones, by their first split."""


@dataclass(frozen=True)
class Failure:
    split: int
    reason: Reason


def run_splits(
    problem: Problem,
    plan: Plan,
    splits: range,
    learners: Mapping[int, Learner],
    metric: Metric,
    *,
    announce: Callable[[int, int], None] = lambda position, split: None,
    seconds: float = math.inf,
) -> tuple[range, dict[int, Fits | Failure]]:
    """Returns the splits that were done, since no new one starts after `seconds`.

    `announce` hears which model and split are next, so that a crash can be blamed on the right one.
    """
    deadline = perf_counter() + seconds
    done: dict[int, list[Fits]] = {position: [] for position in learners}
    reached = dict.fromkeys(learners, splits.start)
    failures: dict[int, Failure] = {}
    # Parameters were checked at submission, and `_fit` checks what comes out.
    with sklearn.config_context(skip_parameter_validation=problem.shortcuts, assume_finite=problem.shortcuts):
        while (index := min(reached.values(), default=splits.stop)) < splits.stop:
            if index > splits.start and perf_counter() > deadline:
                break
            fold = Fold(problem, *plan.split(index), index // plan.folds)
            for position in [position for position, split in reached.items() if split == index]:
                announce(position, index)
                learner = learners[position]
                try:
                    fits = learner.known.get(index) or _fit(fold, learner, metric, plan, splits, index)
                except Exception as error:
                    failures[position] = Failure(index, _reason(error))
                    del reached[position]
                else:
                    done[position].append(fits)
                    reached[position] += len(fits.records)
    finished = range(splits.start, index)
    return finished, {one: failures.get(one) or Fits.join(done[one]).cut(0, len(finished)) for one in learners}


def _fit(fold: Fold, learner: Learner, metric: Metric, plan: Plan, splits: range, index: int) -> Fits:
    """The fit of one split, or of the whole range where a closed form gives them all at once."""
    started = perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", ConvergenceWarning)
        if index == splits.start and learner.inner_folds is None and not learner.known:
            predictions = across_folds(fold.problem, learner.candidates, plan, splits.start, splits.stop)
            if predictions is not None and np.isfinite(predictions).all():
                sizes = plan.test_sizes[splits.start : splits.stop]
                return Fits.untuned(Outputs(predictions[0]), sizes, perf_counter() - started)

        choice, inner_score = 0, np.nan
        if learner.inner_folds is not None:
            choice, inner_score = choose(fold, learner.candidates, learner.inner_folds, metric)
            caught.clear()
        (outputs,) = fit_candidates(fold, [learner.candidates[choice]])
    if not all(np.isfinite(array).all() for array in outputs.arrays().values()):
        raise ValueError("The model's predictions hold NaN or infinity.")
    record = (len(fold.test), perf_counter() - started, choice, inner_score, bool(caught), False)
    return Fits(outputs, np.array([record], dtype=RECORD))


def _reason(error: Exception) -> Reason:
    if isinstance(error, MemoryError):
        return Reason(code="out_of_memory", message="The fit asked for more memory than the machine has.")
    return Reason(code="fit_failed", message=UNSTORABLE.sub("", f"{type(error).__name__}: {error}")[:1000])
