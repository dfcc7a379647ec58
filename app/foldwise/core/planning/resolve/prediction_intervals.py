"""Checks each model's `prediction_interval`, and the metrics that need one."""

import math
from collections.abc import Sequence

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.conformal import errors_needed
from foldwise.core.fitting.models import IntervalRule
from foldwise.core.fitting.prediction_intervals import forecast_folds, too_few_errors
from foldwise.core.models.lags import LagSpec
from foldwise.core.planning.resolve.series import require_history
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.interval_metrics import INTERVAL_METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.splitting.inner import inner_plan_of
from foldwise.core.tasks.task import Task
from foldwise_client.errors import Invalid, in_words
from foldwise_client.schemas.requests import Model, PredictionInterval

ADD_AN_INTERVAL = '`prediction_interval`, such as {"coverage": 0.9}'


def resolve_interval(model: Model, task: Task, *, field: str) -> PredictionInterval | None:
    if model.prediction_interval is not None and not task.predicts_numbers:
        message = f"A prediction interval is for regression, and this task is {task.name}."
        remedy = "Leave it out, or set `task` to regression if the target is an amount."
        raise Invalid("not_applicable", message, remedy=remedy, field=f"{field}.prediction_interval")
    return model.prediction_interval


def require_intervals(metric: Metric, experiment: Experiment, *, chooses: bool, field: str) -> None:
    """Refuse a metric of intervals that no model has, or that `chooses` within a model. Some models may lack them."""
    if chooses:
        message = f"{metric.name} cannot choose anything on the inner folds, whose predictions have no intervals."
        raise Invalid("metric_not_suited", message, remedy="Choose by a metric such as rmse or mae.", field=field)
    if any(model.prediction_interval for model in experiment.request.models):
        return
    message = f"{metric.name} needs prediction intervals, and no model has any."
    remedy = f"Drop the metric, or give a model that the service fits a {ADD_AN_INTERVAL}."
    raise Invalid("metric_not_available", message, remedy=remedy, field=field)


def settle_interval_metrics(primary: Metric, experiment: Experiment) -> list[str]:
    """Check the metrics of intervals that rank or gate. Name those that are reported without being asked for."""
    request = experiment.request
    if not any(model.prediction_interval for model in request.models):
        return []

    if primary.needs == "interval":
        require_comparable(primary, request.models, field="metrics")
        for model in request.models:
            if model.tune and not model.tune.metric and not model.tune.scoring:
                # A search's own fits have no intervals.
                model.tune = model.tune.model_copy(update={"metric": experiment.targets.task.default_metrics[0]})

    gate = request.gate
    for rule in gate.rules if gate else []:
        assert gate is not None
        if METRICS[rule.metric].needs == "interval":
            is_between_two = rule.require in ("better", "not_worse")
            names = (gate.challenger, gate.champion) if is_between_two else (gate.challenger,)
            judged = [model for model in request.models if model.name in names]
            require_comparable(METRICS[rule.metric], judged, field="gate.rules")
    return [metric.name for metric in INTERVAL_METRICS]


def require_comparable(metric: Metric, models: Sequence[Model], *, field: str) -> None:
    """Refuse to decide between models by a metric of intervals, unless all have intervals of the same coverage."""
    without = [str(model.name) for model in models if model.prediction_interval is None]
    if without:
        message = f"{metric.name} needs prediction intervals, and there are none from {in_words(without)}."
        remedy = f"Decide by another metric, or give each of these models a {ADD_AN_INTERVAL}."
        raise Invalid("metric_not_available", message, remedy=remedy, field=field)

    coverages = {model.prediction_interval.coverage for model in models if model.prediction_interval}
    if len(coverages) > 1:
        message = f"{metric.name} cannot compare intervals that aim at different coverages."
        remedy = "Decide by another metric, or give the models the same prediction_interval.coverage."
        raise Invalid("metric_not_suited", message, remedy=remedy, field=field)


def check_intervals(experiment: Experiment) -> None:
    """Refuse an interval for which the smallest training set has too few rows, or too little history for the lags."""
    smallest_split = int(experiment.plan.train_sizes.argmin())
    for position, model in enumerate(experiment.request.models):
        rule = experiment.interval_rule(model)
        if rule is None:
            continue
        field = f"models.{position}.prediction_interval"
        inner_folds = _inner_folds(experiment, smallest_split, rule)
        errors = _count_errors(experiment, inner_folds)
        if errors < errors_needed(rule.coverage):
            message = too_few_errors(errors, rule.coverage)
            raise Invalid("too_few_rows", message, remedy=_remedy(errors, field), field=field)

        for lags in _lags_to_refit(experiment, model, rule):
            for train, _ in inner_folds:
                place = f"An inner fold for the prediction interval of {model.name}"
                require_history(experiment.targets, train, lags, place=place, field=field)


def _inner_folds(experiment: Experiment, split: int, rule: IntervalRule) -> list[tuple[Ints, Ints]]:
    """List the training and test rows of the inner fits, from whose errors one split's intervals would be made."""
    targets = experiment.targets
    train, test = experiment.plan.split(split)
    if rule.steps:
        return list(forecast_folds(targets, train, test, rule))

    inner_plan = inner_plan_of(targets, experiment.request.cv, experiment.out_of_fold_plan, experiment.plan, split)
    inner_splits = map(inner_plan.split, range(inner_plan.size))
    return [(train[inner_train], train[inner_test]) for inner_train, inner_test in inner_splits]


def _count_errors(experiment: Experiment, inner_folds: Sequence[tuple[Ints, Ints]]) -> int:
    """Count the inner predictions of rows with any weight."""
    targets = experiment.targets
    has_weight = np.ones(targets.size, dtype=bool) if targets.weight is None else targets.weight > 0
    return sum(int(has_weight[test].sum()) for _, test in inner_folds)


def _lags_to_refit(experiment: Experiment, model: ResolvedModel, rule: IntervalRule) -> list[LagSpec]:
    """List the lags that every inner fold of a model's interval must have the history for."""
    if model.ensemble and not rule.steps:
        # The same folds choose its weights, and a member that they cannot fit gets none.
        return []
    members = experiment.members_of(model).values() or [model]
    all_lags = [LagSpec.of(member.lags) for member in members]
    return [lags for lags in all_lags if lags is not None]


def _remedy(errors: int, field: str) -> str:
    highest_coverage = math.floor(100 * errors / (errors + 1)) / 100
    if highest_coverage < 0.5:
        return "Give each fold more rows to train on, or do without the interval."
    return f"Set {field}.coverage to {highest_coverage:g}, or give each fold more rows to train on."
