"""Logs an evaluation to MLflow."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from foldwise_client.display import Evaluation
from foldwise_client.errors import Invalid

# MLflow's limit for the value of a parameter.
MOST_CHARACTERS = 6000
SETTINGS = ("target", "task", "positive_label", "group", "time", "weight", "metrics", "cv", "compare")
MODEL_SETTINGS = ("estimator", "params", "preprocessing", "pipeline", "tune", "threshold", "features", "exclude")


def log_evaluation(
    evaluation: Evaluation, folds: Iterable[Mapping[str, Any]], files: dict[str, str], prefix: str
) -> None:
    try:
        import mlflow
        from mlflow.entities import Metric, Param, RunTag
    except ImportError:
        raise Invalid("missing_library", "MLflow is not installed.", remedy="Run `pip install mlflow`.") from None
    if (run := mlflow.active_run()) is None:
        raise Invalid("no_active_run", "MLflow has no active run.", remedy="Call it inside `with mlflow.start_run():`.")
    request, moment, front = evaluation.request, int(time.time() * 1000), f"{_key(prefix)}/" if prefix else ""
    keys = _distinct_keys([model["name"] for model in request["models"]])

    params = {"dataset": evaluation.dataset_name, **{name: request.get(name) for name in SETTINGS}}
    for model in request["models"]:
        params |= {f"{keys[model['name']]}/{name}": model.get(name) for name in ("name", *MODEL_SETTINGS)}
    metrics = [(key, value, 0) for key, value in _scores(evaluation, keys)]
    for fold in folds:
        step = fold["repeat"] * evaluation.plan.folds + fold["fold"]
        metrics += [
            (f"{keys[fold['model']]}/{_key(name)}/folds", value, step) for name, value in fold["scores"].items()
        ]
    mlflow.MlflowClient().log_batch(
        run.info.run_id,
        metrics=[Metric(front + key, value, moment, step) for key, value, step in metrics if value is not None],
        params=[Param(front + key, value) for key, value in _flat(params)],
        tags=[RunTag(f"{front}foldwise.{key}", value) for key, value in _flat(_verdict(evaluation))],
    )
    for name, text in (files | {"evaluation.json": evaluation.model_dump_json(indent=2)}).items():
        mlflow.log_text(text, f"{front}foldwise/{name}")


def _scores(evaluation: Evaluation, keys: Mapping[str, str]) -> Iterator[tuple[str, float | None]]:
    # The mean of a model that a race dropped covers other folds, so it must not stand beside the rest.
    for model in (one for one in (evaluation.result.models if evaluation.result else []) if not one.dropped_after):
        for metric, score in model.scores.items():
            key, (low, high) = f"{keys[model.name]}/{_key(metric)}", score.interval or (None, None)
            yield from {
                key: score.mean,
                f"{key}/low": low,
                f"{key}/high": high,
                f"{key}/fold_sd": score.fold_sd,
            }.items()


def _verdict(evaluation: Evaluation) -> dict[str, Any]:
    result = evaluation.result
    assert result is not None
    return {
        "evaluation_id": evaluation.id,
        "report": evaluation.links and evaluation.links.report,
        "verdict": result.summary,
        "could_be_best": [model.name for model in result.models if model.could_be_best],
        "gate_passed": result.gate and result.gate.passed,
        "warnings": [one.code for one in result.findings if one.severity == "warning"],
    }


def _flat(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Gives the fields of an object keys of their own, and leaves out what is not set."""
    for key, value in values.items():
        parts = {f"{key}.{_key(name)}": one for name, one in value.items()} if isinstance(value, dict) else {key: value}
        for name, one in parts.items():
            if one not in (None, [], {}):
                yield name, (one if isinstance(one, str) else json.dumps(one, ensure_ascii=False))[:MOST_CHARACTERS]


def _key(text: str) -> str:
    """MLflow takes few characters in a key, and reads it as a path."""
    return re.sub(r"[^\w. -]+", "_", text).strip(". _")[:80] or "_"


def _distinct_keys(names: list[str]) -> dict[str, str]:
    uses = Counter(_key(name).casefold() for name in names)
    return {
        name: _key(name) if uses[_key(name).casefold()] == 1 else f"_{at} {_key(name)}" for at, name in enumerate(names)
    }
