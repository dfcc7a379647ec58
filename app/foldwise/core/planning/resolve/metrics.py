"""Resolves `metrics`, and checks that the task and every model can give each one."""

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.training import Training
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.tasks.task import TargetKind
from foldwise_client.errors import Invalid, choices, quoted, suggest
from foldwise_client.schemas.requests import EvaluationRequest, Model
from foldwise_client.searches import SCORERS

# Other names for our metrics, which spelling alone would match with the wrong one or with none.
LONG_NAMES = {
    **SCORERS,
    "rmsle": "root_mean_squared_log_error",
    "msle": "mean_squared_log_error",
    "sensitivity": "recall",
    **dict.fromkeys(("auc", "auroc", "auc_roc", "roc"), "roc_auc"),
    **dict.fromkeys(("pr_auc", "prauc", "auc_pr", "aucpr", "auprc", "ap"), "average_precision"),
    **dict.fromkeys(("cross_entropy", "binary_logloss", "mlogloss"), "log_loss"),
}
METHODS = {
    "prediction": ["predict"],
    "ranking": ["decision_function", "predict_proba"],
    "probability": ["predict_proba"],
}


def resolve_metrics(request: EvaluationRequest, experiment: Experiment) -> list[str]:
    """Checks the metrics, or picks the defaults. One that only the gate names is added at the end."""
    targets, kind = experiment.targets, experiment.targets.task.kind
    training = Training(0, list(targets.labels), [], [])
    built = [(name, build(spec.model, training)) for name, specs in experiment.candidates.items() for spec in specs]

    def lacking(metric: Metric, only: str | None = None) -> str | None:
        models = ((name, one) for name, one in built if only in (None, name))
        return next((name for name, one in models if not any(hasattr(one, way) for way in METHODS[metric.needs])), None)

    asked = dict.fromkeys(request.metrics or [], "metrics")
    ruled = {rule.metric: "gate.rules" for rule in request.gate.rules} if request.gate else {}
    wanted: list[tuple[str, str, str | None]] = [(name, field, None) for name, field in (ruled | asked).items()]
    for position, one in enumerate(experiment.request.models):
        wanted += (
            [(one.tune.metric, f"models.{position}.tune.metric", one.name)] if one.tune and one.tune.metric else []
        )
    for position, one in enumerate(experiment.request.models):
        if one.threshold is not None:
            _check_threshold(one, kind, bool(lacking(METRICS["brier"], one.name)), f"models.{position}.threshold")
            wanted += [(one.threshold_metric, f"models.{position}.threshold", one.name)] if one.threshold_metric else []
    for name, field, only in wanted:
        if name == "cost" and targets.costs is None:
            remedy = 'Set costs, as in {"false_negative": 5, "false_positive": 1}.'
            raise Invalid("missing_field", "The metric cost needs `costs`.", remedy=remedy, field="costs")
        if model := lacking(require_metric(name, kind, field=field), only):
            raise Invalid(
                "metric_not_available",
                f"{name} needs {'probabilities' if METRICS[name].needs == 'probability' else 'scores'}, "
                f"which {model} does not give.",
                remedy="Drop the metric, or choose an estimator that gives them.",
                field=field,
            )
        if METRICS[name].needs_one_series:
            require_one_series(name, experiment, field=field)
    defaults = [name for name in targets.task.default_metrics if not lacking(METRICS[name])]
    if experiment.resampling.scheme.leaves_one_out and targets.group is None:
        # Only a mean over rows can rank and decide when each fold is one row.
        defaults.sort(key=lambda name: METRICS[name].per_row is None)
    return list(dict.fromkeys([*(asked or defaults), *ruled]))


def _check_threshold(model: Model, kind: TargetKind, lacks_probabilities: bool, field: str) -> None:
    if kind != "binary" or lacks_probabilities:
        message = "A threshold needs two classes, and a model that gives probabilities."
        remedy = "Leave it out, or wrap the model in CalibratedClassifierCV."
        raise Invalid("not_applicable", message, remedy=remedy, field=field)
    if (name := model.threshold_metric) and require_metric(name, kind, field=field).needs != "prediction":
        message = f"{name} is the same at every threshold."
        raise Invalid("metric_not_suited", message, remedy="Choose by cost, f1 or balanced_accuracy.", field=field)


def require_one_series(name: str, experiment: Experiment, *, field: str) -> None:
    time = experiment.targets.time
    if not experiment.resampling.forward or (time is not None and time.max() + 1 < len(time)):
        message = f"{name} needs one series in time order, with one row for each timestamp."
        remedy = "Set `time`, or use wape for a table of several series."
        raise Invalid("metric_not_suited", message, remedy=remedy, field=field)


def require_metric(name: str, kind: TargetKind, *, field: str) -> Metric:
    suited = [metric.name for metric in METRICS.values() if kind in metric.kinds]
    if name not in METRICS and (base := METRICS.get(name.partition("(")[0].strip())):
        forms = [f"{base.name}({one}=X), where X is {allowed.text}" for one, allowed in base.arguments.items()]
        remedy = f"Write {' or '.join(forms) or base.name}."
        raise Invalid("unknown_metric", f"{quoted(name)} is not a form of {base.name}.", remedy=remedy, field=field)
    if name not in METRICS:
        plain = name.lower().replace("-", "_").removeprefix("neg_")
        ours = LONG_NAMES.get(plain) or LONG_NAMES.get(plain := plain.removesuffix("_score"), plain)
        # Metrics' names are short, and a letter's difference is another metric.
        remedy = suggest(ours, suited, likeness=0.88)
        raise Invalid("unknown_metric", f"There is no metric {quoted(name)}.", remedy=remedy, field=field)
    if kind not in METRICS[name].kinds:
        message = f"{name} does not suit a {kind} target."
        raise Invalid(
            "metric_not_suited",
            message,
            remedy=choices([one for one in suited if one.startswith(name)] or suited),
            field=field,
        )
    return METRICS[name]
