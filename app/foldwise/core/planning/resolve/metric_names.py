"""Looks up a metric that a request names, or refuses the name with the nearest one that would do."""

from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.plugins import plugin_metrics
from foldwise.core.tasks.task import TargetKind, Task
from foldwise_client.errors import Invalid, choices, quoted, suggest
from foldwise_client.searches import SCORERS

# Other names for our metrics, which spelling alone would match with the wrong one or with none.
OTHER_NAMES = {
    **SCORERS,
    "rmsle": "root_mean_squared_log_error",
    "msle": "mean_squared_log_error",
    **dict.fromkeys(("c_index", "cindex", "concordance_index", "concordance_index_censored"), "concordance"),
    "concordance_index_ipcw": "concordance_ipcw",
    "cumulative_dynamic_auc": "auc_at",
    "ibs": "integrated_brier",
    "sensitivity": "recall",
    "fpr": "false_positive_rate",
    "lift": "lift_at",
    "qwk": "quadratic_kappa",
    "tweedie": "mean_tweedie_deviance",
    **dict.fromkeys(("auc", "auroc", "auc_roc", "roc"), "roc_auc"),
    **dict.fromkeys(("pr_auc", "prauc", "auc_pr", "aucpr", "auprc", "ap"), "average_precision"),
    **dict.fromkeys(("cross_entropy", "binary_logloss", "mlogloss"), "log_loss"),
}
# Metrics' names are short, and a letter's difference is another metric, so a suggestion must be very close.
NAME_LIKENESS = 0.88


def require_metric(name: str, kind: TargetKind, *, field: str) -> Metric:
    """Look up a metric. Raise `Invalid` if there is none of that name, or if it does not suit the target."""
    suited = [metric.name for metric in METRICS.values() if kind in metric.kinds]
    if name not in METRICS:
        raise _unknown_metric(name, suited, field=field)

    metric = METRICS[name]
    if kind not in metric.kinds:
        # For f1 on three classes, these are f1_macro and the like.
        relatives = [other for other in suited if other.startswith(name)]
        message = f"{name} does not suit a {kind} target."
        raise Invalid("metric_not_suited", message, remedy=choices(relatives or suited), field=field)
    if metric.arguments.keys() - metric.argument_values.keys():
        raise _unknown_metric(name, suited, field=field)
    return metric


def require_costs(metric: Metric, task: Task) -> None:
    """Refuse a metric that needs `costs`, if the request has none."""
    if not metric.needs_costs or task.costs is not None:
        return
    if task.is_binary:
        remedy = 'Set costs, as in {"false_negative": 5, "false_positive": 1}.'
    else:
        remedy = "Set costs.matrix, with a cost for each actual and predicted label."
    raise Invalid("missing_field", f"The metric {metric.name} needs `costs`.", remedy=remedy, field="costs")


def _unknown_metric(name: str, suited: list[str], *, field: str) -> Invalid:
    if name in plugin_metrics().broken:
        message = f"The plug-in for the metric {quoted(name)} failed to load."
        return Invalid("unknown_metric", message, remedy="Ask the operator, whose log has the cause.", field=field)

    base_name = name.partition("(")[0].strip()
    if base_name not in METRICS:
        remedy = suggest(_in_our_spelling(name), suited, likeness=NAME_LIKENESS)
        return Invalid("unknown_metric", f"There is no metric {quoted(name)}.", remedy=remedy, field=field)

    base = METRICS[base_name]
    forms = [f"{base.name}({argument}=X), where X is {allowed.text}" for argument, allowed in base.arguments.items()]
    spelling = " or ".join(forms) if forms else base.name
    message = f"{quoted(name)} is not a form of {base.name}."
    if name == base.name:
        message = f"{name} needs its {' and '.join(base.arguments)}."
    return Invalid("unknown_metric", message, remedy=f"Write {spelling}.", field=field)


def _in_our_spelling(name: str) -> str:
    """Turn another library's name for a metric, such as neg_brier_score, into ours as far as that is known."""
    plain = name.lower().replace("-", "_").removeprefix("neg_")
    if plain not in OTHER_NAMES:
        plain = plain.removesuffix("_score")
    return OTHER_NAMES.get(plain, plain)
