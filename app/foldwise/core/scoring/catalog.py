"""The catalogue of metrics. Each entry says what it needs, which way is better, and why it can be undefined."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.data.parameters import number
from foldwise.core.scoring import labels, losses, ranks
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.tasks.task import TargetKind

Output = Literal["prediction", "ranking", "probability"]
Scorer = Callable[..., Floats]

BINARY: tuple[TargetKind, ...] = ("binary",)
CLASSES: tuple[TargetKind, ...] = ("binary", "multiclass")
NUMBERS: tuple[TargetKind, ...] = ("regression",)

OVERFLOW = ("overflow", "The values are too large or too small for this metric to be computed.")
ONE_CLASS = ("one_class", "The test rows hold only one class.")
ABSENT_CLASS = ("class_absent", "A class is absent from the test rows.")
CONSTANT_TARGET = ("constant_target", "The target does not vary among the test rows, or varies too much to square.")


def _loss(name: str, description: str, kinds: tuple[TargetKind, ...], compute: Scorer, **more: Any) -> Metric:
    return Metric(name, description, kinds, compute, "loss", higher_is_better=False, **more)


def _mean_loss(name: str, description: str, kinds: tuple[TargetKind, ...], loss: Scorer, **more: Any) -> Metric:
    domain = loss if "undefined" in more else None

    def mean(batch: PredictedRows, **arguments: float) -> Floats:
        return batch.mean(loss(batch, **arguments))

    return _loss(name, description, kinds, mean, per_row=loss, domain=domain, **more)


def _ranking(name: str, description: str, kinds: tuple[TargetKind, ...], compute: Scorer) -> Metric:
    if kinds == BINARY:
        return Metric(
            name,
            description,
            kinds,
            compute,
            needs="ranking",
            undefined=ONE_CLASS,
            orders_rows=True,
            uses_positive_label=name != "roc_auc",
        )
    return Metric(name, description, kinds, compute, needs="probability", undefined=ABSENT_CLASS, orders_rows=True)


def _ratios(name: str, description: str, undefined: tuple[str, str]) -> list[Metric]:
    ratio = labels.RATIOS[name]
    forms = [
        (name, f"{description} For the positive label.", BINARY, labels.of_positive),
        (f"{name}_macro", f"`{name}` averaged over classes.", CLASSES, labels.macro),
        (f"{name}_weighted", f"`{name}` averaged over classes, weighted by their size.", CLASSES, labels.weighted),
        (f"{name}_micro", f"`{name}` from the counts of all classes together.", CLASSES, labels.micro),
    ]
    return [
        Metric(form, text, kinds, partial(over, ratio), undefined=undefined, uses_positive_label=form == name)
        for form, text, kinds, over in forms
    ]


_NEVER_PREDICTED = ("class_never_predicted", "No test row was predicted as a class that counts, so precision is 0/0.")
_UNSEEN = ("class_absent", "The positive label neither occurs nor is predicted among the test rows.")
_BELOW_LOG = ("outside_domain", "{rows} test rows have a target or prediction of -1 or less.")
_NOT_POSITIVE = ("outside_domain", "{rows} test rows have a target or prediction that is too low for this deviance.")

_CALL = re.compile(r"(\w+)\((\w+)=([-+.\de]{1,20})\)")


def parsed(spelling: str) -> tuple[str, dict[str, float]]:
    """The name and the argument of a spelling such as `pinball(quantile=0.9)`."""
    if match := _CALL.fullmatch(spelling.replace(" ", "")):
        with suppress(ValueError):
            return match[1], {match[2]: int(match[3]) if match[3].isdigit() else float(match[3])}
    return spelling, {}


class _Metrics(dict[str, Metric]):
    """By name. A name with an argument is looked up too, though it is not listed."""

    def __missing__(self, spelling: str) -> Metric:
        name, arguments = parsed(spelling)
        if not arguments or (base := self.get(name)) is None:
            raise KeyError(spelling)
        if not all(one in base.arguments and base.arguments[one].test(value) for one, value in arguments.items()):
            raise KeyError(spelling)
        per_row = base.per_row and partial(base.per_row, **arguments)
        return replace(base, name=spelling, compute=partial(base.compute, **arguments), per_row=per_row)

    def __contains__(self, spelling: object) -> bool:
        with suppress(KeyError):
            return bool(self[str(spelling)])
        return False


METRICS = _Metrics(
    (metric.name, metric)
    for metric in [
        Metric(
            "accuracy",
            "Share of rows classified correctly.",
            CLASSES,
            lambda batch: batch.mean(labels.hits(batch)),
            per_row=labels.hits,
        ),
        Metric(
            "balanced_accuracy",
            "Recall averaged over the classes present.",
            CLASSES,
            labels.balanced_accuracy,
            undefined=ONE_CLASS,
        ),
        Metric(
            "mcc",
            "Matthews correlation between predicted and true labels.",
            CLASSES,
            labels.mcc,
            "other",
            undefined=("one_class", "The test rows, or their predictions, hold only one class."),
        ),
        *_ratios("precision", "Share of predicted rows that are right.", _NEVER_PREDICTED),
        *_ratios("recall", "Share of true rows that are found.", ABSENT_CLASS),
        *_ratios("f1", "Harmonic mean of precision and recall.", _UNSEEN),
        *_ratios("jaccard", "Overlap of predicted and true rows.", _UNSEEN),
        Metric(
            "fbeta",
            "`f1` in which recall counts `beta` times as much, as in `fbeta(beta=2)`.",
            BINARY,
            labels.fbeta,
            undefined=_UNSEEN,
            uses_positive_label=True,
            arguments={"beta": number(0, 1000, above=True)},
        ),
        Metric(
            "specificity",
            "Share of negative rows that are predicted so.",
            BINARY,
            labels.specificity,
            undefined=ABSENT_CLASS,
            uses_positive_label=True,
        ),
        Metric("kappa", "Cohen's agreement beyond chance.", CLASSES, labels.kappa, "other", undefined=ONE_CLASS),
        _mean_loss("cost", "The request's `costs`, as a mean over rows.", CLASSES, labels.cost),
        replace(
            _ranking(
                "precision_at", "Precision in each fold's top rows: `precision_at(k=100)`.", BINARY, ranks.precision_at
            ),
            undefined=("too_few_rows", "There are fewer test rows than k."),
            arguments={"k": number(1, 10**9, whole=True)},
        ),
        replace(
            _ranking(
                "recall_at", "The best recall at a precision: `recall_at(precision=0.9)`.", BINARY, ranks.recall_at
            ),
            arguments={"precision": number(0, 1, above=True)},
        ),
        _loss(
            "calibration_error",
            "Mean gap between probability and outcome, over ten bins.",
            CLASSES,
            losses.calibration_error,
            needs="probability",
        ),
        _ranking("roc_auc", "Chance that a positive row outranks a negative one.", BINARY, ranks.roc_auc),
        _ranking("average_precision", "Precision averaged over recall.", BINARY, ranks.average_precision),
        *[
            _ranking(f"roc_auc_{form}{suffix}", f"ROC AUC of {text}{how}.", CLASSES, partial(area, weighted=weighted))
            for form, text, area in [
                ("ovr", "each class against the rest", ranks.one_against_rest),
                ("ovo", "each pair of classes", ranks.one_against_one),
            ]
            for suffix, how, weighted in [("", "", False), ("_weighted", ", weighted by size", True)]
        ],
        _mean_loss("log_loss", "Surprise at the true label.", CLASSES, losses.log_loss, needs="probability"),
        _mean_loss("brier", "Squared error of the probabilities.", CLASSES, losses.brier, needs="probability"),
        _loss("mse", "Mean squared error.", NUMBERS, losses.mean_squared_error, per_row=losses.squared_error),
        _loss("rmse", "Root mean squared error.", NUMBERS, lambda batch: np.sqrt(losses.mean_squared_error(batch))),
        _mean_loss("mae", "Mean absolute error.", NUMBERS, losses.absolute_error),
        _mean_loss(
            "mape",
            "Mean absolute error as a fraction of the target.",
            NUMBERS,
            losses.relative_error,
            undefined=("zero_target", "{rows} test rows have a target of zero."),
        ),
        Metric("r2", "Share of variance explained.", NUMBERS, losses.r2, "other", undefined=CONSTANT_TARGET),
        Metric(
            "explained_variance",
            "`r2` that forgives a constant offset.",
            NUMBERS,
            losses.explained_variance,
            "other",
            undefined=CONSTANT_TARGET,
        ),
        _loss("median_absolute_error", "Median absolute error.", NUMBERS, losses.median_absolute_error),
        _loss("max_error", "Largest absolute error.", NUMBERS, losses.max_error),
        _mean_loss(
            "mean_squared_log_error", "`mse` of log(1 + y).", NUMBERS, losses.squared_log_error, undefined=_BELOW_LOG
        ),
        _loss(
            "root_mean_squared_log_error",
            "`rmse` of log(1 + y).",
            NUMBERS,
            lambda batch: np.sqrt(batch.mean(losses.squared_log_error(batch))),
            undefined=_BELOW_LOG,
            domain=losses.squared_log_error,
        ),
        _mean_loss("mean_poisson_deviance", "For counts.", NUMBERS, losses.poisson_deviance, undefined=_NOT_POSITIVE),
        _mean_loss("mean_gamma_deviance", "For amounts.", NUMBERS, losses.gamma_deviance, undefined=_NOT_POSITIVE),
        _loss(
            "wape",
            "Absolute errors as a share of the absolute targets, each summed.",
            NUMBERS,
            losses.wape,
            undefined=("zero_target", "Every test row has a target of zero."),
        ),
        replace(
            _mean_loss(
                "mase", "`mae` over that of the naive forecast on the training rows.", NUMBERS, losses.scaled_error
            ),
            undefined=("constant_target", "The naive forecast makes no error on the training rows, or has too few."),
            arguments={"season": number(1, 10**6, whole=True)},
            needs_one_series=True,
        ),
        _mean_loss(
            "pinball",
            "The loss of a quantile forecast, as in `pinball(quantile=0.9)`.",
            NUMBERS,
            losses.pinball,
            arguments={"quantile": number(0, 1)},
        ),
    ]
)
