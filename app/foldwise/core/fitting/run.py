"""Fits models on a range of splits. It goes one split at a time, so that the models share its preprocessing."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from foldwise.core.data.arrays import Array
from foldwise.core.fitting.ensembles import choose_mixture, mixed, no_member_left
from foldwise.core.fitting.fits import RECORD, Fits
from foldwise.core.fitting.grids import predict
from foldwise.core.fitting.models import Decision, InnerFits, ModelToFit
from foldwise.core.fitting.prediction_intervals import NoInterval, with_intervals
from foldwise.core.fitting.searches.tuning import decide
from foldwise.core.fitting.shortcuts.ridge_folds import across_folds
from foldwise.core.fitting.split import FitContext, InnerOutputs, Split
from foldwise.core.fitting.thresholds import NoThreshold, at_least_cost
from foldwise.core.models.libraries.sklearn_arrays import arrays_known_at_once
from foldwise.core.models.libraries.sklearn_private import KNOWN_VERSION
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.schemas.common import UNSTORABLE, Reason

LONGEST_MESSAGE = 1000

Announce = Callable[[int | None, int], None]
"""Hears the position of the model and the split that are fitted next, or None once fitting is over.

A worker listens, so that it can blame a crash on the right model.
"""

Measure = Callable[[Split, ModelToFit], Mapping[str, Array]]
"""Work that takes the place of the plain fit of one model on one split. It gives named arrays."""


def tell_nobody(position: int | None, split: int) -> None:
    """The `Announce` for when nobody listens."""


@dataclass(frozen=True)
class Failure:
    """The split on which a model's fit raised an error, and what the error was."""

    split: int
    reason: Reason


@dataclass
class _ModelProgress:
    """How far one model has come. Reused fits and closed forms let it run ahead of the others."""

    model: ModelToFit
    next_split: int
    fits: list[Fits] = field(default_factory=list)
    failure: Failure | None = None
    shared_fits: dict[int, InnerFits] = field(default_factory=dict)
    """The inner fits that the folds of the present repeat share, by outer fold."""
    members: dict[int, "_ModelProgress"] = field(default_factory=dict)
    """For an ensemble: those of its members that this run also fits as models of their own, by position."""

    def fit_of(self, split: int) -> Fits | None:
        """Give the fit of the split that the run is at, unless the model has failed before it."""
        if self.next_split <= split:
            return None
        latest = self.fits[-1]
        place = split - self.next_split + len(latest.records)
        return latest.cut(place, place + 1)


def run_splits(
    context: FitContext,
    plan: Plan,
    splits: range,
    models: Mapping[int, ModelToFit],
    *,
    announce: Announce = tell_nobody,
    seconds: float = math.inf,
) -> tuple[range, dict[int, Fits | Failure]]:
    """Fit every model on each split. Return the splits that were done, and each model's fits or its failure.

    No split starts after `seconds`, except to finish a repeat whose folds share inner fits.
    """
    deadline = perf_counter() + seconds
    progress = _at_the_start(models, splits)
    folds_share_fits = any(_shares_inner_fits(model) for model in models.values())
    inner_outputs: InnerOutputs = {}

    index = _first_unfitted(progress, splits)
    repeat = index // plan.folds
    with configured(context):
        while index < splits.stop:
            starts_repeat = index % plan.folds == 0
            if starts_repeat or not folds_share_fits:
                if index > splits.start and perf_counter() > deadline:
                    break
                for model_progress in progress.values():
                    model_progress.shared_fits.clear()

            split = Split.of(context, plan, index)
            if split.repeat != repeat:
                inner_outputs.clear()
                repeat = split.repeat

            for position, model_progress in progress.items():
                if model_progress.failure is None and model_progress.next_split == index:
                    announce_fit = partial(announce, position, index)
                    announce_fit()
                    split_of_model = _sharing(split, model_progress.model, inner_outputs, announce_fit)
                    _advance(model_progress, split_of_model, plan, splits)
            inner_outputs.pop(int(split.test[0]), None)
            index = _first_unfitted(progress, splits)
    announce(None, 0)

    splits_done = range(splits.start, index)
    outcomes: dict[int, Fits | Failure] = {}
    for position, model_progress in progress.items():
        if model_progress.failure is not None:
            outcomes[position] = model_progress.failure
        else:
            # A model that ran ahead has fits of further splits.
            fits = Fits.join(model_progress.fits)
            outcomes[position] = fits.cut(0, len(splits_done))
    return splits_done, outcomes


def _at_the_start(models: Mapping[int, ModelToFit], splits: range) -> dict[int, _ModelProgress]:
    """Line up the models. Ensembles come last, since they take their members' fits."""
    in_order = sorted(models, key=lambda position: bool(models[position].members))
    progress = {position: _ModelProgress(models[position], splits.start) for position in in_order}
    for model_progress in progress.values():
        fitted_members = model_progress.model.members.keys() & progress.keys()
        model_progress.members = {position: progress[position] for position in fitted_members}
    return progress


def _sharing(split: Split, model: ModelToFit, inner_outputs: InnerOutputs, announce: Callable[[], None]) -> Split:
    """Give the split what `out_of_fold` needs, if the model will call that."""
    if model.out_of_fold is None:
        return split
    return replace(split, inner_outputs=inner_outputs, before_inner_fit=announce)


def _shares_inner_fits(model: ModelToFit) -> bool:
    """Say whether the model makes inner fits here, on inner folds that its outer folds share."""
    if model.out_of_fold is not None and model.out_of_fold.shared:
        return True
    return model.inner_folds is not None and model.inner_folds.shared and not model.decisions


def _first_unfitted(progress: Mapping[int, _ModelProgress], splits: range) -> int:
    """Find the first split that some model still needs."""
    next_splits = [model.next_split for model in progress.values() if model.failure is None]
    return min(next_splits, default=splits.stop)


def _advance(progress: _ModelProgress, split: Split, plan: Plan, splits: range) -> None:
    """Give a model the fit of its next split, or of several at once, or else record its failure."""
    model = progress.model
    index = progress.next_split
    try:
        fits = model.known.get(index)
        if fits is None and model.members:
            fits = _fit_ensemble(split, index, progress)
        if fits is None and index == splits.start:
            fits = _fit_all_at_once(split.context, model, plan, splits)
        if fits is None:
            fits = _fit_one_split(split, index, model, progress.shared_fits)
    except Exception as error:
        progress.failure = Failure(index, reason_for(error))
    else:
        progress.fits.append(fits)
        progress.next_split += len(fits.records)


def _fit_all_at_once(context: FitContext, model: ModelToFit, plan: Plan, splits: range) -> Fits | None:
    """Give the fits of the whole range from a closed form, if the model has one."""
    if model.inner_folds is not None or model.interval is not None or model.known:
        return None

    started = perf_counter()
    with watched(model):
        predictions = across_folds(context, model.candidates, plan, splits.start, splits.stop)
    if predictions is None or not np.isfinite(predictions).all():
        return None

    context.tally["fits"] += len(splits)
    test_sizes = plan.test_sizes[splits.start : splits.stop]
    outputs = Outputs(predictions[0])
    return Fits.untuned(outputs, test_sizes, perf_counter() - started)


def _fit_one_split(split: Split, index: int, model: ModelToFit, shared_fits: dict[int, InnerFits]) -> Fits:
    """Choose the model's candidate and threshold on the training rows, fit it, and predict the test rows."""
    started = perf_counter()
    with watched(model) as convergence_warnings:
        # A model with nothing to tune has one candidate, and `decide` gives that at once.
        decision = model.decisions.get(index) or decide(split, model, shared_fits)
        # Only the chosen candidate's fit counts as unconverged.
        convergence_warnings.clear()
        outputs = predict_as_decided(split, model, decision)

    record = np.zeros(1, dtype=RECORD)
    record["rows"] = len(split.test)
    record["seconds"] = perf_counter() - started + decision.seconds
    record["choice"] = decision.choice
    record["inner_score"] = np.nan if decision.inner_score is None else decision.inner_score
    record["unconverged"] = bool(convergence_warnings)
    record["threshold"] = decision.threshold or 0
    record["failed_candidates"] = len(decision.failed)
    record["first_failed_candidate"] = min(decision.failed, default=0)
    return Fits(outputs, record)


def _fit_ensemble(split: Split, index: int, progress: _ModelProgress) -> Fits:
    """Choose an ensemble's weights on the training rows, and mix its members' predictions for the test rows."""
    ensemble = progress.model
    member_fits = _fits_of_members(split, index, progress)

    started = perf_counter()
    choices = {position: int(fits.records["choice"][0]) for position, fits in member_fits.items()}
    with watched(ensemble):
        mixture = choose_mixture(split, ensemble, choices)
        member_outputs = {position: fits.outputs for position, fits in member_fits.items()}
        outputs = mixed(split, ensemble, choices, mixture, member_outputs)

    seconds_of_members = sum(float(fits.records["seconds"][0]) for fits in member_fits.values())
    fits = Fits.untuned(outputs, np.array([len(split.test)]), perf_counter() - started + seconds_of_members)
    fits.records["threshold"] = mixture.threshold or 0
    weights = [mixture.weights.get(position, np.nan) for position in ensemble.members]
    return replace(fits, weights=np.array([weights]))


def _fits_of_members(split: Split, index: int, progress: _ModelProgress) -> dict[int, Fits]:
    """Gather the fit of each member on this split. One that cannot be fitted on it is left out.

    A member that failed on another split is tried again, so that no split depends on which others ran before it.
    """
    member_fits = {}
    errors = []
    for position, member in progress.model.members.items():
        member_progress = progress.members.get(position)
        fits = None if member_progress is None else member_progress.fit_of(index)
        try:
            split.before_inner_fit()
            member_fits[position] = fits or _fit_one_split(split, index, replace(member, interval=None), {})
        except MemoryError:
            raise
        except Exception as error:
            errors.append(error)

    if not member_fits:
        raise no_member_left(errors[0])
    return member_fits


def predict_as_decided(split: Split, model: ModelToFit, decision: Decision) -> Outputs:
    """Fit the chosen candidate. Label the test rows as the model's `threshold` says, or give them their intervals."""
    spec = model.candidates[decision.choice]
    outputs = predict(split, spec, decision.threshold)
    if not model.decides_by_cost:
        return with_intervals(split, model, [(spec, 1)], outputs)
    targets = split.context.targets
    return at_least_cost(outputs, targets.task, targets.cost_values_of(split.test))


def measure_splits(
    context: FitContext,
    plan: Plan,
    splits: range,
    models: Mapping[int, ModelToFit],
    measure: Measure,
    *,
    announce: Announce = tell_nobody,
    seconds: float = math.inf,
) -> tuple[range, dict[str, Array]]:
    """Call `measure` for every model on each split. No split starts after `seconds`.

    Return the splits that were done, and the arrays, each named `position.split.name`. A call that raises an error
    gives its message, under the name `error`.
    """
    deadline = perf_counter() + seconds
    arrays: dict[str, Array] = {}
    for index in splits:
        split = Split.of(context, plan, index)
        for position, model in models.items():
            announce(position, index)
            split_of_model = _sharing(split, model, {}, partial(announce, position, index))
            try:
                with configured(context), watched(model):
                    measured = measure(split_of_model, model)
            except Exception as error:
                measured = {"error": np.array(reason_for(error).message)}
            for name, array in measured.items():
                arrays[f"{position}.{index}.{name}"] = array

        if perf_counter() > deadline:
            break
    announce(None, 0)
    return range(splits.start, index + 1), arrays


@contextmanager
def configured(context: FitContext) -> Iterator[None]:
    """Turn off those of scikit-learn's checks that would be made twice.

    Parameters were checked at submission, and `predict` checks what comes out.
    """
    fewer_checks = sklearn.config_context(
        skip_parameter_validation=context.shortcuts and KNOWN_VERSION, assume_finite=context.shortcuts
    )
    ready_answers = arrays_known_at_once() if context.shortcuts else nullcontext()
    with fewer_checks, ready_answers:
        yield


@contextmanager
def watched(model: ModelToFit) -> Iterator[list[warnings.WarningMessage]]:
    """Collect the warnings of solvers that did not converge, and silence all others."""
    # What a caller's pipeline hands from step to step is checked, as it would be at home.
    checked = sklearn.config_context(assume_finite=False) if model.has_callers_pipeline else nullcontext()
    with warnings.catch_warnings(record=True) as caught, checked:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", ConvergenceWarning)
        yield caught


def reason_for(error: Exception) -> Reason:
    """Describe the error that a fit raised."""
    if isinstance(error, MemoryError):
        return Reason(code="out_of_memory", message="The fit asked for more memory than the machine has.")
    if isinstance(error, NoThreshold):
        return Reason(code="no_threshold", message=str(error))
    if isinstance(error, NoInterval):
        return Reason(code="no_prediction_interval", message=UNSTORABLE.sub("", str(error))[:LONGEST_MESSAGE])
    message = UNSTORABLE.sub("", f"{type(error).__name__}: {error}")
    return Reason(code="fit_failed", message=message[:LONGEST_MESSAGE])
