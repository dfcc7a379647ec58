"""Leases: how a unit of work, an upload or a delivery is given to one process, and taken back if that process dies.

Each claim raises the row's `attempt`. Only the holder of the current number may record an outcome.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, and_, update
from sqlalchemy.orm import Session

from foldwise.infra.database import now

# A type checker cannot match SQLAlchemy's columns against a protocol, so these two are only described.
LeasedRow = Any
"""A row with the columns `id`, `attempt` and `lease_until`."""
LeasedTable = Any
"""The class of such rows."""


@dataclass(frozen=True)
class Lease:
    """One claim on one row."""

    table: LeasedTable
    id: str
    attempt: int

    @classmethod
    def of(cls, row: LeasedRow) -> "Lease":
        """The row's latest lease."""
        return cls(table=type(row), id=row.id, attempt=row.attempt)

    @classmethod
    def take(cls, db: Session, row: LeasedRow, seconds: float) -> "Lease":
        """Claims a row, which must be locked. That ends any earlier lease on it."""
        row.attempt += 1
        row.lease_until = now(db) + timedelta(seconds=seconds)
        return cls.of(row)

    @property
    def is_current(self) -> ColumnElement[bool]:
        """A condition that selects the row, unless it has been claimed again."""
        return and_(self.table.id == self.id, self.table.attempt == self.attempt)

    def renew(self, db: Session, seconds: float) -> None:
        """Makes the lease last `seconds` from now, if it is still held. With 0, the row is free at once."""
        lease_until = now(db) + timedelta(seconds=seconds)
        is_leased = self.table.lease_until.is_not(None)
        held_row = update(self.table).where(self.is_current, is_leased)
        db.execute(held_row.values(lease_until=lease_until))


def has_lapsed(db: Session, table: LeasedTable) -> ColumnElement[bool]:
    """A condition that selects the rows whose lease has run out."""
    lapsed: ColumnElement[bool] = table.lease_until <= now(db)
    return lapsed
