"""The client: one method for each thing that a caller does."""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, Unpack

from foldwise.client.connection import Connection
from foldwise.client.display import Evaluation, Page
from foldwise.client.estimators import describe, named, plain
from foldwise.client.external import External, Learner, write_predictions
from foldwise.client.frames import Frames, Library, Table, name_of, opened
from foldwise.client.options import Options
from foldwise.client.progress import progress_bar
from foldwise.errors import Conflict, Unavailable, unknown
from foldwise.schemas.catalog import Catalog
from foldwise.schemas.comparisons import Comparison
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.evaluations import BUSY, OPEN, Preview, Status
from foldwise.schemas.leaderboards import Leaderboard
from foldwise.schemas.links import Link
from foldwise.schemas.rankings import Ranking
from foldwise.schemas.webhooks import EVENT_TYPES, EventType, Webhook, WebhookWithSecret

POLL_SECONDS = 1
SCORE_FIELDS = {"mean", "fold_sd", "weighted_mean", "pooled", "resolution_single_run", "resolution_this_run"}


class Client:
    """Wherever a method takes a dataset, an evaluation or a ranking, its id will do. Refusals are FoldwiseErrors."""

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        frames: Library = "pandas",
        timeout: float = 600,
        retries: int = 4,
    ) -> None:
        """`url` and `api_key` default to FOLDWISE_URL and FOLDWISE_API_KEY. `timeout` is for one reply."""
        self._connection = Connection(url, api_key, timeout=timeout, retries=retries)
        self._frames = Frames(frames)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def catalog(self) -> Catalog:
        return Catalog.model_validate(self._connection.json("GET", "catalog"))

    def upload(self, table: Table, *, name: str | None = None, **overrides: Any) -> Dataset:
        """`overrides` say how to read a file, such as `delimiter=";"` or `types={"zip": "category"}`."""
        params = {key: json.dumps(one) if isinstance(one, dict | list) else one for key, one in overrides.items()}
        with opened(table) as file:
            params["name"] = name or name_of(table)
            return Dataset.model_validate(self._connection.json("POST", "datasets", params=params, file=file))

    def dataset(self, dataset: Dataset | str) -> Dataset:
        return Dataset.model_validate(self._connection.json("GET", "datasets", _id(dataset)))

    def datasets(self) -> Iterator[Dataset]:
        return map(Dataset.model_validate, self._connection.pages("datasets"))

    def data(self, dataset: Dataset | str, *, limit: int | None = None) -> Any:
        """A frame of the table as the service read it, with its `row` numbers."""
        return self._frame("datasets", _id(dataset), "data", limit=limit)

    def delete_dataset(self, dataset: Dataset | str) -> None:
        self._connection.send("DELETE", "datasets", _id(dataset))

    def evaluate(
        self,
        data: Table | Dataset,
        target: str,
        *,
        progress: bool | None = None,
        timeout: float | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> Evaluation:
        """Uploads, submits, trains any `External` models and waits. It raises if the work fails or is canceled."""
        evaluation = self.submit(data, target, idempotency_key=idempotency_key, **options)
        for (_, model), filled in zip(named(options.get("models") or []), evaluation.request["models"], strict=False):
            if isinstance(model, External) and filled["name"] in evaluation.awaiting:
                self.run_external(evaluation, filled["name"], model.model, progress=progress)
        evaluation = self.wait(evaluation, progress=progress, timeout=timeout)
        if evaluation.status in ("failed", "canceled"):
            models = evaluation.result.models if evaluation.result else []
            causes = [f"{model.name}: {model.error.message}" for model in models if model.error]
            message, remedy = " ".join([evaluation.summary, *causes[:3]]), "Mend the cause, and submit it again."
            raise Conflict(f"evaluation_{evaluation.status}", message, remedy=remedy)
        return evaluation

    def submit(
        self, data: Table | Dataset, target: str, *, idempotency_key: str | None = None, **options: Unpack[Options]
    ) -> Evaluation:
        """Returns at once. With your own `idempotency_key`, a rerun of the calling program gets the same evaluation."""
        body = self._request(data, target, options, idempotency_key)
        return self._evaluation("POST", json=body, idempotency_key=idempotency_key)

    def preview(self, data: Table | Dataset, target: str, **options: Unpack[Options]) -> Preview:
        body = self._request(data, target, options, None)
        return Preview.model_validate(self._connection.json("POST", "evaluations", "preview", json=body))

    def wait(
        self, evaluation: Evaluation | str, *, progress: bool | None = None, timeout: float | None = None
    ) -> Evaluation:
        """Until it is neither queued nor running, whatever its status is then."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with progress_bar(progress) as show:
            while True:
                seconds = min(POLL_SECONDS, max(deadline - time.monotonic(), 0))
                found = self._evaluation("GET", _id(evaluation), wait=seconds)
                show(found.status, found.progress.fits_done, found.progress.fits_total)
                if found.status not in BUSY:
                    return found
                if time.monotonic() >= deadline:
                    raise Unavailable("wait_timed_out", found.summary, remedy="It goes on. Wait again, or cancel it.")

    def evaluation(self, evaluation: Evaluation | str) -> Evaluation:
        return self._evaluation("GET", _id(evaluation))

    def evaluations(
        self,
        *,
        status: Status | None = None,
        dataset: Dataset | str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Iterator[Evaluation]:
        """Newest first. Pages are fetched as they are needed."""
        tags = {
            f"metadata.{name}": value if isinstance(value, str) else json.dumps(value, sort_keys=True)
            for name, value in (metadata or {}).items()
        }
        found = self._connection.pages("evaluations", status=status, dataset_id=dataset and _id(dataset), **tags)
        return map(Evaluation.model_validate, found)

    def cancel(self, evaluation: Evaluation | str) -> Evaluation:
        return self._evaluation("POST", _id(evaluation), "cancel")

    def delete_evaluation(self, evaluation: Evaluation | str) -> None:
        self._connection.send("DELETE", "evaluations", _id(evaluation))

    def scores(self, evaluation: Evaluation | str) -> Any:
        """A frame with a row for each model and metric."""
        result = self.evaluation(evaluation).result
        return self._frames.from_records(
            [
                {"model": model.name, "rank": model.rank, "metric": metric}
                | score.model_dump(include=SCORE_FIELDS)
                | dict(zip(("low", "high"), score.interval or (None, None), strict=True))
                for model in (result.models if result else [])
                for metric, score in model.scores.items()
            ]
        )

    def folds(self, evaluation: Evaluation | str, *, model: str | None = None) -> Any:
        """A frame with a row for each model and fold, and a column for each metric."""
        return self._frames.from_records(
            [
                {name: fold[name] for name in ("model", "repeat", "fold", "status", "train_size", "test_size")}
                | fold["scores"]
                | {f"share_{label}": share for label, share in (fold["class_shares"] or {}).items()}
                | {"best_params": fold["best_params"] and json.dumps(fold["best_params"])}
                | {"fit_seconds": fold["fit_seconds"]}
                for fold in self._connection.pages("evaluations", _id(evaluation), "folds", model=model)
            ]
        )

    def splits(
        self, evaluation: Evaluation | str, *, train: bool = False, inner: bool = False, model: str | None = None
    ) -> Any:
        return self._frame("evaluations", _id(evaluation), "splits", train=train, inner=inner, model=model)

    def predictions(self, evaluation: Evaluation | str, *, model: str | None = None) -> Any:
        return self._frame("evaluations", _id(evaluation), "predictions", model=model)

    def upload_predictions(self, evaluation: Evaluation | str, name: str, predictions: Table) -> Evaluation:
        """An external model's `row`, `repeat`, `fold`, `prediction` and `probability_LABEL` columns."""
        with opened(predictions) as file:
            return self._evaluation("PUT", _id(evaluation), "models", name, "predictions", file=file)

    def run_external(
        self, evaluation: Evaluation | str, name: str, model: Learner, *, progress: bool | None = None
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
        done, total = count(1), found.plan.folds * found.plan.distinct_partitions
        with TemporaryDirectory() as folder, progress_bar(progress) as show:
            write_predictions(
                path := Path(folder, "predictions.csv"),
                model,
                found,
                table=table,
                splits=self.splits(found, train=True),
                frames=self._frames,
                on_fold=lambda: show("training here", next(done), total),
            )
            return self.upload_predictions(found, name, path)

    def compare(
        self,
        a: tuple[Evaluation | str, str],
        b: tuple[Evaluation | str, str],
        *,
        metric: str | None = None,
        test: str | None = None,
        margin: float | None = None,
        alpha: float = 0.05,
    ) -> Comparison:
        """`a` and `b` are each an evaluation and the name of one of its models. Nothing is fitted."""
        sides = {side: {"evaluation_id": _id(one), "model": name} for side, (one, name) in (("a", a), ("b", b))}
        body = sides | {"metric": metric, "test": test, "margin": margin, "alpha": alpha}
        return Comparison.model_validate(self._connection.json("POST", "comparisons", json=body))

    def rank(
        self, evaluations: Sequence[Evaluation | str], *, metric: str | None = None, alpha: float = 0.05
    ) -> Ranking:
        body = {"evaluation_ids": list(map(_id, evaluations)), "metric": metric, "alpha": alpha}
        return Ranking.model_validate(self._connection.json("POST", "rankings", json=body))

    def leaderboards(self, dataset: Dataset | str, *, metric: str | None = None) -> Iterator[Leaderboard]:
        """One for each plan that was used on the dataset."""
        found = self._connection.pages("datasets", _id(dataset), "leaderboard", metric=metric)
        return map(Leaderboard.model_validate, found)

    def report(self, subject: Evaluation | Ranking | str) -> Page:
        """The HTML page, as a string that a notebook displays."""
        return Page(self._connection.send("GET", *_reported(subject), "report").text)

    def report_link(self, subject: Evaluation | Ranking | str, *, expires_in: int = 86_400) -> Link:
        """A URL that opens the report without a key, for `expires_in` seconds."""
        found = self._connection.json("POST", *_reported(subject), "report", "link", json={"expires_in": expires_in})
        # Behind a proxy, the service may not know the address that reaches it.
        return Link.model_validate(found | {"url": self._connection.url + found["path"]})

    def script(self, evaluation: Evaluation | str) -> str:
        return self._connection.send("GET", "evaluations", _id(evaluation), "script").text

    def create_webhook(self, url: str, *, events: Sequence[EventType] = EVENT_TYPES) -> WebhookWithSecret:
        """Keep its `secret` for `verify_webhook`: it is not shown again."""
        body = {"url": url, "events": list(events)}
        return WebhookWithSecret.model_validate(self._connection.json("POST", "webhooks", json=body))

    def webhooks(self) -> Iterator[Webhook]:
        return map(Webhook.model_validate, self._connection.pages("webhooks"))

    def delete_webhook(self, webhook: Webhook | str) -> None:
        self._connection.send("DELETE", "webhooks", _id(webhook))

    def _request(self, data: Table | Dataset, target: str, options: Options, key: str | None) -> dict[str, Any]:
        body: dict[str, Any] = dict(options)
        if (models := options.get("models")) is not None:
            catalog = cache(self.catalog)
            body["models"] = [describe(name, model, catalog) for name, model in named(models)]
        body = dict(plain(body))
        if isinstance(data, Dataset):
            return body | {"dataset_id": data.id, "target": target}
        if isinstance(data, str) and data.startswith("ds_") and data.isidentifier() and not Path(data).exists():
            return body | {"dataset_id": data, "target": target}
        with opened(data) as file:
            upload = {"params": {"name": name_of(data)}, "file": file, "idempotency_key": key and f"{key} upload"}
            return body | {"dataset_id": self._connection.json("POST", "datasets", **upload)["id"], "target": target}

    def _evaluation(self, method: str, *path: str, **options: Any) -> Evaluation:
        return Evaluation.model_validate(self._connection.json(method, "evaluations", *path, **options))

    def _frame(self, *path: str, **params: Any) -> Any:
        reply = self._connection.send("GET", *path, params=params | {"format": "parquet"})
        return self._frames.from_parquet(reply.content)


def _id(subject: Dataset | Evaluation | Ranking | Webhook | str) -> str:
    return subject if isinstance(subject, str) else subject.id


def _reported(subject: Evaluation | Ranking | str) -> tuple[str, str]:
    return "rankings" if _id(subject).startswith("rk_") else "evaluations", _id(subject)
