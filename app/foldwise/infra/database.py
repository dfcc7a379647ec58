"""Connections and transactions, alike on SQLite and Postgres."""

import json
import logging
import secrets
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import JSON, DateTime, Dialect, MetaData, Text, TypeDecorator, create_engine, event, func, select
from sqlalchemy.engine import URL, make_url
from sqlalchemy.orm import DeclarativeBase, Session

from foldwise.infra.schema_version import POSTGRES_MARK, SCHEMA_VERSION, SQLITE_MARK, WrongSchema
from foldwise.infra.settings import Settings

if TYPE_CHECKING:
    import psycopg

logger = logging.getLogger(__name__)

# A frozen process must not hold its row locks for long.
IDLE_TRANSACTION_MILLISECONDS = 10_000
# With no isolation level the driver begins no transaction of its own, which leaves that to `read` and `write`.
SQLITE_OPTIONS = {"timeout": 30, "isolation_level": None}
POSTGRES_OPTIONS = {"connect_timeout": 3, "tcp_user_timeout": 15_000}
# Where a session keeps the actions that wait for its commit.
AFTER_COMMIT = "after_commit"
# These last only for the transaction, so they also hold behind a pooler.
POSTGRES_WRITE_SETTINGS = (
    f"set_config('{POSTGRES_MARK}', 'on', true), "
    f"set_config('idle_in_transaction_session_timeout', '{IDLE_TRANSACTION_MILLISECONDS}', true)"
)


class UTCDateTime(TypeDecorator[datetime]):
    """A time that is always stored and read as UTC, since SQLite forgets time zones."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        if value.tzinfo is None:
            return value.replace(tzinfo=UTC)
        return value.astimezone(UTC)


class Row(DeclarativeBase):
    """The parent class of every table's rows."""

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


class Database:
    """Gives sessions for reading and writing. Creating one connects to nothing."""

    def __init__(self, settings: Settings) -> None:
        self.url = _url_from(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            self.url,
            json_serializer=json.JSONEncoder(allow_nan=False).encode,
            pool_size=10,
            max_overflow=10,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
            connect_args=SQLITE_OPTIONS if self.is_sqlite else POSTGRES_OPTIONS,
        )
        event.listen(self.engine, "connect", _configure_sqlite if self.is_sqlite else _configure_postgres)

        # SQLite makes a waiting writer sleep and poll. A lock wakes it at once.
        self._write_lock: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()
        self._logged_refusal: str | None = None

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Opens a session that commits nothing."""
        with Session(self.engine, expire_on_commit=False) as db:
            if self.is_sqlite:
                db.connection().exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Opens a transaction. Unless the block raises, it commits and then runs its `after_commit` actions.

        It raises `WrongSchema` unless the schema is this release's.
        """
        with self._transaction() as db:
            self._require_own_schema(db)
            yield db

    @contextmanager
    def change_schema(self) -> Iterator[Session]:
        """Opens a transaction for a migration, whatever the schema's version. No other writer runs beside it."""
        with self._transaction() as db:
            if not self.is_sqlite:
                connection = db.connection()
                connection.exec_driver_sql(f"SELECT {POSTGRES_WRITE_SETTINGS}")
                lock(db, "migrate")
                if db.scalar(select(func.to_regclass("alembic_version"))):
                    # Every writer reads this table first, so this waits for those under way and holds back the rest.
                    connection.exec_driver_sql("LOCK TABLE alembic_version")
            yield db

    @contextmanager
    def _transaction(self) -> Iterator[Session]:
        with self._write_lock, Session(self.engine, expire_on_commit=False) as db, db.begin():
            if self.is_sqlite:
                # A transaction that reads first and then writes can fail at once, whatever the timeout.
                db.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield db

        for action in db.info.get(AFTER_COMMIT, []):
            action()

    def _require_own_schema(self, db: Session) -> None:
        columns = "version_num" if self.is_sqlite else f"version_num, {POSTGRES_WRITE_SETTINGS}"
        stored_version = db.connection().exec_driver_sql(f"SELECT {columns} FROM alembic_version").scalar()
        if stored_version == SCHEMA_VERSION:
            return

        refusal = WrongSchema.at(stored_version)
        if refusal.message != self._logged_refusal:
            self._logged_refusal = refusal.message
            logger.error(refusal.message, extra={"cause": refusal.code, "remedy": refusal.remedy})
        raise refusal


def after_commit(db: Session, action: Callable[[], object]) -> None:
    """Runs an action once the transaction has committed. A crash may lose it."""
    actions = db.info.setdefault(AFTER_COMMIT, [])
    actions.append(action)


def new_id(prefix: str) -> str:
    """Makes an id. Ids sort by age, so an id is also a page cursor."""
    microseconds = time.time_ns() // 1000
    return f"{prefix}_{microseconds:014x}{secrets.token_hex(6)}"


def is_postgres(db: Session) -> bool:
    return db.get_bind().dialect.name == "postgresql"


def now(db: Session) -> datetime:
    """The time by the database's clock, which all machines share."""
    if not is_postgres(db):
        return datetime.now(UTC)

    # Postgres's now() stands still inside a transaction.
    clock = select(func.clock_timestamp())
    moment: datetime = db.execute(clock).scalar_one()
    return moment.astimezone(UTC)


def lock(db: Session, name: str, *, wait: bool = True) -> bool:
    """Takes a named lock until the transaction ends. Without `wait`, it returns False if another holds the lock."""
    if not is_postgres(db):
        # On SQLite every writer is already alone.
        return True

    lock_number = zlib.crc32(name.encode())
    if wait:
        db.execute(select(func.pg_advisory_xact_lock(lock_number)))
        return True
    return bool(db.scalar(select(func.pg_try_advisory_xact_lock(lock_number))))


def is_behind_pooler(connection: "psycopg.Connection") -> bool:
    """Whether a pooler such as PgBouncer stands before Postgres. One greets its clients with a made-up process id."""
    row = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchone()
    return row != (connection.info.backend_pid,)


def _url_from(settings: Settings) -> URL:
    if not settings.database_url:
        path = settings.data_dir.resolve() / "foldwise.db"
        return URL.create("sqlite", database=str(path))

    url = make_url(settings.database_url)
    # Hosting providers hand out this spelling, which SQLAlchemy does not know.
    if url.drivername == "postgres":
        return url.set(drivername="postgresql")
    return url


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
    # SQLite's own lower() knows only ASCII letters.
    connection.create_function("lower", 1, _lower, deterministic=True)

    connection.create_function(SQLITE_MARK, 0, lambda: True)
    # Some builds would otherwise let no trigger name a function of ours.
    connection.execute("PRAGMA trusted_schema=ON")


def _lower(text: str | None) -> str | None:
    return None if text is None else text.lower()


def _configure_postgres(connection: "psycopg.Connection", _: object) -> None:
    if is_behind_pooler(connection):
        # Each transaction may get another server connection, so nothing can be left on one.
        connection.prepare_threshold = None
    else:
        # For readers too, since a frozen one would hold up a migration.
        connection.execute(f"SET idle_in_transaction_session_timeout = {IDLE_TRANSACTION_MILLISECONDS}")
    connection.commit()
