"""Writes fold rows in bulk."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from foldwise.infra.database import is_postgres
from foldwise.work.records import FoldRecord

_POSTGRES_TYPES = {
    "evaluation_id": "text",
    "position": "int",
    "repeat": "int",
    "fold": "int",
    "status": "text",
    "train_size": "bigint",
    "test_size": "bigint",
    "fit_seconds": "float8",
    "reused": "bool",
    "scores": "json",
    "reasons": "json",
    "class_shares": "json",
    "best_params": "json",
    "name": "text",
    "threshold": "float8",
}
_COLUMNS = ("evaluation_id", *FoldRecord._fields)
_INSERT = f"INSERT INTO folds ({', '.join(_COLUMNS)})"


def insert_folds(db: Session, evaluation_id: str, records: Sequence[FoldRecord]) -> None:
    if not records:
        return
    rows = [(evaluation_id, *record) for record in records]

    if is_postgres(db):
        # One statement of arrays: an executemany would cost a round of parsing for each row.
        arrays = ", ".join(_array_placeholder(column) for column in _COLUMNS)
        values_by_column = tuple(list(values) for values in zip(*rows, strict=True))
        db.connection().exec_driver_sql(f"{_INSERT} SELECT * FROM unnest({arrays})", values_by_column)
    else:
        placeholders = ", ".join("?" for _ in _COLUMNS)
        db.connection().exec_driver_sql(f"{_INSERT} VALUES ({placeholders})", rows)


def _array_placeholder(column: str) -> str:
    postgres_type = _POSTGRES_TYPES[column]
    if postgres_type == "json":
        # The values arrive already encoded, as text.
        return "%s::text[]::json[]"
    return f"%s::{postgres_type}[]"
