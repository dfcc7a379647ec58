"""Each metric as the script spells it, in scikit-learn's terms.

`y` is the truth, `out` what the model said and `w` the weights. A guard gives NaN where the service gives null and
scikit-learn would give a stand-in.
"""

from foldwise.core.scoring.catalog import parsed


def _call(function: str, arguments: str = "y, out.prediction", *, only_if: str | None = None) -> str:
    call = f"metrics.{function}({arguments}, sample_weight=w)"
    return f"{call} if {only_if} else np.nan" if only_if else call


_VARIES = "len(set(y)) > 1"
_ALL_CLASSES = "len(set(y)) == len(LABELS)"
_PROBABILITY = "y, probabilities(out), labels=range(len(LABELS))"
_AVERAGES = {
    "": "pos_label=POSITIVE",
    "_macro": 'average="macro"',
    "_micro": 'average="micro"',
    "_weighted": 'average="weighted", labels=np.unique(y)',
}

FORMULAS = {
    "accuracy": _call("accuracy_score"),
    "balanced_accuracy": _call("balanced_accuracy_score", only_if=_VARIES),
    "mcc": _call("matthews_corrcoef", only_if=f"{_VARIES} and len(set(out.prediction)) > 1"),
    **{
        f"{ratio}{suffix}": _call(f"{ratio}_score", f"y, out.prediction, {average}")
        for ratio in ("precision", "recall", "f1", "jaccard")
        for suffix, average in _AVERAGES.items()
    },
    "fbeta": _call("fbeta_score", "y, out.prediction, beta={beta}, pos_label=POSITIVE"),
    "specificity": _call("recall_score", "y, out.prediction, pos_label=1 - POSITIVE"),
    "kappa": _call("cohen_kappa_score", only_if="len(set(y) | set(out.prediction)) > 1"),
    "cost": "np.average(np.array(COSTS)[y, out.prediction], weights=w)",
    "precision_at": "precision_at(y == POSITIVE, ranking(out), w, {k})",
    "recall_at": f"recall_at(y == POSITIVE, ranking(out), w, {{precision}}) if {_VARIES} else np.nan",
    "calibration_error": "calibration_error(y, out.probability, w)",
    "roc_auc": _call("roc_auc_score", "y == POSITIVE, ranking(out)", only_if=_VARIES),
    "average_precision": _call("average_precision_score", "y == POSITIVE, ranking(out)", only_if=_VARIES),
    "roc_auc_ovr": _call("roc_auc_score", f'{_PROBABILITY}, multi_class="ovr"', only_if=_ALL_CLASSES),
    "roc_auc_ovr_weighted": _call("roc_auc_score", 'np.eye(len(LABELS))[y], out.probability, average="weighted"'),
    "roc_auc_ovo": "one_against_one(y, out, w, weighted=False)",
    "roc_auc_ovo_weighted": "one_against_one(y, out, w, weighted=True)",
    "log_loss": _call("log_loss", _PROBABILITY),
    "brier": _call("brier_score_loss", _PROBABILITY),
    "mse": _call("mean_squared_error"),
    "rmse": _call("root_mean_squared_error"),
    "mae": _call("mean_absolute_error"),
    "mape": _call("mean_absolute_percentage_error", only_if="y.all()"),
    "r2": _call("r2_score", only_if=_VARIES),
    "explained_variance": _call("explained_variance_score", only_if=_VARIES),
    "wape": "np.average(abs(y - out.prediction), weights=w) / np.average(abs(y), weights=w)",
    "mase": "metrics.mean_absolute_error(y, out.prediction, sample_weight=w) / out.naive_error({season})",
    "pinball": _call("mean_pinball_loss", "y, out.prediction, alpha={quantile}"),
    "max_error": "metrics.max_error(y, out.prediction)",
    **{
        name: _call(name)
        for name in (
            *("median_absolute_error", "mean_squared_log_error", "root_mean_squared_log_error"),
            *("mean_poisson_deviance", "mean_gamma_deviance"),
        )
    },
}


def formula_of(spelling: str) -> str:
    name, arguments = parsed(spelling)
    return FORMULAS[name].format(**{"season": 1, "quantile": 0.5, "beta": 1, "k": 100, "precision": 0.9} | arguments)
