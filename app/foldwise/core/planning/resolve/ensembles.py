"""Resolves and checks an `ensemble`: its members, and the metric that chooses its weights."""

from collections.abc import Sequence

from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.sources import source_of
from foldwise.core.planning.resolve.metric_names import require_metric
from foldwise.core.planning.resolve.metrics import check_metric_of_model, models_without_probabilities
from foldwise.core.planning.resolve.prediction_intervals import resolve_interval
from foldwise.core.planning.resolve.thresholds import resolve_threshold
from foldwise.core.scoring.metric import Metric
from foldwise.core.tasks.task import Task
from foldwise_client.errors import Invalid, in_words, quoted, unknown
from foldwise_client.schemas.requests import Ensemble, Model

FIELDS_OF_AN_ENSEMBLE = {"name", "ensemble", "threshold", "prediction_interval"}


def resolve_ensemble(position: int, models: Sequence[Model], names: Sequence[str], task: Task) -> ResolvedModel:
    """Resolve the ensemble at this position. `names` holds the name of each of the request's models."""
    model = models[position]
    field = f"models.{position}"
    assert model.ensemble is not None

    if not task.predicts_classes and not task.predicts_numbers:
        message = f"An ensemble is for classification and regression, and this task is {task.name}."
        raise Invalid("not_applicable", message, remedy="Leave the ensemble out.", field=f"{field}.ensemble")

    other_fields = list(model.model_dump(exclude=FIELDS_OF_AN_ENSEMBLE, exclude_defaults=True))
    if other_fields:
        message = f"An ensemble takes only a name, a threshold and an interval, and not {in_words(other_fields)}."
        remedy = "Remove that from the ensemble. Each member has settings of its own."
        raise Invalid("conflicting_fields", message, remedy=remedy, field=f"{field}.{other_fields[0]}")

    members = _members(model.ensemble, dict(zip(names, models, strict=True)), field=f"{field}.ensemble.of")
    return ResolvedModel(
        name=names[position],
        ensemble=Ensemble(of=members, metric=model.ensemble.metric),
        threshold=resolve_threshold(model, task, field=f"{field}.threshold"),
        prediction_interval=resolve_interval(model, task, field=field),
    )


def _members(ensemble: Ensemble, models: dict[str, Model], *, field: str) -> list[str]:
    """Name the members in the order of the request's models, which settles ties between them."""
    possible = [name for name, model in models.items() if source_of(model).can_fit and not model.ensemble]
    for name in ensemble.of or []:
        if name not in models:
            raise unknown("model", name, possible, field=field)
        if name not in possible:
            cause = "is an ensemble itself" if models[name].ensemble else "is not fitted by the service"
            message = f"{quoted(name)} {cause}, so it cannot be a member."
            raise Invalid("not_applicable", message, remedy="Leave it out of `of`.", field=field)

    members = [name for name in possible if ensemble.of is None or name in ensemble.of]
    if len(members) < 2:
        message = f"An ensemble needs two or more members that the service fits, and this one has {len(members)}."
        remedy = "Add models with an `estimator` or a `pipeline` to `models`, or leave the ensemble out."
        if len(possible) >= 2:
            remedy = "Name two different models in `of`."
        raise Invalid("not_applicable", message, remedy=remedy, field=field)
    return members


def finish_ensembles(experiment: Experiment) -> None:
    """Check that the members' predictions can be averaged, and settle each ensemble's metric."""
    for model in experiment.ensembles:
        assert model.ensemble is not None
        field = f"models.{experiment.request.position(model.name)}.ensemble"
        if experiment.targets.task.predicts_classes:
            _require_probabilities(experiment, model, field=f"{field}.of")

        if model.ensemble.metric is None:
            model.ensemble.metric = _default_metric(experiment.primary, experiment.targets.task)
        else:
            _check_metric(experiment, model, model.ensemble.metric, field=f"{field}.metric")


def _require_probabilities(experiment: Experiment, model: ResolvedModel, *, field: str) -> None:
    without = models_without_probabilities(experiment)
    lacking = [member.name for member in experiment.members_of(model).values() if member.name in without]
    if lacking:
        message = f"An ensemble averages probabilities, and there are none from {in_words(lacking)}."
        remedy = "Name only the other models in `of`, or wrap such a model in CalibratedClassifierCV."
        raise Invalid("not_applicable", message, remedy=remedy, field=field)


def _default_metric(primary: Metric, task: Task) -> str:
    """Take the primary metric if every prediction moves it. Counts of labels and ranks are too coarse to weigh by."""
    if task.predicts_classes:
        is_mean_loss = primary.needs == "probability" and primary.per_row is not None and primary.is_loss
        return primary.name if is_mean_loss else "log_loss"
    return "mse" if primary.orders_rows or primary.is_extreme or primary.needs == "interval" else primary.name


def _check_metric(experiment: Experiment, model: ResolvedModel, name: str, *, field: str) -> None:
    task = experiment.targets.task
    metric = require_metric(name, task.kind, field=field)
    metric.require_direction("choose the weights", remedy="Leave it out.", field=field)
    if task.predicts_classes and metric.needs == "prediction":
        message = f"{name} scores labels, and the weights are chosen on probabilities."
        remedy = "Leave it out, or choose by log_loss or brier."
        if task.is_binary:
            remedy += f" To decide the labels by {name}, give the ensemble a `threshold` with that metric."
        raise Invalid("metric_not_suited", message, remedy=remedy, field=field)
    check_metric_of_model(name, experiment, model.name, field=field)
