"""The database table of rankings. Comparisons are in `work/tables.py`, since evaluations store them too."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from foldwise.infra.database import Row


class RankingRow(Row):
    """A ranking of models across datasets. It holds a copy of the scores, and so outlives its evaluations."""

    __tablename__ = "rankings"
    __table_args__ = (Index(None, "project", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    evaluation_ids: Mapped[list[Any]]
    result: Mapped[dict[str, Any]]
    created_at: Mapped[datetime]
