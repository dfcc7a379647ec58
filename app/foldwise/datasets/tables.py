"""The database table of datasets."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Index, func
from sqlalchemy.orm import Mapped, mapped_column

from foldwise.datasets import files
from foldwise.infra.database import Row


class DatasetRow(Row):
    __tablename__ = "datasets"
    __table_args__ = (Index(None, "project", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    name: Mapped[str]
    status: Mapped[str] = mapped_column(index=True)
    error: Mapped[dict[str, Any] | None]
    options: Mapped[dict[str, Any]]
    """The `ReadOptions` that the upload stated."""
    rows: Mapped[int | None] = mapped_column(BigInteger)
    columns: Mapped[list[Any]] = mapped_column(default=list)
    read_as: Mapped[dict[str, Any] | None]
    findings: Mapped[list[Any]] = mapped_column(default=list)
    content: Mapped[str | None]
    """A hash of the values and column names, the same for a table that is uploaded again."""
    table_hash: Mapped[str | None]
    """A hash of the stored file, which also tells storage types apart."""
    table_id: Mapped[str | None]
    """The earlier dataset in whose folder the table is, if this one has no copy of its own."""
    attempt: Mapped[int] = mapped_column("attempts", default=0)
    """How many background reads of it have begun."""
    lease_until: Mapped[datetime | None]
    """While it is being read in the background."""
    created_at: Mapped[datetime]

    @property
    def table_key(self) -> str:
        return files.table_key(self.table_id or self.id)

    @property
    def column_count(self) -> int:
        return len(self.columns)


TABLE_FOLDER: ColumnElement[str] = func.coalesce(DatasetRow.table_id, DatasetRow.id)
"""Selects the id of the dataset in whose folder a row's table is."""
