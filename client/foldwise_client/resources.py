"""The client's methods for what evaluations draw on: the catalogue, datasets and webhooks."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal, overload

from foldwise_client.frames import TableSource, name_of, opened
from foldwise_client.schemas.catalog import Catalog
from foldwise_client.schemas.datasets import BriefDataset, Dataset
from foldwise_client.schemas.usage import Usage
from foldwise_client.schemas.webhooks import EVENT_TYPES, EventType, Webhook, WebhookWithSecret
from foldwise_client.session import Session, id_of


class Resources(Session):
    def catalog(self) -> Catalog:
        return Catalog.model_validate(self._connection.json("GET", "catalog"))

    def usage(self) -> Usage:
        """What the project keeps on disk, and its quota."""
        return Usage.model_validate(self._connection.json("GET", "usage"))

    def upload(self, table: TableSource, *, name: str | None = None, **overrides: Any) -> Dataset:
        """Uploads a table. `overrides` say how to read it, such as `delimiter=";"` or `types={"zip": "category"}`."""
        params = {key: json.dumps(one) if isinstance(one, dict | list) else one for key, one in overrides.items()}
        with opened(table) as file:
            params["name"] = name or name_of(table)
            return Dataset.model_validate(self._connection.json("POST", "datasets", params=params, file=file))

    def dataset(self, dataset: Dataset | str) -> Dataset:
        return Dataset.model_validate(self._connection.json("GET", "datasets", id_of(dataset)))

    @overload
    def datasets(self, *, name: str | None = None, brief: Literal[False] = False) -> Iterator[Dataset]: ...

    @overload
    def datasets(self, *, name: str | None = None, brief: Literal[True]) -> Iterator[BriefDataset]: ...

    def datasets(self, *, name: str | None = None, brief: bool = False) -> Iterator[Dataset | BriefDataset]:
        """Lists datasets, newest first: all, or those whose name holds `name`."""
        found = self._connection.pages("datasets", name=name, view="brief" if brief else None)
        return map((BriefDataset if brief else Dataset).model_validate, found)

    def data(self, dataset: Dataset | str, *, limit: int | None = None) -> Any:
        """A frame of the table as the service read it, with its `row` numbers."""
        return self._frame("datasets", id_of(dataset), "data", limit=limit)

    def delete_dataset(self, dataset: Dataset | str) -> None:
        self._connection.send("DELETE", "datasets", id_of(dataset))

    def create_webhook(self, url: str, *, events: Sequence[EventType] = EVENT_TYPES) -> WebhookWithSecret:
        """Registers a URL for events. Keep its `secret` for `verify_webhook`: it is not shown again."""
        body = {"url": url, "events": list(events)}
        return WebhookWithSecret.model_validate(self._connection.json("POST", "webhooks", json=body))

    def webhooks(self) -> Iterator[Webhook]:
        return map(Webhook.model_validate, self._connection.pages("webhooks"))

    def delete_webhook(self, webhook: Webhook | str) -> None:
        self._connection.send("DELETE", "webhooks", id_of(webhook))
