"""Turns the flags and the spec file of `foldwise evaluate` into the fields of a request."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from foldwise.cli.evaluate_gate import gate_of
from foldwise_client.errors import Invalid, quoted, unknown
from foldwise_client.schemas.reading import ReadOptions
from foldwise_client.schemas.requests import EvaluationRequest

# These flags have the names of the fields that they set: in the request, in its `cv` and in its `compare`.
REQUEST_FLAGS = (
    "target",
    "task",
    "model_column",
    "positive_label",
    "features",
    "exclude",
    "text",
    "key",
    "group",
    "group_pattern",
    "group_duplicates",
    "time",
    "series",
    "frequency",
    "weight",
    "exposure",
    "event",
    "survival_times",
    "metrics",
)
CV_FLAGS = ("scheme", "folds", "repeats", "seed", "shuffle", "horizon", "step", "gap", "end", "race")
COMPARE_FLAGS = ("test", "baseline", "margin")

# These have the names of the fields of a model's `columns`.
COLUMN_FLAGS = ("prediction", "probability", "score")

REPEATABLE_READ_OPTIONS = ("types", "missing_values")


def request_of(arguments: Namespace) -> dict[str, Any]:
    """Build the request, without its dataset. A flag overrides the same field of the spec."""
    request = _read_spec(arguments.spec) if arguments.spec else {}
    # A request echoed by an earlier evaluation is a valid spec, and FILE replaces its dataset.
    request.pop("dataset_id", None)

    request.update(_given_flags(arguments, REQUEST_FLAGS))
    merge_into(request, "cv", _given_flags(arguments, CV_FLAGS))
    merge_into(request, "compare", _given_flags(arguments, COMPARE_FLAGS))
    merge_into(request, "analyses", _analyses_of(arguments))
    _merge_segments(request, arguments)
    if arguments.save and arguments.prediction_interval is not None:
        message = "A skops file cannot hold a prediction interval, which no scikit-learn class gives."
        raise Invalid("conflicting_fields", message, remedy="In place of --save, give --final-fit and --script FILE.")
    if arguments.save:
        _ask_for_saved_model(request)
    models = _models_of(arguments, has_scores=request.get("task") == "scores")
    if models:
        request["models"] = models
    if arguments.auto is not None:
        request["auto"] = {"seconds": arguments.auto}
    gate = gate_of(arguments, request.get("gate"))
    if gate:
        request["gate"] = gate
    if arguments.cost:
        request["costs"] = {kind: _parse_cost(cost) for kind, cost in arguments.cost}

    if arguments.predictions and not arguments.test_table and not request.get("time"):
        raise no_table_to_predict()
    if arguments.beside and not arguments.out_of_fold:
        message = "There are no predictions to put columns beside."
        raise Invalid("missing_field", message, remedy="Name a file for them with --out-of-fold.")
    if not request.get("target"):
        raise Invalid("missing_field", "There is no target.", remedy="Name the column to predict with --target.")
    _refuse_unknown_fields(request, list(EvaluationRequest.model_fields))
    _refuse_external_models(request.get("models"))
    return request


def no_table_to_predict() -> Invalid:
    return Invalid("missing_field", "There is no table to predict.", remedy="Name one with --test-table.")


def lags_of(arguments: Namespace) -> dict[str, list[int]] | None:
    """Give the `lags` that every model gets, unless it is a naive forecast."""
    if arguments.lags is None and arguments.lag_means is None:
        return None
    return {"steps": arguments.lags or [], "means": arguments.lag_means or []}


def read_options_of(arguments: Namespace) -> dict[str, Any]:
    """Gather the `--read` flags. The values of a list add up, and any other option may be given once."""
    options: dict[str, Any] = {}
    for name, value in arguments.read or []:
        if name in REPEATABLE_READ_OPTIONS:
            # A tuple goes out as a repeated query parameter, where a list would go as JSON.
            earlier_values = options.get(name, ())
            options[name] = (*earlier_values, value)
        elif name in options and options[name] != value:
            raise Invalid("conflicting_fields", f"--read gives {quoted(name)} twice.", remedy="Give it once.")
        else:
            options[name] = value

    _refuse_unknown_fields(options, list(ReadOptions.model_fields))
    return options


def threshold_of(arguments: Namespace) -> float | dict[str, Any] | None:
    """Give the `threshold` that every model gets: a probability, or the metric that chooses one within any bounds."""
    bounds = {side: dict(pairs) for side, pairs in _given_flags(arguments, ("at_least", "at_most")).items()}
    threshold = None if arguments.threshold is None else _number_or_text(arguments.threshold)
    if isinstance(threshold, str):
        return {"metric": threshold, **bounds}
    if bounds:
        message = "--at-least and --at-most bound a threshold that a metric chooses."
        raise Invalid("missing_field", message, remedy="Name that metric, as in --threshold precision.")
    return threshold


def _parse_cost(text: str) -> float | dict[str, str]:
    """Read a cost as a number, or else as the name of a column."""
    cost = _number_or_text(text)
    return {"column": cost} if isinstance(cost, str) else cost


def merge_into(parent: dict[str, Any], name: str, fields: dict[str, Any]) -> None:
    """Set fields of the object `parent[name]`. Any other value there is left for the service to refuse."""
    existing = parent.get(name) or {}
    if fields and isinstance(existing, dict):
        parent[name] = existing | fields


def _given_flags(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    values = vars(arguments)
    return {name: values[name] for name in names if values[name] is not None}


def _analyses_of(arguments: Namespace) -> dict[str, Any]:
    analyses = {}
    if arguments.heterogeneity:
        analyses["heterogeneity"] = {"column": arguments.heterogeneity}
    if arguments.importance:
        analyses["importance"] = {"method": arguments.importance}
    if arguments.final_fit is not None:
        # The bare flag gives "", which means the winner.
        analyses["final_fit"] = {"model": arguments.final_fit or None}
    return analyses


def _models_of(arguments: Namespace, *, has_scores: bool) -> list[dict[str, Any]]:
    """List the models that the flags name. In a table of scores, `--model` picks one by its name."""
    models: list[dict[str, Any]] = []
    for text in arguments.models or []:
        models.append({"name": text} if has_scores else _parse_model(text))

    columns_by_model: dict[str, dict[str, Any]] = {}
    for flag, pairs in _given_flags(arguments, COLUMN_FLAGS).items():
        for name, column in pairs:
            columns = columns_by_model.setdefault(name, {})
            if flag in columns:
                remedy = "Give it once. A column of probabilities for each label needs --spec."
                raise Invalid("conflicting_fields", f"--{flag} gives {quoted(name)} twice.", remedy=remedy)
            columns[flag] = column

    for name, time_and_column in arguments.survival or []:
        time, _, column = time_and_column.partition(":")
        columns_by_model.setdefault(name, {}).setdefault("survival", {})[time] = column

    models += [{"name": name, "columns": columns} for name, columns in columns_by_model.items()]
    return models


def _merge_segments(request: dict[str, Any], arguments: Namespace) -> None:
    """Set the columns and the metrics of `analyses.segments`. Whichever has no flag stays as the spec has it."""
    columns = [*(arguments.segment or []), *(arguments.cross or [])]
    flags = {"columns": columns, "metrics": arguments.segment_metric}
    given = {name: value for name, value in flags.items() if value}
    analyses = request.get("analyses") or {}
    if not given or not isinstance(analyses, dict):
        return

    if not columns and not analyses.get("segments"):
        message = "There are no segments for --segment-metric to score."
        raise Invalid("missing_field", message, remedy="Name a column with --segment.")
    merge_into(analyses, "segments", given)
    request["analyses"] = analyses


def _ask_for_saved_model(request: dict[str, Any]) -> None:
    """Turn on the final fit and its file. Whatever else the request says of the final fit stays."""
    analyses = request.get("analyses") or {}
    if isinstance(analyses, dict):
        merge_into(analyses, "final_fit", {"save": True})
        request["analyses"] = analyses


def _parse_model(text: str) -> dict[str, str | None]:
    """Parse [NAME=]ESTIMATOR."""
    name, _, estimator = text.rpartition("=")
    return {"name": name or None, "estimator": estimator}


def _number_or_text(text: str) -> float | str:
    """Parse a number. Other text is left for the service to read or refuse."""
    try:
        return float(text)
    except ValueError:
        return text


def _read_spec(path: Path) -> dict[str, Any]:
    remedy = 'A spec is a JSON object of request fields, such as {"cv": {"folds": 10}}.'
    try:
        spec = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Invalid("invalid_spec", f"Cannot read {quoted(str(path))}: {cause}.", remedy=remedy) from None
    if not isinstance(spec, dict):
        raise Invalid("invalid_spec", f"{quoted(str(path))} holds no JSON object.", remedy=remedy)
    return spec


def _refuse_unknown_fields(fields: dict[str, Any], known_names: list[str]) -> None:
    for name in fields:
        if name not in known_names:
            raise unknown("field", name, known_names, field=name)


def _refuse_external_models(models: object) -> None:
    # A spec is not validated yet, so its `models` may be anything.
    if not isinstance(models, list):
        return
    if any(isinstance(model, dict) and model.get("external") for model in models):
        message = "An external model needs predictions, which this command cannot make."
        raise Invalid("not_applicable", message, remedy="Use the Python client or the HTTP API for it.")
