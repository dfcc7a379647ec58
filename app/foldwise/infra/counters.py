"""Counters that cover every process, commit with what they count, and survive restarts and deletions.

Counting only inserts, so no transaction waits for a shared row. The sweeper adds the rows up.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy import Double, delete, func, insert, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from foldwise.infra.database import Row, new_id

BUCKETS = (0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0, float("inf"))
MERGE_ABOVE_ROWS = 500

Amounts = Mapping[tuple[str, str], float]


class TallyRow(Row):
    __tablename__ = "tallies"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    label: Mapped[str]
    amount: Mapped[float] = mapped_column(Double)


def count(db: Session, name: str, label: str) -> None:
    """Adds one to a counter. `label` is one of our own codes, never a caller's text."""
    _add(db, {(name, label): 1})


def observe(db: Session, name: str, seconds: Iterable[float]) -> None:
    """A histogram: each time counts under the first bound that holds it, and adds to `sum`."""
    amounts: dict[tuple[str, str], float] = defaultdict(float)
    for one in seconds:
        amounts[name, str(next(bound for bound in BUCKETS if one <= bound))] += 1
        amounts[name, "sum"] += one
    _add(db, amounts)


def totals(db: Session) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = defaultdict(dict)
    kinds = TallyRow.name, TallyRow.label
    for name, label, amount in db.execute(select(*kinds, func.sum(TallyRow.amount)).group_by(*kinds)):
        found[name][label] = amount
    return found


def merge(db: Session) -> None:
    if db.execute(select(func.count(TallyRow.id))).scalar_one() > MERGE_ABOVE_ROWS:
        amounts: dict[tuple[str, str], float] = defaultdict(float)
        taken = delete(TallyRow).returning(TallyRow.name, TallyRow.label, TallyRow.amount)
        for name, label, amount in db.connection().execute(taken).all():
            amounts[name, label] += amount
        _add(db, amounts)


def _add(db: Session, amounts: Amounts) -> None:
    rows = [{"id": new_id("t"), "name": name, "label": label, "amount": one} for (name, label), one in amounts.items()]
    if rows:
        db.connection().execute(insert(TallyRow), rows)
