"""Where a dataset's files are."""

from typing import Any

from foldwise.core.table import Table
from foldwise.infra.blobs import Blobs
from foldwise.schemas.reading import Column


def folder_key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def table_key(dataset_id: str) -> str:
    return f"{folder_key(dataset_id)}/table.parquet"


def upload_key(dataset_id: str) -> str:
    """The bytes as they came, kept only until a background read has ended."""
    return f"{folder_key(dataset_id)}/upload"


def open_table(blobs: Blobs, dataset_id: str, columns: list[Any]) -> Table:
    return Table(blobs.open(table_key(dataset_id)), [Column.model_validate(column) for column in columns])
