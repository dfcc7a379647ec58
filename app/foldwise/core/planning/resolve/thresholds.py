"""Resolves a model's `threshold`: a fixed one, one that the inner folds choose, or a decision by expected cost."""

from foldwise.core.planning.resolve.metric_names import require_costs, require_metric
from foldwise.core.scoring.metric import Metric
from foldwise.core.tasks.task import Task
from foldwise_client.errors import Invalid
from foldwise_client.schemas.requests import ChosenThreshold, Model


def resolve_threshold(model: Model, task: Task, *, field: str) -> float | ChosenThreshold | None:
    """Check the model's `threshold` against the task, and say in it whether each row is decided by its own cost."""
    threshold = model.threshold
    if threshold is None:
        return None
    if isinstance(threshold, ChosenThreshold) and _is_by_expected_cost(threshold, task, field):
        require_costs(require_metric(threshold.metric, task.kind, field=field), task)
        return threshold.model_copy(update={"by_expected_cost": True})

    if not task.is_binary:
        remedy = "Leave it out."
        if task.predicts_classes:
            remedy = 'Leave it out, or give `costs` and set it to {"metric": "cost"} for the label of least cost.'
        raise Invalid("not_applicable", "A threshold needs two classes.", remedy=remedy, field=field)

    if isinstance(threshold, ChosenThreshold):
        _check_choice(threshold, task, field)
    return threshold


def _is_by_expected_cost(rule: ChosenThreshold, task: Task, field: str) -> bool:
    """Left to itself, a choice by cost is by expected cost wherever no one threshold can be the cheapest."""
    is_by_cost_alone = rule.metric == "cost" and not rule.bounded_metrics
    if rule.by_expected_cost is None:
        depends_on_row = task.costs is not None and task.costs.depends_on_row
        return is_by_cost_alone and task.predicts_classes and (depends_on_row or not task.is_binary)

    if rule.by_expected_cost and not is_by_cost_alone:
        message = "by_expected_cost needs the metric cost, and takes no at_least or at_most."
        raise Invalid("conflicting_fields", message, remedy="Leave by_expected_cost out.", field=field)
    return rule.by_expected_cost


def _check_choice(rule: ChosenThreshold, task: Task, field: str) -> None:
    metric = _metric_of_labels(rule.metric, task, field)
    remedy = "Choose by a metric such as f1 or recall, and bound this one in at_least or at_most."
    metric.require_direction("choose a threshold", remedy=remedy, field=field)

    for name in rule.bounded_metrics:
        possible = _metric_of_labels(name, task, field).range(task)
        least = max(rule.at_least.get(name, possible.low), possible.low)
        most = min(rule.at_most.get(name, possible.high), possible.high)
        if least > most:
            message = f"No threshold can give {rule.constraint}."
            remedy = f"Loosen the bound on {name}, which lies between {possible.low:g} and {possible.high:g}."
            raise Invalid("invalid_rule", message, remedy=remedy, field=field)


def _metric_of_labels(name: str, task: Task, field: str) -> Metric:
    metric = require_metric(name, task.kind, field=field)
    require_costs(metric, task)
    if metric.needs != "prediction":
        examples = "f1 or balanced_accuracy" if task.costs is None else "cost, f1 or balanced_accuracy"
        message = f"{name} is the same at every threshold."
        raise Invalid("metric_not_suited", message, remedy=f"Choose by {examples}.", field=field)
    return metric
