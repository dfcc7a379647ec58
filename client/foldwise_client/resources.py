"""The client's methods for what evaluations draw on: the catalogue, datasets and webhooks."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, overload

from foldwise_client.frames import TableSource, file_name_of, is_address, open_table
from foldwise_client.schemas.catalog import Catalog
from foldwise_client.schemas.datasets import BriefDataset, Dataset
from foldwise_client.schemas.usage import Usage
from foldwise_client.schemas.webhooks import EVENT_TYPES, EventType, Webhook, WebhookWithSecret
from foldwise_client.session import Session, id_of


class Resources(Session):
    """The part of `Client` that reads the catalogue, and manages datasets and webhooks."""

    def catalog(self) -> Catalog:
        """List the estimators, metrics, schemes, tests and limits of this service."""
        reply = self._connection.json("GET", "catalog")
        return Catalog.model_validate(reply)

    def usage(self) -> Usage:
        """Say what the project keeps on disk, and what its quota is."""
        reply = self._connection.json("GET", "usage")
        return Usage.model_validate(reply)

    def upload(self, table: TableSource, *, name: str | None = None, **overrides: Any) -> Dataset:
        """Upload a file, an open file, a folder of Parquet parts or a frame, or have s3://bucket/key copied.

        `overrides` say how to read it, such as `delimiter=";"` or `types={"zip": "category"}`.
        """
        params = {}
        for option, value in overrides.items():
            params[option] = json.dumps(value) if isinstance(value, dict | list) else value
        params["name"] = name or file_name_of(table)
        return Dataset.model_validate(self._send_table(table, params))

    def _send_table(self, table: TableSource, params: dict[str, Any], idempotency_key: str | None = None) -> Any:
        """Make a dataset of the table's bytes, or have the service copy it from its address."""
        post = partial(self._connection.json, "POST", "datasets", idempotency_key=idempotency_key)
        if is_address(table):
            return post(params=params | {"source": table})
        with open_table(table) as file:
            return post(params=params, file=file)

    def dataset(self, dataset: Dataset | str) -> Dataset:
        reply = self._connection.json("GET", "datasets", id_of(dataset))
        return Dataset.model_validate(reply)

    @overload
    def datasets(self, *, name: str | None = None, brief: Literal[False] = False) -> Iterator[Dataset]: ...

    @overload
    def datasets(self, *, name: str | None = None, brief: Literal[True]) -> Iterator[BriefDataset]: ...

    def datasets(self, *, name: str | None = None, brief: bool = False) -> Iterator[Dataset | BriefDataset]:
        """List datasets, newest first: all of them, or those whose name holds `name`."""
        if brief:
            return map(BriefDataset.model_validate, self._connection.pages("datasets", name=name, view="brief"))
        return map(Dataset.model_validate, self._connection.pages("datasets", name=name))

    def data(self, dataset: Dataset | str, *, limit: int | None = None) -> Any:
        """Download the table as the service read it, as a frame with its `row` numbers."""
        return self._download_frame("datasets", id_of(dataset), "data", limit=limit)

    def delete_dataset(self, dataset: Dataset | str) -> None:
        self._connection.send("DELETE", "datasets", id_of(dataset))

    def create_webhook(self, url: str, *, events: Sequence[EventType] = EVENT_TYPES) -> WebhookWithSecret:
        """Register a URL for events. Keep its `secret` for `verify_webhook`: it is not shown again."""
        body = {"url": url, "events": list(events)}
        reply = self._connection.json("POST", "webhooks", json=body)
        return WebhookWithSecret.model_validate(reply)

    def webhooks(self) -> Iterator[Webhook]:
        return map(Webhook.model_validate, self._connection.pages("webhooks"))

    def delete_webhook(self, webhook: Webhook | str) -> None:
        self._connection.send("DELETE", "webhooks", id_of(webhook))
