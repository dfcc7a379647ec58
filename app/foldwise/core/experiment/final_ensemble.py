"""The final fit of an ensemble: its weights are chosen on all rows, and the members that have any are fitted."""

import json
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.experiment.final_fit import FinalMember, decided_by_cost, output_arrays, rounds_on_all_rows
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.fitting.ensembles import (
    choose_candidates,
    choose_mixture,
    mixture_from,
    weighted_mean,
    weighted_specs,
)
from foldwise.core.fitting.grids import predict
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.out_of_fold import OutOfFold
from foldwise.core.fitting.searches.tuning import decide
from foldwise.core.fitting.split import Split
from foldwise.core.fitting.thresholds import at_threshold


def fit_ensemble_on_all_rows(
    predictions: Predictions, failed: Collection[int], split: Split, ensemble: ModelToFit
) -> dict[str, Array]:
    """Fit an ensemble on the one split of `final_plan`, without its failed members. See `read_final_fit`."""
    experiment = predictions.experiment
    healthy = {position: member for position, member in ensemble.members.items() if position not in failed}
    if not healthy:
        raise ValueError("Every member has failed on some fold.")
    ensemble = replace(ensemble, members=healthy)
    split = replace(split, partition=experiment.plan.test_fold[0])

    if experiment.out_of_fold_plan.shared:
        # The inner folds of all rows are the first repeat's folds, whose predictions are stored.
        stored = {position: _first_repeat(predictions, position) for position in healthy}
        mixture = mixture_from(split, ensemble, stored)
        choices = {position: decide(split, healthy[position]).choice for position in mixture.used}
    else:
        choices = choose_candidates(split, ensemble)
        mixture = choose_mixture(split, ensemble, choices)

    members = []
    member_outputs = {}
    for position, weight in mixture.used.items():
        split.before_inner_fit()
        spec = healthy[position].candidates[choices[position]]
        rounds = rounds_on_all_rows(split, spec)
        member_outputs[position] = predict(split, spec.with_params(**rounds), None)
        members.append(FinalMember(position, weight, choices[position], rounds))

    outputs = at_threshold(weighted_mean(mixture, member_outputs), mixture.threshold, experiment.targets.positive)
    outputs = decided_by_cost(experiment, predictions.store.test_table, ensemble, outputs)

    predicted = output_arrays(split, ensemble, weighted_specs(ensemble, choices, mixture), outputs)

    chosen = json.dumps([0, mixture.threshold, {}])
    return {"chosen": np.array(chosen), "members": np.array(json.dumps(members)), **predicted}


def _first_repeat(predictions: Predictions, position: int) -> OutOfFold:
    plan = predictions.experiment.plan
    rows, _ = plan.tested(0, plan.folds)
    fits = predictions.fits(position).cut(0, plan.folds)
    return OutOfFold(rows, fits.outputs)
