"""Fits models on a range of splits, one split at a time, so that they share its preprocessing."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from foldwise.core.data.arrays import Array
from foldwise.core.fitting.fits import RECORD, Fits
from foldwise.core.fitting.models import InnerFits, ModelToFit
from foldwise.core.fitting.searches.tuning import decide, predict
from foldwise.core.fitting.shortcuts.ridge_folds import across_folds
from foldwise.core.fitting.split import FitContext, Split
from foldwise.core.models.libraries.sklearn_private import KNOWN_VERSION
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.schemas.common import UNSTORABLE, Reason


@dataclass(frozen=True)
class Failure:
    split: int
    reason: Reason


def run_splits(
    context: FitContext,
    plan: Plan,
    splits: range,
    models: Mapping[int, ModelToFit],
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
    shared: dict[int, dict[int, InnerFits]] = {}
    shares = any(one.inner_folds and one.inner_folds.shared and not one.decisions for one in models.values())
    with configured(context):
        while (index := min(reached.values(), default=splits.stop)) < splits.stop:
            if not shares or not index % plan.folds:
                shared.clear()
                if index > splits.start and perf_counter() > deadline:
                    break
            split = Split.of(context, plan, index)
            for position in [position for position, next_split in reached.items() if next_split == index]:
                announce(position, index)
                model = models[position]
                try:
                    fits = model.known.get(index) or _fit(
                        split, model, plan, splits, index, shared.setdefault(position, {})
                    )
                except Exception as error:
                    failures[position] = Failure(index, reason_for(error))
                    del reached[position]
                else:
                    done[position].append(fits)
                    reached[position] += len(fits.records)
    finished = range(splits.start, index)
    return finished, {one: failures.get(one) or Fits.join(done[one]).cut(0, len(finished)) for one in models}


def _fit(split: Split, model: ModelToFit, plan: Plan, splits: range, index: int, shared: dict[int, InnerFits]) -> Fits:
    """The fit of one split, or of the whole range where a closed form gives them all at once."""
    started = perf_counter()
    with watched(model) as caught:
        if index == splits.start and model.inner_folds is None and not model.known:
            predictions = across_folds(split.context, model.candidates, plan, splits.start, splits.stop)
            if predictions is not None and np.isfinite(predictions).all():
                sizes = plan.test_sizes[splits.start : splits.stop]
                split.context.tally["fits"] += len(sizes)
                return Fits.untuned(Outputs(predictions[0]), sizes, perf_counter() - started)

        decision = model.decisions.get(index) or decide(split, model, shared)
        caught.clear()
        outputs = predict(split, model.candidates[decision.choice], decision.threshold)
    seconds, threshold = perf_counter() - started + decision.seconds, decision.threshold or 0
    inner_score = np.nan if decision.inner_score is None else decision.inner_score
    record = (len(split.test), seconds, decision.choice, inner_score, bool(caught), False, threshold)
    return Fits(outputs, np.array([record], dtype=RECORD))


def measure_splits(
    context: FitContext,
    plan: Plan,
    splits: range,
    models: Mapping[int, ModelToFit],
    measure: Callable[[Split, ModelToFit], Mapping[str, Array]],
    *,
    announce: Callable[[int, int], None],
    seconds: float,
) -> tuple[range, dict[str, Array]]:
    """Runs an analysis's own work on each split. What it gives, or its error, is named by model and split."""
    deadline = perf_counter() + seconds
    arrays: dict[str, Array] = {}
    for index in splits:
        split = Split.of(context, plan, index)
        for position, model in models.items():
            announce(position, index)
            try:
                with sklearn.config_context(assume_finite=context.shortcuts), watched(model):
                    found = measure(split, model)
            except Exception as error:
                found = {"error": np.array(reason_for(error).message)}
            arrays |= {f"{position}.{index}.{name}": array for name, array in found.items()}
        if perf_counter() > deadline:
            break
    return range(splits.start, index + 1), arrays


def configured(context: FitContext) -> AbstractContextManager[None]:
    """Parameters were checked at submission, and `predict` checks what comes out."""
    checked = context.shortcuts and KNOWN_VERSION
    manager: AbstractContextManager[None] = sklearn.config_context(
        skip_parameter_validation=checked, assume_finite=context.shortcuts
    )
    return manager


@contextmanager
def watched(model: ModelToFit) -> Iterator[list[warnings.WarningMessage]]:
    """Collects the warnings of solvers that did not converge."""
    # What a caller's pipeline hands from step to step is checked, as it would be at home.
    checked = sklearn.config_context(assume_finite=False) if model.candidates[0].takes_frame else nullcontext()
    with warnings.catch_warnings(record=True) as caught, checked:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", ConvergenceWarning)
        yield caught


def reason_for(error: Exception) -> Reason:
    if isinstance(error, MemoryError):
        return Reason(code="out_of_memory", message="The fit asked for more memory than the machine has.")
    return Reason(code="fit_failed", message=UNSTORABLE.sub("", f"{type(error).__name__}: {error}")[:1000])
