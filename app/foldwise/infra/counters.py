"""Counters and histograms for `/metrics`, kept in the database.

There they cover every process, commit with what they count, and survive restarts and deletions. Counting only inserts
a row, so no transaction waits for a shared one. The sweeper merges the rows.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy import Double, delete, func, insert, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from foldwise.infra.database import Row, new_id

# The upper bounds of a histogram's buckets, in seconds.
BUCKETS = (0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0, math.inf)
# A histogram's labels are those bounds, and this one for the total of all its times.
SUM_LABEL = "sum"
MERGE_ABOVE_ROWS = 500


class TallyRow(Row):
    """An amount to add to one label of one counter or histogram."""

    __tablename__ = "tallies"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    label: Mapped[str]
    amount: Mapped[float] = mapped_column(Double)


def count(db: Session, name: str, label: str) -> None:
    """Adds one to a counter. `label` is one of our own codes, never a caller's text."""
    _insert(db, {(name, label): 1})


def observe(db: Session, name: str, seconds: Iterable[float]) -> None:
    """Adds times to a histogram. Each counts only in the first bucket that holds it."""
    amounts: dict[tuple[str, str], float] = defaultdict(float)
    for duration in seconds:
        bucket = next(bound for bound in BUCKETS if duration <= bound)
        amounts[name, str(bucket)] += 1
        amounts[name, SUM_LABEL] += duration
    _insert(db, amounts)


def totals(db: Session) -> dict[str, dict[str, float]]:
    """The total of every counter, by name and then by label. A name that was never counted has no labels."""
    query = select(TallyRow.name, TallyRow.label, func.sum(TallyRow.amount))
    query = query.group_by(TallyRow.name, TallyRow.label)

    totals_by_name: dict[str, dict[str, float]] = defaultdict(dict)
    for name, label, total in db.execute(query):
        totals_by_name[name][label] = total
    return totals_by_name


def merge(db: Session) -> None:
    """Replaces the rows by one for each name and label, once there are many."""
    row_count = db.execute(select(func.count(TallyRow.id))).scalar_one()
    if row_count <= MERGE_ABOVE_ROWS:
        return

    # One statement both reads and deletes, so that a row inserted meanwhile is neither lost nor counted twice.
    take_all = delete(TallyRow).returning(TallyRow.name, TallyRow.label, TallyRow.amount)
    deleted_rows = db.connection().execute(take_all).all()

    amounts: dict[tuple[str, str], float] = defaultdict(float)
    for name, label, amount in deleted_rows:
        amounts[name, label] += amount
    _insert(db, amounts)


def _insert(db: Session, amounts: Mapping[tuple[str, str], float]) -> None:
    """Inserts a row for each name and label."""
    rows = [
        {"id": new_id("t"), "name": name, "label": label, "amount": amount} for (name, label), amount in amounts.items()
    ]
    if rows:
        db.connection().execute(insert(TallyRow), rows)
