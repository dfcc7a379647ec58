"""Scores a guess that ignores the features, such as the training rows' mean or class shares. It needs no fit."""

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.fitting.thresholds import at_least_cost
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.targets import Targets

NAME = "guessing"


def guessing(predictions: Predictions) -> FoldScores:
    """Score the guess on every split, by the primary metric."""
    experiment = predictions.experiment
    metric = experiment.primary
    if experiment.is_one_test_set:
        return _guessing_on_test_set(predictions)
    if metric.score_of_guessing is not None:
        return FoldScores(NAME, np.full(experiment.plan.size, metric.score_of_guessing))

    predicted = _guesses(predictions, _guess_of_each_split(predictions))
    return FoldScores(NAME, metric.score(predicted))


def _guessing_on_test_set(predictions: Predictions) -> FoldScores:
    """Without training rows, guess the constant that suits the test rows themselves. It can be paired with a model."""
    targets = predictions.experiment.targets
    metric = predictions.experiment.primary
    predicted = _guesses(predictions, _guess_from(targets, np.arange(targets.size)))

    scores = metric.score(predicted)
    if np.isnan(scores).any() and metric.score_of_guessing is not None:
        return FoldScores(NAME, np.array([metric.score_of_guessing]))
    return predictions.with_rows(FoldScores(NAME, scores, predicted=predicted), metric, "paired_rows")


def _guesses(predictions: Predictions, guesses: Outputs) -> PredictedRows:
    """Give every tested row the guess of its split."""
    experiment = predictions.experiment
    metric = experiment.primary
    # Probabilities for every row would take much memory for nothing.
    if metric.needs == "prediction" and not metric.needs_costs:
        guesses = Outputs(guesses.prediction)

    tested_rows, split_of_prediction = predictions.tested
    guesses = guesses.take(split_of_prediction)
    if metric.needs_costs:
        guesses = at_least_cost(guesses, experiment.targets.task, experiment.targets.cost_values_of(tested_rows))
    return predictions.by_split(guesses)


def _guess_of_each_split(predictions: Predictions) -> Outputs:
    targets = predictions.experiment.targets
    plan = predictions.experiment.plan
    if not targets.task.has_baseline_sums:
        return Outputs.join([_guess_from(targets, plan.split(index)[0]) for index in range(plan.size)])
    with np.errstate(all="ignore"):
        return targets.task.baseline_outputs(_training_sums(predictions))


def _guess_from(targets: Targets, rows: Ints) -> Outputs:
    if not targets.task.has_baseline_sums:
        return targets.task.baseline_of(targets.row_data.take(rows))
    with np.errstate(all="ignore"):
        return targets.task.baseline_outputs(_sums(targets, rows))


def _training_sums(predictions: Predictions) -> Floats:
    """Sum up each split's training rows, as the task's baseline needs."""
    targets = predictions.experiment.targets
    plan = predictions.experiment.plan

    if plan.trains is None:
        # A row trains wherever it is not tested.
        test_rows, split = predictions.tested
        test_sums = _sums_by_split(targets, test_rows, split, plan.size)
        return _sums(targets, np.arange(targets.size)) - test_sums

    sums = []
    for index in range(plan.size):
        train, _ = plan.split(index)
        sums.append(_sums(targets, train))
    return np.vstack(sums)


def _sums(targets: Targets, rows: Ints) -> Floats:
    return _sums_by_split(targets, rows, np.zeros_like(rows), splits=1)


def _sums_by_split(targets: Targets, rows: Ints, split: Ints, splits: int) -> Floats:
    weight = np.ones(len(rows)) if targets.weight is None else targets.weight[rows]
    return targets.task.baseline_sums(targets.y[rows], weight, split, splits)
