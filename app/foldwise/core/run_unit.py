"""Runs one unit: fits its models, scores their predictions, and gives the arrays to store.

`evaluate` and the service's workers both do their fitting through `run_unit`.
"""

import math
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_ensemble import fit_ensemble_on_all_rows
from foldwise.core.experiment.final_fit import final_plan, fit_on_all_rows
from foldwise.core.experiment.fitted_model import save_fitted_model
from foldwise.core.experiment.future import Future, timeline_with
from foldwise.core.experiment.inputs import with_test_rows
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.scoring import FoldResult, failed_fold, score_fits
from foldwise.core.experiment.store import Store
from foldwise.core.experiment.units import FinalFitUnit, FittedModelUnit, FittingUnit, FitUnit, SearchUnit
from foldwise.core.experiment.variants import MAIN
from foldwise.core.fitting.features import Features
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.run import Announce, Failure, Measure, measure_splits, reason_for, run_splits, tell_nobody
from foldwise.core.fitting.search_jobs import SearchStep, run_jobs
from foldwise.core.fitting.searches import stored as stored_inner_fits
from foldwise.core.fitting.split import FitContext
from foldwise.core.planning.workload import VARIANT_KINDS, models_to_fit
from foldwise.core.results.analyses.analysis import MeasuringAnalysis
from foldwise.core.splitting.plan import Plan
from foldwise_client.schemas.common import Reason


@dataclass(frozen=True)
class UnitInputs:
    """What a unit works on. Models are named by their positions in the request."""

    experiment: Experiment
    features: Features
    store: Store
    excluded: Collection[int]
    """The models that have failed, or that a race has dropped."""
    search_step: SearchStep
    reused: Mapping[int, Mapping[int, Fits]] = field(default_factory=dict)
    """Fits of earlier evaluations to copy: by model, and then by their first split."""
    crashed: Mapping[int, Reason] = field(default_factory=dict)
    """The models that sit this unit out, since they brought a worker's process down in it."""


@dataclass(frozen=True)
class RunOptions:
    """How a unit runs. None of this changes a score."""

    shortcuts: bool = True
    seconds: float = math.inf
    """No split or job starts after this long. The rest of the unit is left undone."""
    announce: Announce = tell_nobody
    threads: Callable[[bool], int] = field(default=lambda wanted: 1)
    """See `FitContext.threads`."""


@dataclass(frozen=True)
class UnitResult:
    done: FittingUnit
    """The unit, or its first part if time ran out."""
    positions: list[int]
    """The models that `arrays` holds."""
    arrays: dict[str, Array]
    fits_run: int
    fits_reused: int = 0
    failures: dict[int, Reason] = field(default_factory=dict)
    folds: list[FoldResult] = field(default_factory=list)
    fitted_model: bytes | None = None
    """A skops file. It is kept apart from `arrays`, since it can be large and only its download reads it."""


def run_unit(unit: FittingUnit, inputs: UnitInputs, options: RunOptions) -> UnitResult:
    """Do the fits of one unit. A fit that raises an error is reported in the result."""
    experiment = inputs.experiment
    context = FitContext(inputs.features, experiment.targets, experiment.request.cv, options.shortcuts, options.threads)
    models = models_to_fit(experiment, without=inputs.excluded)

    match unit:
        case FitUnit():
            return _fit_splits(unit, context, models, inputs, options)
        case SearchUnit():
            return _search(unit, context, models, inputs, options)
        case FinalFitUnit():
            return _fit_finally(unit, context, models, inputs, options)
        case FittedModelUnit():
            return _save_model(unit, inputs, options)


def _fit_splits(
    unit: FitUnit, context: FitContext, models: dict[int, ModelToFit], inputs: UnitInputs, options: RunOptions
) -> UnitResult:
    """Fit and score every model on the unit's splits, or let an analysis measure them there."""
    variant_kind = VARIANT_KINDS[unit.variant.kind]
    experiment = variant_kind.variant(inputs.experiment, unit.variant.number)
    context = replace(context, targets=experiment.targets)

    if isinstance(variant_kind, MeasuringAnalysis):
        models = {position: model for position, model in models.items() if variant_kind.can_measure(model)}
        measure = partial(variant_kind.measure, experiment)
        splits, arrays = _measure(measure, context, experiment.plan, unit.splits, models, inputs, options)
        return UnitResult(replace(unit, stop=splits.stop), list(models), arrays, fits_run=context.tally["fits"])

    is_main = unit.variant == MAIN
    decisions = inputs.search_step.decisions if is_main else {}
    models = {
        position: replace(model, known=inputs.reused.get(position, {}), decisions=decisions.get(position, {}))
        for position, model in models.items()
        if position not in inputs.crashed
    }
    splits, outcomes = run_splits(
        context, experiment.plan, unit.splits, models, announce=options.announce, seconds=options.seconds
    )

    fits = {position: outcome for position, outcome in outcomes.items() if isinstance(outcome, Fits)}
    scored = score_fits(experiment, splits, fits, list_folds=is_main, keep_predictions=variant_kind.keeps_predictions)

    # A fit that fails in another variant leaves a hole in that analysis, and does not fail the model.
    failures = {}
    for position, outcome in outcomes.items():
        if is_main and isinstance(outcome, Failure):
            failures[position] = outcome.reason
            scored.folds.append(failed_fold(experiment, position, outcome.split, outcome.reason))

    return UnitResult(
        done=replace(unit, stop=splits.stop),
        positions=list(fits),
        arrays=scored.arrays,
        fits_run=context.tally["fits"],
        fits_reused=sum(int(model_fits.records["reused"].sum()) for model_fits in fits.values()),
        failures=failures,
        folds=scored.folds,
    )


def _search(
    unit: SearchUnit, context: FitContext, models: dict[int, ModelToFit], inputs: UnitInputs, options: RunOptions
) -> UnitResult:
    """Make the inner fits of the unit's jobs. The planner reads them, and takes the searches further."""
    jobs = inputs.search_step.jobs[unit.start_job : unit.stop_job]
    done = run_jobs(context, inputs.experiment.plan, jobs, models, announce=options.announce, seconds=options.seconds)

    arrays = {}
    for position, fits in done.fits.items():
        arrays.update(stored_inner_fits.to_arrays(position, fits))
    return UnitResult(
        done=replace(unit, stop_job=unit.start_job + done.count),
        positions=list(done.fits),
        arrays=arrays,
        fits_run=context.tally["fits"],
        failures=done.failures,
    )


def _fit_finally(
    unit: FinalFitUnit, context: FitContext, models: dict[int, ModelToFit], inputs: UnitInputs, options: RunOptions
) -> UnitResult:
    """Fit one model on all rows, and predict the test table or else a forecast's future."""
    experiment = inputs.experiment
    table = inputs.store.table
    predicted = inputs.store.test_table
    if experiment.forecasts:
        predicted = predicted or Future(table, experiment)
        timeline = timeline_with(experiment, table, predicted)
        context = replace(context, targets=replace(context.targets, timeline=timeline))

    features = with_test_rows(experiment, inputs.features, table, predicted)
    context = replace(context, features=features)
    plan = final_plan(training_rows=experiment.targets.size, all_rows=len(features.numbers))

    models = {unit.position: models[unit.position]}
    measure = partial(fit_on_all_rows, experiment, inputs.store.test_table)
    if models[unit.position].members:
        measure = partial(fit_ensemble_on_all_rows, Predictions(experiment, inputs.store), inputs.excluded)
    _, arrays = _measure(measure, context, plan, range(1), models, inputs, options)
    return UnitResult(unit, list(models), arrays, fits_run=context.tally["fits"])


def _save_model(unit: FittedModelUnit, inputs: UnitInputs, options: RunOptions) -> UnitResult:
    """Make the final fit's file. The arrays describe it, or say why there is none."""
    position = unit.position

    def failed(reason: Reason) -> UnitResult:
        return UnitResult(unit, [position], {f"{position}.0.error": np.array(reason.message)}, fits_run=0)

    if position in inputs.crashed:
        return failed(inputs.crashed[position])

    options.announce(position, 0)
    options.threads(False)
    try:
        with warnings.catch_warnings(action="ignore"):
            predictions = Predictions(inputs.experiment, inputs.store)
            description, content = save_fitted_model(predictions, inputs.excluded, position)
    except Exception as error:
        return failed(reason_for(error))
    finally:
        options.announce(None, 0)

    arrays = {f"{position}.0.description": np.array(description.model_dump_json())}
    return UnitResult(unit, [position], arrays, fits_run=1, fitted_model=content)


def _measure(
    measure: Measure,
    context: FitContext,
    plan: Plan,
    splits: range,
    models: dict[int, ModelToFit],
    inputs: UnitInputs,
    options: RunOptions,
) -> tuple[range, dict[str, Array]]:
    """Call `measure` on each split and model. A model that has crashed gets the reason as its error."""
    healthy = {position: model for position, model in models.items() if position not in inputs.crashed}
    splits_done, arrays = measure_splits(
        context, plan, splits, healthy, measure, announce=options.announce, seconds=options.seconds
    )

    for position in models.keys() - healthy.keys():
        message = np.array(inputs.crashed[position].message)
        for split in splits_done:
            arrays[f"{position}.{split}.error"] = message
    return splits_done, arrays
