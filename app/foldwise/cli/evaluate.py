"""Runs `foldwise evaluate`: finds or starts a service, waits for the result, and prints it."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from rich.console import Console

from foldwise.cli.evaluate_gate import fill_in_metrics
from foldwise.cli.evaluate_request import (
    lags_of,
    merge_into,
    no_table_to_predict,
    read_options_of,
    request_of,
    threshold_of,
)
from foldwise_client.client import Client
from foldwise_client.display import Evaluation
from foldwise_client.errors import Conflict, FoldwiseError, Invalid, quoted, unknown
from foldwise_client.frames import is_address, open_file
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.requests import EvaluationRequest
from foldwise_client.terminal import printable

SUCCEEDED = 0
GATE_FAILED = 1
PIPED_WIDTH = 120


def evaluate(arguments: Namespace) -> int:
    """Run the command, and return its exit code."""
    # Whatever can be refused is refused before a service is started or a long evaluation is run.
    request = request_of(arguments)
    read_options = read_options_of(arguments)
    _check_files(arguments)

    url = arguments.url or os.environ.get("FOLDWISE_URL")
    with _sigterm_as_interrupt(), _connect(url) as client:
        evaluation = _submit(client, arguments, request, read_options)
        if url and evaluation.links:
            _tell(f"Report: {evaluation.links.report}")
        evaluation = _wait_or_cancel(client, evaluation.id)

        # The report's address is printed already, or it ends with the private service.
        keeps_address = url and arguments.json
        if not keeps_address:
            evaluation.links = None
        _print_result(client, evaluation, arguments)
        _write_files(client, evaluation, arguments)

    return _exit_code(evaluation)


def _check_files(arguments: Namespace) -> None:
    """Refuse a table that cannot be read, and a file that could not be written."""
    for table in (arguments.file, arguments.test_table):
        if table and not is_address(table) and not Path(table).is_dir():
            open_file(Path(table)).close()

    outputs = {
        "--report": arguments.report,
        "--script": arguments.script,
        "--save": arguments.save,
        "--predictions": arguments.predictions,
        "--out-of-fold": arguments.out_of_fold,
    }
    for flag, path in outputs.items():
        if path is None:
            continue
        if path.is_dir() or not path.parent.is_dir():
            message = f"Cannot write {quoted(str(path))}."
            raise Invalid("unwritable_file", message, remedy=f"Give {flag} a file name in a folder that exists.")


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that a CI runner that ends the job leaves no temporary folder behind."""
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


@contextmanager
def _connect(url: str | None) -> Iterator[Client]:
    """Give a client of the service at `url`, or else of a private service that ends with the block."""
    if url:
        with Client(url) as client:
            yield client
        return

    # Imported here, since it loads the whole server.
    from foldwise.cli.private import private_service

    with private_service() as private_url, Client(private_url, api_key="") as client:
        yield client


def _submit(client: Client, arguments: Namespace, request: dict[str, Any], read_options: dict[str, Any]) -> Evaluation:
    """Upload the tables, complete the request with what needed the service, and submit it."""
    dataset = _upload(client, arguments.file, read_options)
    _require_columns(dataset, arguments.beside or [])
    if arguments.test_table:
        test_dataset = _upload(client, arguments.test_table, read_options)
        analyses = request.get("analyses") or {}
        merge_into(analyses, "final_fit", {"test_dataset_id": test_dataset.id})
        request["analyses"] = analyses

    @cache
    def with_defaults() -> dict[str, Any]:
        # The gate may still lack its metrics.
        without_gate: dict[str, Any] = request | {"gate": None}
        return client.preview(dataset, **without_gate).request

    lags = lags_of(arguments)
    if lags is not None:
        request["models"] = _with_lags(request.get("models") or with_defaults()["models"], lags)
        with_defaults.cache_clear()

    if arguments.script and with_defaults()["cv"]["scheme"] == "test_set":
        message = "A script repeats the training, and these predictions exist already."
        raise Invalid("not_applicable", message, remedy="Leave out --script.")

    if arguments.ensemble and not request.get("auto"):
        request["models"] = _with_ensemble(request.get("models") or with_defaults()["models"])
        with_defaults.cache_clear()
    if arguments.predictions and not arguments.test_table:
        if not EvaluationRequest.model_validate(with_defaults()).is_forecast:
            raise no_table_to_predict()
        request["analyses"] = {"final_fit": {}} | _without_nulls(request.get("analyses") or {})

    if arguments.prediction_interval is not None:
        interval = {"prediction_interval": {"coverage": arguments.prediction_interval}}
        request["models"] = [model | interval for model in with_defaults()["models"]]
        with_defaults.cache_clear()

    threshold = threshold_of(arguments)
    if threshold is not None and request.get("auto"):
        # The ensemble decides the labels. A threshold for each model that `auto` chooses would only cost time.
        request["models"] = _with_threshold(_with_ensemble(request.get("models") or []), threshold)
    elif threshold is not None:
        request["models"] = _with_threshold(with_defaults()["models"], threshold)
    if arguments.challenger or arguments.champion or arguments.require:
        fill_in_metrics(request["gate"], lambda: with_defaults()["metrics"][0])
    return client.submit(dataset, **request)


def _with_ensemble(models: Any) -> Any:
    """Add an ensemble of the models, unless they have one. Any other value than a list is for the service to refuse."""
    if not isinstance(models, list):
        return models
    has_one = any(isinstance(model, dict) and model.get("ensemble") is not None for model in models)
    return models if has_one else [*models, {"ensemble": {}}]


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _with_lags(models: Any, lags: object) -> Any:
    """Give the lags to every model that can be fitted on them. A malformed spec is left for the service to refuse."""
    if not isinstance(models, list) or not all(isinstance(model, dict) for model in models):
        return models
    takers = [model for model in models if model.get("estimator") != "SeasonalNaive" and model.get("ensemble") is None]
    return [model | {"lags": lags} if model in takers else model for model in models]


def _with_threshold(models: list[dict[str, Any]], threshold: object) -> list[dict[str, Any]]:
    """Give the threshold to every model that has no column of labels of its own."""
    takers = [model for model in models if not (model.get("columns") or {}).get("prediction")]
    # If there is none, all get it, and the service says why they cannot use it.
    return [model | {"threshold": threshold} if model in takers or not takers else model for model in models]


def _upload(client: Client, file: str, read_options: dict[str, Any]) -> Dataset:
    dataset = client.upload(file, **read_options)
    for finding in dataset.findings:
        if finding.severity == "warning":
            _tell(f"warning: {finding.message} {finding.remedy}")
    return dataset


def _require_columns(dataset: Dataset, names: list[str]) -> None:
    """Refuse a misspelt column now, which the download would refuse only after all the fits."""
    known_names = [column.name for column in dataset.columns]
    for name in names:
        if name not in known_names:
            raise unknown("column", name, known_names, field="--beside")


def _wait_or_cancel(client: Client, evaluation_id: str) -> Evaluation:
    """Wait for the evaluation, and cancel it if the wait is interrupted."""
    try:
        return client.wait(evaluation_id)
    except KeyboardInterrupt:
        with suppress(FoldwiseError):
            client.cancel(evaluation_id)
        raise


def _print_result(client: Client, evaluation: Evaluation, arguments: Namespace) -> None:
    if arguments.json:
        print(evaluation.model_dump_json(indent=2, ensure_ascii=True))
    elif arguments.markdown:
        print(client.report(evaluation, format="markdown"), end="")
    elif evaluation.result:
        width = None if sys.stdout.isatty() else PIPED_WIDTH
        Console(width=width).print(evaluation)


def _write_files(client: Client, evaluation: Evaluation, arguments: Namespace) -> None:
    if arguments.report:
        _write(arguments.report, client.report(evaluation))
    if arguments.script:
        _write(arguments.script, client.script(evaluation))
    if arguments.predictions and evaluation.status == "succeeded":
        _write(arguments.predictions, client.final_predictions_csv(evaluation))
    if arguments.out_of_fold and evaluation.status == "succeeded":
        _write(arguments.out_of_fold, client.predictions_csv(evaluation, columns=arguments.beside or []))
    # Last, so that the script is there if the model is refused.
    if arguments.save and evaluation.status == "succeeded":
        with _writing(arguments.save):
            client.save_model(evaluation, arguments.save)


def _write(path: Path, text: str) -> None:
    with _writing(path):
        path.write_text(text, encoding="utf-8")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write {quoted(str(path))}: {error.strerror}."
        raise Invalid("unwritable_file", message, remedy="Give another path.") from None


def _exit_code(evaluation: Evaluation) -> int:
    """Say whether the gate failed. An evaluation that did not succeed is an error."""
    if evaluation.status != "succeeded":
        remedy = "Correct the cause, and run it again."
        raise Conflict(f"evaluation_{evaluation.status}", evaluation.summary, remedy=remedy)
    gate = evaluation.result.gate if evaluation.result else None
    if gate and not gate.passed:
        return GATE_FAILED
    return SUCCEEDED


def _tell(message: str) -> None:
    """Print to standard error, which keeps standard output for the result."""
    print(printable(message), file=sys.stderr)
