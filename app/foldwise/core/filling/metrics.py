"""Fills in `metrics`, and checks that the task and every model can give each one."""

from foldwise.core.fitting.candidates import search_points, settings_at
from foldwise.core.fitting.catalog import estimators
from foldwise.core.sample import Sample
from foldwise.core.scoring.metrics import METRICS, Kind, Metric, kind_of
from foldwise.errors import Invalid, listed, quoted, suggest
from foldwise.schemas.filled import FilledCV, FilledModel
from foldwise.schemas.requests import EvaluationRequest

DEFAULTS: dict[Kind, list[str]] = {
    "binary": ["roc_auc", "accuracy", "log_loss"],
    "multiclass": ["accuracy", "balanced_accuracy", "log_loss"],
    "regression": ["rmse", "mae", "r2"],
}
# Other names for our metrics, which spelling alone would match with the wrong one or with none.
LONG_NAMES = {
    "brier_score": "brier",
    "matthews_corrcoef": "mcc",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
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


def fill_metrics(request: EvaluationRequest, sample: Sample, cv: FilledCV, models: list[FilledModel]) -> list[str]:
    """A metric that only the gate names is added at the end."""
    kind = kind_of(sample.classes)
    built = [
        (model.name, estimators()[model.estimator].build(settings_at(model, point)[0]))
        for model in models
        if model.estimator
        for point in search_points(model, cv.seed)
    ]

    def lacking(metric: Metric) -> str | None:
        return next((name for name, one in built if not any(hasattr(one, way) for way in METHODS[metric.needs])), None)

    asked = dict.fromkeys(request.metrics or [], "metrics")
    ruled = {rule.metric: "gate.rules" for rule in request.gate.rules} if request.gate else {}
    for name, field in (ruled | asked).items():
        if model := lacking(require_metric(name, kind, field=field)):
            raise Invalid(
                "metric_not_available",
                f"{name} needs {'probabilities' if METRICS[name].needs == 'probability' else 'scores'}, "
                f"which {model} does not give.",
                remedy="Drop the metric, or choose an estimator that gives them.",
                field=field,
            )
    defaults = [name for name in DEFAULTS[kind] if not lacking(METRICS[name])]
    if cv.scheme == "leave_one_out" and sample.group is None:
        # Only a mean over rows can rank and decide when each fold is one row.
        defaults.sort(key=lambda name: METRICS[name].per_row is None)
    return list(dict.fromkeys([*(asked or defaults), *ruled]))


def require_metric(name: str, kind: Kind, *, field: str) -> Metric:
    suited = [metric.name for metric in METRICS.values() if kind in metric.kinds]
    if name not in METRICS:
        plain = name.lower().replace("-", "_").removeprefix("neg_")
        ours = LONG_NAMES.get(plain) or LONG_NAMES.get(plain := plain.removesuffix("_score"), plain)
        # Metrics' names are short, and a letter's difference is another metric.
        remedy = suggest(ours, suited, likeness=0.88)
        raise Invalid("unknown_metric", f"There is no metric {quoted(name)}.", remedy=remedy, field=field)
    if name not in suited:
        message = f"{name} does not suit a {kind} target."
        raise Invalid(
            "metric_not_suited",
            message,
            remedy=f"Choose from {listed([one for one in suited if one.startswith(name)] or suited, 12)}.",
            field=field,
        )
    return METRICS[name]
