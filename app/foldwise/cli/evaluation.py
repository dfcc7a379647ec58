"""Runs `foldwise evaluate`: finds or starts a service, waits for the result, and prints it."""

import argparse
import os
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from rich.console import Console

from foldwise_client.client import Client
from foldwise_client.display import Evaluation
from foldwise_client.errors import Conflict, FoldwiseError, Invalid, quoted, unknown
from foldwise_client.frames import open_file
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.reading import ReadOptions
from foldwise_client.schemas.requests import EvaluationRequest
from foldwise_client.terminal import printable

GATE_FAILED = 1
PIPED_WIDTH = 120


def evaluate(arguments: argparse.Namespace, request: dict[str, Any], read_options: dict[str, Any]) -> int:
    url = arguments.url or os.environ.get("FOLDWISE_URL")
    _check_first(arguments, request, read_options)
    with ExitStack() as stack:
        # A CI runner ends a job with SIGTERM, which would otherwise leave the private service's folder behind.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        if not url:
            from foldwise.cli.private import private_service

            client = Client(stack.enter_context(private_service()), api_key="")
        else:
            client = Client(url)
        stack.enter_context(client)
        dataset = _upload(client, arguments.file, read_options)
        if arguments.test_table:
            analyses, test = request.get("analyses") or {}, _upload(client, arguments.test_table, read_options)
            request["analyses"] = analyses | {
                "final_fit": (analyses.get("final_fit") or {}) | {"test_dataset_id": test.id}
            }
        if arguments.threshold is not None:
            models = client.preview(dataset, **request).request["models"]
            request["models"] = [model | {"threshold": arguments.threshold} for model in models]
        evaluation = client.submit(dataset, **request)
        if url and evaluation.links:
            print(printable(f"Report: {evaluation.links.report}"), file=sys.stderr)
        evaluation = _wait(client, evaluation.id)
        # The address is printed already, or it ends with the private service.
        if not (url and arguments.json):
            evaluation.links = None
        if arguments.json:
            print(evaluation.model_dump_json(indent=2, ensure_ascii=True))
        elif arguments.markdown:
            print(client.report(evaluation, format="markdown"), end="")
        elif evaluation.result:
            Console(width=None if sys.stdout.isatty() else PIPED_WIDTH).print(evaluation)
        if arguments.report:
            _write(arguments.report, client.report(evaluation))
        if arguments.script:
            _write(arguments.script, client.script(evaluation))
        if arguments.predictions and evaluation.status == "succeeded":
            _write(arguments.predictions, client.final_predictions_csv(evaluation))
    if evaluation.status != "succeeded":
        raise Conflict(
            f"evaluation_{evaluation.status}", evaluation.summary, remedy="Correct the cause, and run it again."
        )
    return GATE_FAILED if evaluation.result and evaluation.result.gate and not evaluation.passed else 0


def _upload(client: Client, file: Path, read_options: dict[str, Any]) -> Dataset:
    dataset = client.upload(file, **read_options)
    for finding in dataset.findings:
        if finding.severity == "warning":
            print(printable(f"warning: {finding.message} {finding.remedy}"), file=sys.stderr)
    return dataset


def _check_first(arguments: argparse.Namespace, request: dict[str, Any], read_options: dict[str, Any]) -> None:
    """Refuses what it can before a service is started or a long evaluation is run."""
    for file in filter(None, (arguments.file, arguments.test_table)):
        open_file(file).close()
    for given, known in ((request, EvaluationRequest), (read_options, ReadOptions)):
        for name in given:
            if name not in known.model_fields:
                raise unknown("field", name, known.model_fields, field=name)
    models = request.get("models")
    if isinstance(models, list) and any(isinstance(model, dict) and model.get("external") for model in models):
        message = "An external model needs predictions, which this command cannot make."
        raise Invalid("not_applicable", message, remedy="Use the Python client or the HTTP API for it.")
    for flag in ("report", "script", "predictions"):
        if (path := getattr(arguments, flag)) and (path.is_dir() or not path.parent.is_dir()):
            message = f"Cannot write {quoted(str(path))}."
            raise Invalid("unwritable_file", message, remedy=f"Give --{flag} a file name in a folder that exists.")


def _wait(client: Client, evaluation: str) -> Evaluation:
    try:
        return client.wait(evaluation)
    except KeyboardInterrupt:
        with suppress(FoldwiseError):
            client.cancel(evaluation)
        raise


def _write(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        message = f"Cannot write {quoted(str(path))}: {error.strerror}."
        raise Invalid("unwritable_file", message, remedy="Give another path.") from None
