"""The client, and its methods that run evaluations."""

import json
import math
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Unpack

from foldwise_client.display import Evaluation
from foldwise_client.errors import Conflict, FoldwiseError, Invalid, Unavailable, unknown
from foldwise_client.estimators import Models, describe, external_of, named, plain
from foldwise_client.external import Trainable, predict_each_fold
from foldwise_client.frames import TableSource, file_name_of, open_table
from foldwise_client.merge_patch import patched
from foldwise_client.options import Options
from foldwise_client.progress import progress_bar
from foldwise_client.resources import Resources
from foldwise_client.results import Results
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.evaluations import BUSY, OPEN, Preview
from foldwise_client.session import id_of
from foldwise_client.text_columns import types_to_keep_text

POLL_SECONDS = 1
MOST_CAUSES_SHOWN = 3


class Client(Resources, Results):
    """Calls a Foldwise service.

    Wherever a method takes a dataset, an evaluation or a ranking, its id will do. A refusal raises FoldwiseError.
    """

    def evaluate(
        self,
        data: TableSource | Dataset,
        target: str,
        *,
        progress: bool | None = None,
        timeout: float | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> Evaluation:
        """Cross-validate models on a table, and wait for the result.

        `data` is a path, a frame or an uploaded dataset, and `options` are the fields of the request. `External`
        models are trained in this process. It raises if the evaluation fails or is canceled.
        """
        evaluation = self.submit(data, target, idempotency_key=idempotency_key, **options)
        try:
            self._train_external_models(evaluation, options.get("models") or [], progress=progress)
        except BaseException:
            # Nobody else will send these predictions, and the service would wait a week for them.
            with suppress(FoldwiseError):
                self.cancel(evaluation)
            raise

        return self._wait_for_result(evaluation, progress=progress, timeout=timeout)

    def rerun(
        self,
        evaluation: Evaluation | str,
        finding: Finding | str,
        *,
        progress: bool | None = None,
        timeout: float | None = None,
        idempotency_key: str | None = None,
    ) -> Evaluation:
        """Run an evaluation again with a finding's `change`, and wait for the result, as `evaluate` does.

        `finding` is one of the evaluation's findings, or its code. If there are external models, the new evaluation
        is returned while it awaits their predictions: see `run_external`.
        """
        evaluation = self.evaluation(evaluation)
        if isinstance(finding, str):
            finding = _finding_with_code(evaluation, finding)
        if finding.change is None:
            message = f"The finding {finding.code} has no change to the request that could be made for you."
            raise Invalid("no_change", message, remedy=finding.remedy, field="finding")

        body = patched(evaluation.request, finding.change)
        submitted = self._request_evaluation("POST", json=body, idempotency_key=idempotency_key)
        return self._wait_for_result(submitted, progress=progress, timeout=timeout)

    def submit(
        self,
        data: TableSource | Dataset,
        target: str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> Evaluation:
        """Start an evaluation without waiting. With an `idempotency_key`, a rerun of your program gets the same one."""
        body = self._request_body(data, target, options, idempotency_key=idempotency_key)
        return self._request_evaluation("POST", json=body, idempotency_key=idempotency_key)

    def preview(self, data: TableSource | Dataset, target: str, **options: Unpack[Options]) -> Preview:
        """Show the folds, the number of fits and the early findings that an evaluation would have, without fitting."""
        body = self._request_body(data, target, options)
        reply = self._connection.json("POST", "evaluations", "preview", json=body)
        return Preview.model_validate(reply)

    def wait(
        self, evaluation: Evaluation | str, *, progress: bool | None = None, timeout: float | None = None
    ) -> Evaluation:
        """Wait until the evaluation is neither queued nor running, and return it whatever its status."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        report_url = None
        if not isinstance(evaluation, str) and evaluation.links:
            report_url = evaluation.links.report

        with progress_bar(progress, report_url) as show_progress:
            while True:
                seconds_left = max(deadline - time.monotonic(), 0)
                latest = self._request_evaluation("GET", id_of(evaluation), wait=min(POLL_SECONDS, seconds_left))
                show_progress(latest.status, latest.progress.fits_done, latest.progress.fits_total)
                if latest.status not in BUSY:
                    return latest
                if time.monotonic() >= deadline:
                    raise Unavailable("wait_timed_out", latest.summary, remedy="It goes on. Wait again, or cancel it.")

    def cancel(self, evaluation: Evaluation | str) -> Evaluation:
        return self._request_evaluation("POST", id_of(evaluation), "cancel")

    def delete_evaluation(self, evaluation: Evaluation | str) -> None:
        self._connection.send("DELETE", "evaluations", id_of(evaluation))

    def upload_predictions(self, evaluation: Evaluation | str, name: str, predictions: TableSource) -> Evaluation:
        """Upload an external model's `row`, `repeat`, `fold`, `prediction` and `probability_LABEL` columns."""
        with open_table(predictions) as file:
            return self._request_evaluation("PUT", id_of(evaluation), "models", name, "predictions", file=file)

    def run_external(
        self, evaluation: Evaluation | str, name: str, model: Trainable, *, progress: bool | None = None
    ) -> Evaluation:
        """Train a copy of `model` on each fold, and upload what it predicts as the external model `name`."""
        evaluation = self.evaluation(evaluation)
        external_names = [entry["name"] for entry in evaluation.request["models"] if entry["external"]]
        if name not in external_names:
            raise unknown("model", name, external_names, field="name")
        if evaluation.status not in OPEN:
            raise Conflict("not_awaiting_predictions", f"{evaluation.id} has ended.", remedy="Submit it again.")

        table = self._table_as_uploaded(evaluation.request["dataset_id"])
        split_count = evaluation.plan.folds * evaluation.plan.distinct_partitions
        fold_frames = []
        with progress_bar(progress) as show_progress:
            splits = self._download_frame("evaluations", evaluation.id, "splits", train=True, groups=True)
            for fold_frame in predict_each_fold(model, evaluation, table=table, splits=splits, frames=self._frames):
                fold_frames.append(fold_frame)
                show_progress("training here", len(fold_frames), split_count)

        return self.upload_predictions(evaluation, name, self._frames.concat(fold_frames))

    def _wait_for_result(self, evaluation: Evaluation, *, progress: bool | None, timeout: float | None) -> Evaluation:
        evaluation = self.wait(evaluation, progress=progress, timeout=timeout)
        if evaluation.status in ("failed", "canceled"):
            raise _failure_of(evaluation)
        return evaluation

    def _train_external_models(self, evaluation: Evaluation, models: Models, *, progress: bool | None) -> None:
        # The service names the models that the caller did not, and echoes them in the caller's order.
        names = [entry["name"] for entry in evaluation.request["models"]]
        for name, (_, model) in zip(names, named(models), strict=False):
            external = external_of(model)
            if external and name in evaluation.awaiting:
                self.run_external(evaluation, name, external.model, progress=progress)

    def _table_as_uploaded(self, dataset_id: str) -> Any:
        """Download a dataset without the `row` column, for which the download renames any column of that name."""
        dataset = self.dataset(dataset_id)
        download = self.data(dataset)
        table = download[list(download.columns)[1:]]
        table.columns = [column.name for column in dataset.columns]
        return table

    def _request_body(
        self, data: TableSource | Dataset, target: str, options: Options, *, idempotency_key: str | None = None
    ) -> dict[str, Any]:
        """Build the JSON of a request. The table is uploaded last, so a model that cannot be sent costs no upload."""
        fields: dict[str, Any] = dict(options)
        models = options.get("models")
        if models is not None:
            catalog = cache(self.catalog)
            fields["models"] = [describe(name, model, catalog, options) for name, model in named(models)]
        body = dict(plain(fields))

        body["target"] = target
        body["dataset_id"] = self._dataset_id(data, body, idempotency_key)
        return body

    def _dataset_id(self, data: TableSource | Dataset, request: dict[str, Any], idempotency_key: str | None) -> str:
        """Give the id of the dataset. A path or a frame is uploaded first, as this request needs it."""
        if isinstance(data, Dataset):
            return data.id
        if isinstance(data, str) and _is_dataset_id(data):
            return data

        upload_key = f"{idempotency_key} upload" if idempotency_key else None
        params = {"name": file_name_of(data)}
        types = types_to_keep_text(data, request) if hasattr(data, "dtypes") else {}
        if types:
            params["types"] = json.dumps(types)

        dataset = self._send_table(data, params, upload_key)
        return str(dataset["id"])


def _is_dataset_id(text: str) -> bool:
    looks_like_id = text.startswith("ds_") and text.isidentifier()
    return looks_like_id and not Path(text).exists()


def _finding_with_code(evaluation: Evaluation, code: str) -> Finding:
    """Find the worst of the evaluation's findings that have this code."""
    findings = evaluation.result.findings if evaluation.result else []
    for finding in findings:
        if finding.code == code:
            return finding
    raise unknown("finding", code, [finding.code for finding in findings], field="finding")


def _failure_of(evaluation: Evaluation) -> Conflict:
    """Make the error for an evaluation that failed or was canceled, with the causes of its first failed models."""
    models = evaluation.result.models if evaluation.result else []
    causes = [f"{model.name}: {model.error.message}" for model in models if model.error]
    message = " ".join([evaluation.summary, *causes[:MOST_CAUSES_SHOWN]])
    return Conflict(f"evaluation_{evaluation.status}", message, remedy="Correct the cause, and submit it again.")
