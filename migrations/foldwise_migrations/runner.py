"""Applies and drafts migrations, with Alembic configured in code.

`python -m foldwise_migrations.runner "message"` drafts the next migration.
"""

import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData
from sqlalchemy.exc import OperationalError

from foldwise.infra.database import Database, Row
from foldwise.infra.settings import Settings
from foldwise_client.errors import Conflict

TABLE_MODULES = (
    "foldwise.auth.tables",
    "foldwise.comparisons.tables",
    "foldwise.datasets.tables",
    "foldwise.infra.counters",
    "foldwise.infra.garbage",
    "foldwise.infra.usage",
    "foldwise.report.tables",
    "foldwise.web.idempotency",
    "foldwise.webhooks.tables",
    "foldwise.work.tables",
)
# A process that is still running can deadlock with a migration. Postgres then ends one of them, with this code.
DEADLOCK = "40P01"
MAX_DEADLOCKS = 10


def migrate(database: Database, version: str = "head") -> None:
    """Brings the schema up to date, in one transaction and one process at a time."""
    for attempt in range(1, MAX_DEADLOCKS + 1):
        try:
            _upgrade(database, version)
            return
        except OperationalError as error:
            if getattr(error.orig, "sqlstate", None) != DEADLOCK or attempt == MAX_DEADLOCKS:
                raise


def _upgrade(database: Database, version: str) -> None:
    with database.change_schema() as db:
        connection = db.connection()

        stored_version = MigrationContext.configure(connection).get_current_revision()
        latest = latest_version()
        if stored_version and stored_version > latest:
            message = f"The database schema is at {stored_version}, which is newer than this release's {latest}."
            raise Conflict("schema_too_new", message, remedy="Upgrade Foldwise, or restore a backup.")

        command.upgrade(_alembic_config(connection=connection), version)


@cache
def latest_version() -> str:
    """The number of this release's last migration, such as "0003"."""
    migrations = ScriptDirectory.from_config(_alembic_config())
    return migrations.get_current_head() or "0000"


def current_metadata() -> MetaData:
    """The tables as today's code defines them."""
    for module in TABLE_MODULES:
        import_module(module)
    return Row.metadata


def draft(message: str) -> None:
    """Writes a new migration, from the difference between the code's tables and a freshly migrated database."""
    next_number = int(latest_version()) + 1
    with TemporaryDirectory() as folder:
        database = Database(Settings(data_dir=Path(folder), database_url=None))
        migrate(database)

        with database.change_schema() as db:
            config = _alembic_config(connection=db.connection(), metadata=current_metadata())
            command.revision(config, message, autogenerate=True, rev_id=f"{next_number:04}")


def _alembic_config(**attributes: object) -> Config:
    """`env.py` reads the attributes."""
    config = Config(attributes=attributes)
    folder = str(Path(__file__).parent)
    # Alembic reads a single percent sign as the start of a variable.
    config.set_main_option("script_location", folder.replace("%", "%%"))
    return config


if __name__ == "__main__":
    draft(sys.argv[1])
