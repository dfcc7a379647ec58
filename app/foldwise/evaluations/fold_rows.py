"""Writes fold rows in bulk. Leave-one-out makes thousands, so their JSON is encoded once, where they are made."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy.orm import Session

from foldwise.infra.database import is_postgres

PLAIN = ("position", "repeat", "fold", "status", "train_size", "test_size", "fit_seconds", "reused")
ENCODED = ("scores", "reasons", "class_shares", "best_params")
_TARGET = f"folds (evaluation_id, {', '.join(PLAIN + ENCODED)})"


def fold_row(fields: dict[str, Any]) -> list[Any]:
    encoded = [None if fields[name] is None else to_json(fields[name]).decode() for name in ENCODED]
    return [fields[name] for name in PLAIN] + encoded


def insert_folds(db: Session, evaluation_id: str, rows: Sequence[Sequence[Any]]) -> None:
    if not rows:
        return
    connection, values = db.connection(), [(evaluation_id, *row) for row in rows]
    if is_postgres(db):
        # One statement of arrays: an executemany would cost a round of parsing for each row.
        types = ("text", "int", "int", "int", "text", "bigint", "bigint", "float8", "bool", *["json"] * len(ENCODED))
        arrays = ", ".join(f"%s::{'text[]::' * (kind == 'json')}{kind}[]" for kind in types)
        columns = tuple(map(list, zip(*values, strict=True)))
        connection.exec_driver_sql(f"INSERT INTO {_TARGET} SELECT * FROM unnest({arrays})", columns)
    else:
        connection.exec_driver_sql(f"INSERT INTO {_TARGET} VALUES ({', '.join('?' * len(values[0]))})", values)


def fit_times(rows: Sequence[Sequence[Any]]) -> list[float]:
    """Of the fits that really ran."""
    seconds, reused = PLAIN.index("fit_seconds"), PLAIN.index("reused")
    return [row[seconds] for row in rows if row[seconds] is not None and not row[reused]]
