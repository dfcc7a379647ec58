"""Fits models on a range of splits, one split at a time, so that they share its preprocessing."""

import math
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from foldwise.core.engine.grids import fit_candidates
from foldwise.core.engine.tuning import choose
from foldwise.core.fitting.fits import RECORD, Fits
from foldwise.core.fitting.split import FitContext, Split
from foldwise.core.libraries.sklearn_private import KNOWN_VERSION
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs
from foldwise.core.scoring.metrics import Metric
from foldwise.core.shortcuts.ridge_folds import across_folds
from foldwise.core.splitting.inner import InnerFolds
from foldwise.core.splitting.plan import Plan
from foldwise_client.schemas.common import UNSTORABLE, Reason


@dataclass(frozen=True)
class ModelToFit:
    candidates: list[ModelSpec]
    inner_folds: InnerFolds | None = None
    """None for a model that is not tuned."""
    known: Mapping[int, Fits] = field(default_factory=dict)
    """Stored fits to use in place of new ones, by their first split."""
    metric: Metric | None = None
    """What tuning chooses by, if not the primary metric."""


@dataclass(frozen=True)
class Failure:
    split: int
    reason: Reason


def run_splits(
    context: FitContext,
    plan: Plan,
    splits: range,
    models: Mapping[int, ModelToFit],
    metric: Metric,
    *,
    announce: Callable[[int, int], None] = lambda position, split: None,
    seconds: float = math.inf,
) -> tuple[range, dict[int, Fits | Failure]]:
    """Fits every model on each split, and returns the splits that were done: none starts after `seconds`.

    `announce` hears which model and split are next, so that a crash can be blamed on the right one.
    """
    deadline = perf_counter() + seconds
    done: dict[int, list[Fits]] = {position: [] for position in models}
    reached = dict.fromkeys(models, splits.start)
    failures: dict[int, Failure] = {}
    # Parameters were checked at submission, and `_fit` checks what comes out.
    checked = context.shortcuts and KNOWN_VERSION
    with sklearn.config_context(skip_parameter_validation=checked, assume_finite=context.shortcuts):
        while (index := min(reached.values(), default=splits.stop)) < splits.stop:
            if index > splits.start and perf_counter() > deadline:
                break
            split = Split(context, *plan.split(index), index // plan.folds)
            for position in [position for position, next_split in reached.items() if next_split == index]:
                announce(position, index)
                model = models[position]
                try:
                    fits = model.known.get(index) or _fit(split, model, metric, plan, splits, index)
                except Exception as error:
                    failures[position] = Failure(index, _reason(error))
                    del reached[position]
                else:
                    done[position].append(fits)
                    reached[position] += len(fits.records)
    finished = range(splits.start, index)
    return finished, {one: failures.get(one) or Fits.join(done[one]).cut(0, len(finished)) for one in models}


def _fit(split: Split, model: ModelToFit, metric: Metric, plan: Plan, splits: range, index: int) -> Fits:
    """The fit of one split, or of the whole range where a closed form gives them all at once."""
    started = perf_counter()
    # What a caller's pipeline hands from step to step is checked, as it would be at home.
    checked = sklearn.config_context(assume_finite=False) if model.candidates[0].takes_frame else nullcontext()
    with warnings.catch_warnings(record=True) as caught, checked:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", ConvergenceWarning)
        if index == splits.start and model.inner_folds is None and not model.known:
            predictions = across_folds(split.context, model.candidates, plan, splits.start, splits.stop)
            if predictions is not None and np.isfinite(predictions).all():
                sizes = plan.test_sizes[splits.start : splits.stop]
                return Fits.untuned(Outputs(predictions[0]), sizes, perf_counter() - started)

        choice, inner_score = 0, np.nan
        if model.inner_folds is not None:
            choice, inner_score = choose(split, model.candidates, model.inner_folds, model.metric or metric)
            caught.clear()
        (outputs,) = fit_candidates(split, [model.candidates[choice]])
    if not all(np.isfinite(array).all() for array in outputs.arrays().values()):
        raise ValueError("The model's predictions hold NaN or infinity.")
    record = (len(split.test), perf_counter() - started, choice, inner_score, bool(caught), False)
    return Fits(outputs, np.array([record], dtype=RECORD))


def _reason(error: Exception) -> Reason:
    if isinstance(error, MemoryError):
        return Reason(code="out_of_memory", message="The fit asked for more memory than the machine has.")
    return Reason(code="fit_failed", message=UNSTORABLE.sub("", f"{type(error).__name__}: {error}")[:1000])
