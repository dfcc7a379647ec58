"""Datasets as callers see them."""

from datetime import datetime
from typing import Literal

from foldwise_client.schemas.common import Finding, Reason, Reply
from foldwise_client.schemas.reading import Column, ReadAs


class Dataset(Reply):
    id: str
    name: str
    status: Literal["reading", "ready", "failed"]
    error: Reason | None
    rows: int | None
    """Null until the table has been read."""
    columns: list[Column]
    read_as: ReadAs | None
    findings: list[Finding]
    created_at: datetime
