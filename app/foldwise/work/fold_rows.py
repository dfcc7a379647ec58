"""Writes fold rows in bulk."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from foldwise.infra.database import is_postgres
from foldwise.work.records import FoldRecord

_TARGET = f"folds (evaluation_id, {', '.join(FoldRecord._fields)})"


def insert_folds(db: Session, evaluation_id: str, rows: Sequence[FoldRecord]) -> None:
    if not rows:
        return
    connection, values = db.connection(), [(evaluation_id, *row) for row in rows]
    if is_postgres(db):
        # One statement of arrays: an executemany would cost a round of parsing for each row.
        types = (
            "text",
            "int",
            "int",
            "int",
            "text",
            "bigint",
            "bigint",
            "float8",
            "bool",
            *["json"] * 4,
            "text",
            "float8",
        )
        arrays = ", ".join(f"%s::{'text[]::' * (kind == 'json')}{kind}[]" for kind in types)
        columns = tuple(map(list, zip(*values, strict=True)))
        connection.exec_driver_sql(f"INSERT INTO {_TARGET} SELECT * FROM unnest({arrays})", columns)
    else:
        connection.exec_driver_sql(f"INSERT INTO {_TARGET} VALUES ({', '.join('?' * len(values[0]))})", values)
