"""The final fit: one model's whole procedure, run once more on all rows after cross-validation has ended.

It gives the model to ship, and that model's predictions for a test table. `results/final_fit.py` reports on it.
"""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.data.row_data import read_cost_values
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.units import FinalFitUnit
from foldwise.core.fitting.early_stopping import validation_rows
from foldwise.core.fitting.fit import fit
from foldwise.core.fitting.forecast import with_lags
from foldwise.core.fitting.grids import predict
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.prediction_intervals import Calibration, Members, calibrate, with_calibration
from foldwise.core.fitting.searches.tuning import decide
from foldwise.core.fitting.split import Split
from foldwise.core.fitting.thresholds import at_least_cost
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.plan import UNTESTED, Plan
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.errors import Invalid, unknown
from foldwise_client.schemas.common import Reason

NO_MODEL = Reason(code="model_failed", message="The model failed, or none that can be shipped has a complete score.")


class FinalMember(NamedTuple):
    """One member of an ensemble, as the final fit chose it. Its `choice` and `rounds` are as in `Final`."""

    position: int
    weight: float
    choice: int
    rounds: dict[str, Any]


@dataclass(frozen=True)
class Final:
    """What the final fit chose and predicted."""

    position: int
    choice: int
    """The candidate that its search chose."""
    threshold: float | None
    rounds: dict[str, Any]
    """The parameters that take the place of early stopping."""
    outputs: Outputs | None
    """For the rows of the test table, or else for a forecast's `Future`."""
    members: tuple[FinalMember, ...] = ()
    """For an ensemble: the members that have any weight."""
    calibration: Calibration | None = None
    """The half widths of its prediction intervals, if it has any."""


def check_final_fit(experiment: Experiment) -> None:
    """Refuse a final fit of a model that does not exist, or that cannot be fitted on all rows."""
    options = experiment.request.analyses.final_fit
    if options is None:
        return

    names = [model.name for model in experiment.request.models]
    if options.model is not None and options.model not in names:
        raise unknown("model", options.model, names, field="analyses.final_fit.model")

    if not _eligible_positions(experiment, options.model):
        raise Invalid(
            "not_applicable",
            "An external model or SeasonalNaive cannot be fitted on all rows here, alone or in an ensemble.",
            remedy="Name another model, or leave it out.",
            field="analyses.final_fit",
        )


def shippable(experiment: Experiment) -> list[str]:
    """Name the models that can be fitted on all rows and taken away."""
    names = []
    for name, specs in experiment.candidates.items():
        needs_future = specs[0].estimator.adapter.takes_time
        if experiment.forecasts or not needs_future:
            names.append(name)

    for ensemble in experiment.ensembles:
        if all(member.name in names for member in experiment.members_of(ensemble).values()):
            names.append(ensemble.name)
    return names


def best_position(predictions: Predictions, failed: Collection[int], asked: str | None = None) -> int | None:
    """Find the position of the model that is asked for, or else of the best model that can be shipped."""
    experiment = predictions.experiment
    eligible = _eligible_positions(experiment, asked)
    finished = [position for position in eligible if position not in failed and position not in predictions.dropped]
    if len(finished) == 1:
        return finished[0]

    merits = {}
    for position in finished:
        mean_score = predictions.scores(position)[:, 0].mean()
        if np.isfinite(mean_score):
            merits[position] = experiment.primary.sign * mean_score
    return max(merits, key=lambda position: merits[position], default=None)


def pending_final_fit(predictions: Predictions, failed: Collection[int]) -> FinalFitUnit | None:
    """Give the unit of the final fit, if the request asks for one and it has not run yet."""
    options = predictions.experiment.request.analyses.final_fit
    if options is None:
        return None

    position = best_position(predictions, failed, options.model)
    if position is None or predictions.final_fit_arrays(position) is not None:
        return None
    return FinalFitUnit(position)


def final_plan(training_rows: int, all_rows: int) -> Plan:
    """Make a plan of one split, in which the first rows train and the rest are predicted."""
    test_fold = np.zeros(all_rows, dtype=int)
    test_fold[:training_rows] = UNTESTED
    return Plan.of([test_fold], 1)


def fit_on_all_rows(
    experiment: Experiment, test_table: Table | None, split: Split, model: ModelToFit
) -> dict[str, Array]:
    """Tune and fit a model on the one split of `final_plan`. Give the arrays that `read_final_fit` reads."""
    # A search that shares the outer folds takes those of the first repeat.
    with_outer_folds = replace(split, partition=experiment.plan.test_fold[0])
    decision = decide(with_outer_folds, model)
    spec = model.candidates[decision.choice]
    rounds = rounds_on_all_rows(split, spec)

    outputs = predict(split, spec.with_params(**rounds), decision.threshold)
    outputs = decided_by_cost(experiment, test_table, model, outputs)

    chosen = json.dumps([decision.choice, decision.threshold, rounds])
    return {"chosen": np.array(chosen), **output_arrays(with_outer_folds, model, [(spec, 1)], outputs)}


def output_arrays(split: Split, model: ModelToFit, members: Members, outputs: Outputs) -> dict[str, Array]:
    """Name the final fit's predictions for storing. Any prediction intervals are added, with their half widths."""
    if model.interval is None:
        return outputs.arrays()
    calibration = calibrate(split, model, members)
    outputs = with_calibration(split, model.interval, calibration, outputs)
    return {"calibration": np.array(json.dumps(asdict(calibration))), **outputs.arrays()}


def rounds_on_all_rows(split: Split, spec: ModelSpec) -> dict[str, Any]:
    """Let early stopping find the number of rounds. The shipped model then trains on all rows for as long."""
    split_for_spec = split.for_spec(spec)
    if spec.lags:
        lagged = with_lags(split_for_spec, spec)
        split_for_spec = lagged.split
        spec = lagged.spec
    if not validation_rows(split_for_spec, spec):
        return {}
    stopped_early = fit(split_for_spec, spec)
    return dict(spec.estimator.adapter.without_early_stopping(stopped_early))


def decided_by_cost(experiment: Experiment, test_table: Table | None, model: ModelToFit, outputs: Outputs) -> Outputs:
    """Give each row of the test table its label of least expected cost, if the model decides so."""
    if not model.decides_by_cost or test_table is None:
        return outputs
    all_rows = np.arange(test_table.rows)
    cost_values = read_cost_values(test_table, experiment.request, all_rows)
    return at_least_cost(outputs, experiment.targets.task, cost_values)


def read_final_fit(predictions: Predictions, failed: Collection[int]) -> Final | Reason | None:
    """Read the final fit of a finished evaluation, or why it failed. None means that none was asked for."""
    options = predictions.experiment.request.analyses.final_fit
    if options is None:
        return None

    position = best_position(predictions, failed, options.model)
    arrays = None if position is None else predictions.final_fit_arrays(position)
    if position is None or arrays is None:
        return NO_MODEL
    if "error" in arrays:
        return Reason(code="fit_failed", message=str(arrays["error"]))

    choice, threshold, rounds = json.loads(str(arrays.pop("chosen")))
    members = tuple(FinalMember(*member) for member in json.loads(str(arrays.pop("members", "[]"))))
    calibration = Calibration(**json.loads(str(arrays.pop("calibration")))) if "calibration" in arrays else None
    outputs = Outputs(**arrays) if options.test_dataset_id or predictions.experiment.forecasts else None
    return Final(position, choice, threshold, rounds, outputs, members, calibration)


def _eligible_positions(experiment: Experiment, asked: str | None) -> list[int]:
    names = shippable(experiment)
    if asked is not None:
        names = [name for name in names if name == asked]
    return [experiment.request.position(name) for name in names]
