"""The client, and its methods that run evaluations."""

import math
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Unpack

from foldwise_client.display import Evaluation
from foldwise_client.errors import Conflict, FoldwiseError, Unavailable, unknown
from foldwise_client.estimators import describe, external_of, named, plain
from foldwise_client.external import Trainable, fold_predictions
from foldwise_client.frames import TableSource, name_of, opened
from foldwise_client.options import Options
from foldwise_client.progress import progress_bar
from foldwise_client.resources import Resources
from foldwise_client.results import Results
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.evaluations import BUSY, OPEN, Preview
from foldwise_client.session import id_of

POLL_SECONDS = 1


class Client(Resources, Results):
    """Wherever a method takes a dataset, an evaluation or a ranking, its id will do. Refusals are FoldwiseErrors."""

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
        """Uploads, submits, trains any `External` models and waits. It raises if the work fails or is canceled."""
        evaluation = self.submit(data, target, idempotency_key=idempotency_key, **options)
        models = zip(named(options.get("models") or []), evaluation.request["models"], strict=False)
        try:
            for (_, model), filled in models:
                if (external := external_of(model)) and filled["name"] in evaluation.awaiting:
                    self.run_external(evaluation, filled["name"], external.model, progress=progress)
        except BaseException:
            # Nobody else will send these predictions, and the service would wait a week for them.
            with suppress(FoldwiseError):
                self.cancel(evaluation)
            raise
        evaluation = self.wait(evaluation, progress=progress, timeout=timeout)
        if evaluation.status in ("failed", "canceled"):
            results = evaluation.result.models if evaluation.result else []
            causes = [f"{model.name}: {model.error.message}" for model in results if model.error]
            message, remedy = " ".join([evaluation.summary, *causes[:3]]), "Correct the cause, and submit it again."
            raise Conflict(f"evaluation_{evaluation.status}", message, remedy=remedy)
        return evaluation

    def submit(
        self,
        data: TableSource | Dataset,
        target: str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> Evaluation:
        """Submits without waiting. With an `idempotency_key`, a rerun of your program gets the same evaluation."""
        body = self._request(data, target, options, idempotency_key)
        return self._evaluation("POST", json=body, idempotency_key=idempotency_key)

    def preview(self, data: TableSource | Dataset, target: str, **options: Unpack[Options]) -> Preview:
        body = self._request(data, target, options, None)
        return Preview.model_validate(self._connection.json("POST", "evaluations", "preview", json=body))

    def wait(
        self, evaluation: Evaluation | str, *, progress: bool | None = None, timeout: float | None = None
    ) -> Evaluation:
        """Waits until the evaluation is neither queued nor running, and returns it whatever its status."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        links = None if isinstance(evaluation, str) else evaluation.links
        with progress_bar(progress, links.report if links else None) as show:
            while True:
                seconds = min(POLL_SECONDS, max(deadline - time.monotonic(), 0))
                found = self._evaluation("GET", id_of(evaluation), wait=seconds)
                show(found.status, found.progress.fits_done, found.progress.fits_total)
                if found.status not in BUSY:
                    return found
                if time.monotonic() >= deadline:
                    raise Unavailable("wait_timed_out", found.summary, remedy="It goes on. Wait again, or cancel it.")

    def cancel(self, evaluation: Evaluation | str) -> Evaluation:
        return self._evaluation("POST", id_of(evaluation), "cancel")

    def delete_evaluation(self, evaluation: Evaluation | str) -> None:
        self._connection.send("DELETE", "evaluations", id_of(evaluation))

    def upload_predictions(self, evaluation: Evaluation | str, name: str, predictions: TableSource) -> Evaluation:
        """Uploads an external model's `row`, `repeat`, `fold`, `prediction` and `probability_LABEL` columns."""
        with opened(predictions) as file:
            return self._evaluation("PUT", id_of(evaluation), "models", name, "predictions", file=file)

    def run_external(
        self, evaluation: Evaluation | str, name: str, model: Trainable, *, progress: bool | None = None
    ) -> Evaluation:
        """Trains a copy of `model` on each fold, and uploads what it predicts as the external model `name`."""
        found = self.evaluation(evaluation)
        external = [one["name"] for one in found.request["models"] if one["external"]]
        if name not in external:
            raise unknown("model", name, external, field="name")
        if found.status not in OPEN:
            raise Conflict("not_awaiting_predictions", f"{found.id} has ended.", remedy="Submit it again.")
        # The download renames a column called `row`, to make way for its own.
        dataset = self.dataset(found.request["dataset_id"])
        table = self.data(dataset)
        table = table[list(table.columns)[1:]]
        table.columns = [column.name for column in dataset.columns]
        total = found.plan.folds * found.plan.distinct_partitions
        with progress_bar(progress) as show:
            splits = self._frame("evaluations", found.id, "splits", train=True, groups=True)
            parts = []
            for predictions in fold_predictions(model, found, table=table, splits=splits, frames=self._frames):
                parts.append(predictions)
                show("training here", len(parts), total)
        return self.upload_predictions(found, name, self._frames.joined(parts))

    def _request(self, data: TableSource | Dataset, target: str, options: Options, key: str | None) -> dict[str, Any]:
        body: dict[str, Any] = dict(options)
        if (models := options.get("models")) is not None:
            catalog = cache(self.catalog)
            body["models"] = [describe(name, model, catalog, options) for name, model in named(models)]
        body = dict(plain(body))
        if isinstance(data, Dataset):
            return body | {"dataset_id": data.id, "target": target}
        if isinstance(data, str) and data.startswith("ds_") and data.isidentifier() and not Path(data).exists():
            return body | {"dataset_id": data, "target": target}
        with opened(data) as file:
            upload = {"params": {"name": name_of(data)}, "file": file, "idempotency_key": key and f"{key} upload"}
            return body | {"dataset_id": self._connection.json("POST", "datasets", **upload)["id"], "target": target}
