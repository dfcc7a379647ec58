"""Logs an evaluation to MLflow."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any, TypeVar

from foldwise_client.display import Evaluation
from foldwise_client.errors import Invalid

LONGEST_VALUE = 6000
"""MLflow's limit for the characters in a parameter's value."""
LONGEST_KEY_PART = 80
REQUEST_FIELDS = (
    "target",
    "task",
    "model_column",
    "positive_label",
    "group",
    "time",
    "series",
    "frequency",
    "weight",
    "exposure",
    "event",
    "metrics",
    "cv",
    "compare",
)
MODEL_FIELDS = (
    "name",
    "estimator",
    "params",
    "lags",
    "preprocessing",
    "pipeline",
    "tune",
    "threshold",
    "features",
    "exclude",
    "columns",
)

Value = TypeVar("Value")
Series = dict[int, float]
"""The values of one of MLflow's metrics, by step."""


def log_evaluation(
    evaluation: Evaluation, *, folds: Iterable[Mapping[str, Any]], reports: Mapping[str, str], prefix: str
) -> None:
    """Log a finished evaluation to the active run. `reports` holds the text of each report, by file name."""
    try:
        import mlflow
    except ImportError:
        raise Invalid("missing_library", "MLflow is not installed.", remedy="Run `pip install mlflow`.") from None
    active_run = mlflow.active_run()
    if active_run is None:
        raise Invalid("no_active_run", "MLflow has no active run.", remedy="Call it inside `with mlflow.start_run():`.")

    run = _Run(active_run.info.run_id, prefix)
    model_keys = _model_keys(evaluation)
    metrics = _summary_metrics(evaluation, model_keys) | _fold_metrics(evaluation, folds, model_keys)
    _log_on_any_store(run.log_params, _params(evaluation, model_keys), spare_name="value")
    _log_on_any_store(run.log_metrics, metrics, spare_name="mean")
    run.set_tags(_tags(evaluation))

    files = {**reports, "evaluation.json": evaluation.model_dump_json(indent=2)}
    for name, text in files.items():
        mlflow.log_text(text, f"{run.key_prefix}foldwise/{name}")


class _Run:
    """Writes to one MLflow run, with the caller's prefix before every key."""

    def __init__(self, run_id: str, prefix: str) -> None:
        self.run_id = run_id
        self.key_prefix = f"{_to_key(prefix)}/" if prefix else ""

    def log_params(self, params: Mapping[str, str]) -> None:
        from mlflow.entities import Param

        self._log_batch(params=[Param(self.key_prefix + key, value) for key, value in params.items()])

    def log_metrics(self, metrics: Mapping[str, Series]) -> None:
        from mlflow.entities import Metric

        milliseconds = int(time.time() * 1000)
        entries = []
        for key, series in metrics.items():
            for step, value in series.items():
                entries.append(Metric(self.key_prefix + key, value, milliseconds, step))
        self._log_batch(metrics=entries)

    def set_tags(self, tags: Mapping[str, str]) -> None:
        from mlflow.entities import RunTag

        self._log_batch(tags=[RunTag(f"{self.key_prefix}foldwise.{key}", value) for key, value in tags.items()])

    def _log_batch(self, **entries: list[Any]) -> None:
        from mlflow import MlflowClient

        # Synchronous whatever the caller's setting, or a store's refusal would not be seen here.
        MlflowClient().log_batch(self.run_id, synchronous=True, **entries)


def _log_on_any_store(
    log: Callable[[Mapping[str, Value]], None], values: Mapping[str, Value], *, spare_name: str
) -> None:
    """Log values by key. Where a store cannot hold both `KEY` and `KEY/more`, `KEY` becomes `KEY/spare_name`.

    A folder store keeps each key as a file, and one path cannot be both a file and a folder. Such a store may be
    behind a tracking server, so only its refusal tells which kind it is.
    """
    from mlflow.exceptions import MlflowException

    folders = {str(PurePosixPath(key).parent) for key in values}
    ordinary = {key: value for key, value in values.items() if key not in folders}
    named_like_folders = {key: value for key, value in values.items() if key in folders}

    log(ordinary)
    try:
        log(named_like_folders)
    except MlflowException as error:
        if error.error_code != "INTERNAL_ERROR":
            raise
        log({f"{key}/{spare_name}": value for key, value in named_like_folders.items()})


def _params(evaluation: Evaluation, model_keys: Mapping[str, str]) -> dict[str, str]:
    request = evaluation.request
    params = {"dataset": evaluation.dataset_name}
    for field in REQUEST_FIELDS:
        params[field] = request.get(field)
    for model in request["models"]:
        model_key = model_keys[model["name"]]
        for field in MODEL_FIELDS:
            params[f"{model_key}/{field}"] = model.get(field)
    return _flatten(params)


def _summary_metrics(evaluation: Evaluation, model_keys: Mapping[str, str]) -> dict[str, Series]:
    """Give each model's mean, interval and spread on each metric."""
    models = evaluation.result.models if evaluation.result else []
    figures = {}
    for model in models:
        # The mean of a model that a race dropped covers other folds, so it must not stand beside the rest.
        if model.dropped_after:
            continue
        for metric, score in model.scores.items():
            key = f"{model_keys[model.name]}/{_to_key(metric)}"
            low, high = score.interval or (None, None)
            figures[key] = score.mean
            figures[f"{key}/low"] = low
            figures[f"{key}/high"] = high
            figures[f"{key}/fold_sd"] = score.fold_sd
    return {key: {0: value} for key, value in figures.items() if value is not None}


def _fold_metrics(
    evaluation: Evaluation, folds: Iterable[Mapping[str, Any]], model_keys: Mapping[str, str]
) -> dict[str, Series]:
    """Give each model's fold scores on each metric, with a step for each split."""
    metrics: dict[str, Series] = {}
    for fold in folds:
        model_key = model_keys[fold["model"]]
        step = fold["repeat"] * evaluation.plan.folds + fold["fold"]
        for metric, score in fold["scores"].items():
            if score is not None:
                series = metrics.setdefault(f"{model_key}/{_to_key(metric)}/folds", {})
                series[step] = score
    return metrics


def _tags(evaluation: Evaluation) -> dict[str, str]:
    result = evaluation.result
    assert result is not None
    tags = {
        "evaluation_id": evaluation.id,
        "report": evaluation.links.report if evaluation.links else None,
        "verdict": result.summary,
        "could_be_best": [model.name for model in result.models if model.could_be_best],
        "gate_passed": result.gate.passed if result.gate else None,
        "warnings": [finding.code for finding in result.findings if finding.severity == "warning"],
    }
    return _flatten(tags)


def _flatten(values: Mapping[str, Any]) -> dict[str, str]:
    """Spell each value as text. The fields of an object get keys of their own, and what is not set is left out."""
    fields: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            for name, field in value.items():
                fields[f"{key}.{_to_key(name)}"] = field
        else:
            fields[key] = value
    return {key: _to_text(value) for key, value in fields.items() if value not in (None, [], {})}


def _to_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text[:LONGEST_VALUE]


def _to_key(text: str) -> str:
    """Make text safe as one part of a key. MLflow takes few characters in a key, and reads it as a path."""
    key = re.sub(r"[^\w. -]+", "_", text)
    key = key.strip(". _")
    return key[:LONGEST_KEY_PART] or "_"


def _model_keys(evaluation: Evaluation) -> dict[str, str]:
    """Give each model's name a key of its own. Names that would share a key get their position before it."""
    names = [model["name"] for model in evaluation.request["models"]]
    uses = Counter(_to_key(name).casefold() for name in names)

    model_keys = {}
    for position, name in enumerate(names):
        key = _to_key(name)
        is_shared = uses[key.casefold()] > 1
        model_keys[name] = f"_{position} {key}" if is_shared else key
    return model_keys
