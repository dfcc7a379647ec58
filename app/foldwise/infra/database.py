"""Connections and transactions, alike on SQLite and Postgres."""

import json
import secrets
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, DateTime, Dialect, MetaData, Text, TypeDecorator, create_engine, event, func, select
from sqlalchemy.engine import URL, make_url
from sqlalchemy.orm import DeclarativeBase, Session

from foldwise.infra.settings import Settings

# A frozen process must not hold its row locks for long.
IDLE_TRANSACTION_MILLISECONDS = 10_000


class UTCDateTime(TypeDecorator[datetime]):
    """A time that is always read as UTC, since SQLite forgets time zones."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    # JSON, not JSONB, which reorders keys and respells numbers.
    type_annotation_map = {  # noqa: RUF012
        str: Text,
        datetime: UTCDateTime,
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON(none_as_null=True),
    }


def new_id(prefix: str) -> str:
    """A new id. Ids sort by age, so an id is also a page cursor."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(6)}"


def is_postgres(db: Session) -> bool:
    return db.get_bind().dialect.name == "postgresql"


def now(db: Session) -> datetime:
    """The database's clock, which all machines share."""
    if is_postgres(db):
        moment: datetime = db.execute(select(func.clock_timestamp())).scalar_one()
        return moment.astimezone(UTC)
    return datetime.now(UTC)


def lock(db: Session, name: str, *, wait: bool = True) -> bool:
    """Takes a named lock until the transaction ends. On SQLite every writer is already alone."""
    if not is_postgres(db):
        return True
    take = func.pg_advisory_xact_lock if wait else func.pg_try_advisory_xact_lock
    return db.scalar(select(take(zlib.crc32(name.encode())))) is not False


def after_commit(db: Session, action: Callable[[], object]) -> None:
    """Runs an action once the transaction has committed. A crash may lose it."""
    db.info.setdefault("after_commit", []).append(action)


class Database:
    """Gives sessions for reading and writing. Creating one connects to nothing."""

    def __init__(self, settings: Settings) -> None:
        default = URL.create("sqlite", database=str(settings.data_dir.resolve() / "foldwise.db"))
        self.url = make_url(settings.database_url) if settings.database_url else default
        if self.url.drivername == "postgres":
            self.url = self.url.set(drivername="postgresql")
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        timeouts = {"connect_timeout": 3, "tcp_user_timeout": 15_000}
        self.engine = create_engine(
            self.url,
            json_serializer=json.JSONEncoder(allow_nan=False).encode,
            pool_size=10,
            max_overflow=10,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
            connect_args={"timeout": 30, "isolation_level": None} if self.is_sqlite else timeouts,
        )
        event.listen(self.engine, "connect", _configure_sqlite if self.is_sqlite else _configure_postgres)
        # SQLite makes a waiting writer sleep and poll; a lock wakes it at once.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as db:
            if self.is_sqlite:
                db.connection().exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self._writer, Session(self.engine, expire_on_commit=False) as db, db.begin():
            if self.is_sqlite:
                # A transaction that reads first and then writes can fail at once, whatever the timeout.
                db.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield db
        for action in db.info.get("after_commit", []):
            action()


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
    # SQLite's own knows only ASCII letters.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)


def _configure_postgres(connection: Any, _: object) -> None:
    connection.execute(f"SET idle_in_transaction_session_timeout = {IDLE_TRANSACTION_MILLISECONDS}")
    connection.commit()
