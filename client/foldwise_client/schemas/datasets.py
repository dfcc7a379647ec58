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


class BriefDataset(Reply):
    """A line of a list, whose size does not grow with the number of columns."""

    id: str
    name: str
    status: Literal["reading", "ready", "failed"]
    error: Reason | None
    rows: int | None
    column_count: int
    created_at: datetime
