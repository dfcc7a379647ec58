"""Alembic, configured in code. `python -m foldwise_migrations.runner "message"` drafts the next migration."""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData

from foldwise.infra.database import Database, Row, lock
from foldwise.infra.settings import Settings
from foldwise_client.errors import Conflict

TABLES = (
    "auth.tables",
    "comparisons.tables",
    "datasets.tables",
    "work.tables",
    "infra.garbage",
    "infra.counters",
    "report.tables",
    "web.idempotency",
    "webhooks.tables",
)


def current_metadata() -> MetaData:
    for module in TABLES:
        import_module(f"foldwise.{module}")
    return Row.metadata


def _config(**attributes: Any) -> Config:
    config = Config(attributes=attributes)
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def latest_version() -> str:
    return ScriptDirectory.from_config(_config()).get_current_head() or "0000"


def migrate(database: Database, version: str = "head") -> None:
    """Brings the schema up to date, in one transaction and one process at a time."""
    with database.write() as db:
        lock(db, "migrate")
        found = MigrationContext.configure(db.connection()).get_current_revision()
        if found and found > latest_version():
            message = f"The database schema is at {found}, which is newer than this release's {latest_version()}."
            raise Conflict("schema_too_new", message, remedy="Upgrade Foldwise, or restore a backup.")
        command.upgrade(_config(connection=db.connection()), version)


def draft(message: str) -> None:
    with TemporaryDirectory() as folder:
        database = Database(Settings(data_dir=Path(folder), database_url=None))
        migrate(database)
        with database.write() as db:
            config = _config(connection=db.connection(), metadata=current_metadata())
            command.revision(config, message, autogenerate=True, rev_id=f"{int(latest_version()) + 1:04}")


if __name__ == "__main__":
    draft(sys.argv[1])
