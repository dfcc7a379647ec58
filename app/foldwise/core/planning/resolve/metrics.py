"""Resolves `metrics`, and checks that the task and every model can give each metric that the request names."""

from collections.abc import Iterator
from typing import NamedTuple

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.training import Training
from foldwise.core.planning.resolve.column_models import responses_of_columns
from foldwise.core.planning.resolve.metric_names import require_costs, require_metric
from foldwise.core.planning.resolve.prediction_intervals import require_intervals, settle_interval_metrics
from foldwise.core.planning.resolve.survival import FollowUp, check_times
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Response
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import EvaluationRequest, Model

# An estimator gives a response if it has any of its methods.
METHODS: dict[Response, list[str]] = {
    "prediction": ["predict"],
    "ranking": ["decision_function", "predict_proba"],
    "probability": ["predict_proba"],
    "survival": ["predict_survival"],
}
RESPONSE_IN_WORDS: dict[Response, str] = {
    "prediction": "predicted labels",
    "ranking": "scores",
    "probability": "probabilities",
    "survival": "probabilities of survival",
    "interval": "prediction intervals",
}

# R² would mostly measure how far the series' levels differ.
FORECAST_METRICS = ("rmse", "mae", "mase")

# The responses that each model gives, by the model's name.
Responses = dict[str, set[Response]]


class MetricUse(NamedTuple):
    """One place where the request names a metric."""

    name: str
    field: str
    model: str | None = None
    """The one model that must give it. None stands for all."""


def resolve_metrics(request: EvaluationRequest, experiment: Experiment, follow_up: FollowUp | None) -> list[str]:
    """Check the metrics, or pick the defaults. Those that only a gate, a constraint or segments name come last."""
    responses = _responses_of_models(experiment)
    gate_metrics = [rule.metric for rule in request.gate.rules] if request.gate else []
    segment_metrics = request.analyses.segment_metrics

    for position, model in enumerate(experiment.request.models):
        if model.threshold is not None:
            _require_probabilities(model, responses, field=f"models.{position}.threshold")
    for use in _uses(request.metrics or [], gate_metrics, experiment):
        _check_use(use, experiment, responses)
        if follow_up is not None:
            check_times(METRICS[use.name], experiment, follow_up, field=use.field)

    metrics = request.metrics or _default_metrics(experiment, responses)
    _check_directions(metrics[0], experiment, responses)
    metrics = [*metrics, *settle_interval_metrics(METRICS[metrics[0]], experiment)]
    return list(dict.fromkeys([*metrics, *gate_metrics, *segment_metrics, *_metrics_of_constraints(experiment)]))


def require_one_series(name: str, experiment: Experiment, *, field: str) -> None:
    """Refuse the metric unless each series has one row for each timestamp."""
    timeline = experiment.targets.timeline
    if not experiment.resampling.forward:
        remedy = "Set `time` if the rows are one series, or else use wape."
    elif timeline is not None and timeline.repeated_pair() is not None:
        remedy = "Set `series` to the columns that tell series apart, or use wape."
    else:
        return
    message = f"{name} needs rows in time order, with one for each timestamp of a series."
    raise Invalid("metric_not_suited", message, remedy=remedy, field=field)


def check_metric_of_model(name: str, experiment: Experiment, model: str, *, field: str) -> None:
    """Refuse a metric that the task or this one model cannot give."""
    _check_use(MetricUse(name, field, model), experiment, _responses_of_models(experiment))


def models_without_probabilities(experiment: Experiment) -> list[str]:
    return _models_without("probability", _responses_of_models(experiment))


def _responses_of_models(experiment: Experiment) -> Responses:
    """Find what each model gives, unless it is external. A search gives only what all its candidates do."""
    training = Training(seed=0, labels=list(experiment.targets.labels), numbers=[], categories=[])
    responses = {}
    for name, specs in experiment.candidates.items():
        responses[name] = set(METHODS)
        for spec in specs:
            responses[name] &= _responses_of(build(spec.model, training))

    for model in experiment.request.models:
        if model.ensemble:
            responses[model.name] = set(METHODS)
        if model.columns is not None:
            responses[model.name] = responses_of_columns(model.columns, experiment.targets.task)
    return responses


def _responses_of(estimator: object) -> set[Response]:
    responses: set[Response] = set()
    for response, methods in METHODS.items():
        if any(hasattr(estimator, method) for method in methods):
            responses.add(response)
    return responses


def _models_without(response: Response, responses: Responses) -> list[str]:
    return [name for name, given in responses.items() if response not in given]


def _uses(asked: list[str], gate_metrics: list[str], experiment: Experiment) -> Iterator[MetricUse]:
    for name in dict.fromkeys([*gate_metrics, *asked]):
        yield MetricUse(name, field="metrics" if name in asked else "gate.rules")
    for name in experiment.request.analyses.segment_metrics:
        yield MetricUse(name, field="analyses.segments.metrics")

    for position, model in enumerate(experiment.request.models):
        if model.tune and model.tune.metric:
            yield MetricUse(model.tune.metric, field=f"models.{position}.tune.metric", model=model.name)
        for name in model.threshold_metrics:
            yield MetricUse(name, field=f"models.{position}.threshold", model=model.name)


def _metrics_of_constraints(experiment: Experiment) -> Iterator[str]:
    """A constraint holds on the inner folds, so its user needs to see what became of it on the test rows."""
    for model in experiment.request.models:
        if model.threshold_rule and model.threshold_rule.constraint:
            yield from model.threshold_metrics


def _check_use(use: MetricUse, experiment: Experiment, responses: Responses) -> None:
    task = experiment.targets.task
    metric = require_metric(use.name, task.kind, field=use.field)

    require_costs(metric, task)
    if experiment.targets.weight is not None and not metric.takes_weights:
        message = f"{use.name} cannot be computed with sample weights."
        remedy = "Choose another metric, or leave out `weight` and `exposure`."
        raise Invalid("weights_not_supported", message, remedy=remedy, field=use.field)

    if metric.needs == "interval":
        require_intervals(metric, experiment, chooses=use.model is not None, field=use.field)
        return

    for model in _models_without(metric.needs_on(task), responses):
        if use.model is None or use.model == model:
            message = f"{use.name} needs {RESPONSE_IN_WORDS[metric.needs]}, which {model} does not give."
            remedy = "Drop the metric, or choose an estimator that gives them."
            if experiment.is_one_test_set:
                remedy = "Drop the metric, or add a column of them to the model's `columns`."
            raise Invalid("metric_not_available", message, remedy=remedy, field=use.field)

    if metric.needs_one_series:
        require_one_series(use.name, experiment, field=use.field)


def _check_directions(primary: str, experiment: Experiment, responses: Responses) -> None:
    """Refuse a metric without a direction wherever one would have to say which of two scores is better."""
    example = _default_metrics(experiment, responses)[0]
    remedy = f"Put a metric such as {example} before it in `metrics`."
    METRICS[primary].require_direction("come first and rank the models", remedy=remedy, field="metrics")

    for position, model in enumerate(experiment.request.models):
        if model.tune and model.tune.metric:
            field = f"models.{position}.tune.metric"
            remedy = f"Tune by a metric such as {example}."
            METRICS[model.tune.metric].require_direction("choose a candidate", remedy=remedy, field=field)


def _require_probabilities(model: Model, responses: Responses, *, field: str) -> None:
    if model.name in _models_without("probability", responses):
        message = f"A threshold needs probabilities, which {model.name} does not give."
        remedy = "Leave it out, or wrap the model in CalibratedClassifierCV."
        raise Invalid("not_applicable", message, remedy=remedy, field=field)


def _default_metrics(experiment: Experiment, responses: Responses) -> list[str]:
    """Take those of the task's default metrics that every model can give."""
    targets = experiment.targets
    if experiment.forecasts and experiment.request.exposure is None:
        return list(FORECAST_METRICS)

    names = []
    for name in targets.task.default_metrics:
        needed = METRICS[name].needs_on(targets.task)
        if not _models_without(needed, responses):
            names.append(name)
    if not names:
        message = "No metric suits every model, since some give only labels and others only a ranking score."
        remedy = "Add a `prediction` column to the models that have only a `score`."
        raise Invalid("metric_not_available", message, remedy=remedy, field="models")

    if experiment.resampling.scheme.leaves_one_out and targets.group is None:
        # Only a mean over rows can rank and decide when each fold is one row.
        names.sort(key=lambda name: METRICS[name].per_row is None)
    return names
