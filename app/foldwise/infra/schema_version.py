"""Keeps a process from changing a database whose schema belongs to another release.

Every write transaction begins by reading the schema's version. Releases before schema 0003 did not, so that migration
added triggers which refuse any writer that lacks the mark below.
"""

from foldwise_client.errors import Unavailable

SCHEMA_VERSION = "0003"
"""The number of this release's last migration."""

# How a writer shows the triggers that it checks the version: a setting on Postgres, and a function on SQLite.
POSTGRES_MARK = "foldwise.checks_schema"
SQLITE_MARK = "foldwise_checks_schema"


class WrongSchema(Unavailable):
    """The database has been migrated past this release, or not yet up to it."""

    @classmethod
    def at(cls, stored_version: str | None) -> "WrongSchema":
        if stored_version is not None and stored_version > SCHEMA_VERSION:
            message = (
                f"The database schema is at {stored_version}, which is newer than this release's {SCHEMA_VERSION}. "
                "This process changes nothing."
            )
            return cls("schema_too_new", message, remedy="Upgrade Foldwise, or restore a backup.")

        message = f"The database schema is at {stored_version or 'nothing'}, and this release needs {SCHEMA_VERSION}."
        return cls("not_migrated", message, remedy="Run `foldwise migrate`.")
