"""Leases: how a unit of work, an upload or a delivery is given to one process, and taken back if that process dies.

Each claim raises the row's `attempt`. Only the holder of the current number may record an outcome.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from foldwise.infra.database import now

Leased = Any
"""A row, or a table, with the attributes `id`, `attempt` and `lease_until`."""


@dataclass(frozen=True)
class Lease:
    table: Leased
    id: str
    attempt: int

    @classmethod
    def of(cls, row: Leased) -> "Lease":
        return cls(type(row), row.id, row.attempt)

    @classmethod
    def take(cls, db: Session, row: Leased, seconds: float) -> "Lease":
        """The row must be locked."""
        row.attempt, row.lease_until = row.attempt + 1, now(db) + timedelta(seconds=seconds)
        return cls.of(row)

    @property
    def is_current(self) -> ColumnElement[bool]:
        """Selects the row, unless it has been claimed again."""
        current: ColumnElement[bool] = (self.table.id == self.id) & (self.table.attempt == self.attempt)
        return current

    def renew(self, db: Session, seconds: float) -> None:
        """With 0 seconds, the row is free at once."""
        held = update(self.table).where(self.is_current, self.table.lease_until.is_not(None))
        db.execute(held.values(lease_until=now(db) + timedelta(seconds=seconds)))


def has_lapsed(db: Session, table: Leased) -> ColumnElement[bool]:
    lapsed: ColumnElement[bool] = table.lease_until <= now(db)
    return lapsed
