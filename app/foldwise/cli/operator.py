"""The operator's commands: `serve`, `worker`, `migrate` and `keys`.

Each imports the server only when it runs, so that --help is quick.
"""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from foldwise_client.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from foldwise.auth.tables import KeyRow
    from foldwise.infra.database import Database
    from foldwise.infra.settings import Settings

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_commands(commands: Commands) -> None:
    """Adds the operator's commands to the parser."""
    serve = _add_command(commands, "serve", run=_serve, help="run the API, and with no broker set the fits too")
    serve.add_argument("--host", default="127.0.0.1", help="on any address but loopback, API keys are required")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--workers", type=_count, metavar="N", help="local fit workers (default: one per core)")

    worker = _add_command(commands, "worker", run=_worker, help="run a Celery worker")
    worker.add_argument("--concurrency", type=_count, metavar="N", help="fits at once (default: one per core)")
    worker.add_argument("--only", choices=["fits", "deliveries"], help="default: both fits and webhook deliveries")

    _add_command(commands, "migrate", run=_migrate, help="bring the database to the current schema")

    keys = commands.add_parser("keys", help="create, list and revoke API keys")
    _add_key_commands(keys.add_subparsers(required=True, metavar="ACTION"))


def _add_key_commands(commands: Commands) -> None:
    create = _add_command(commands, "create", run=_create_key, help="print a new key, which cannot be shown again")
    create.add_argument(
        "--project", required=True, metavar="NAME", help="`default` holds what was stored before any key"
    )
    create.add_argument("--read-only", action="store_true")

    _add_command(commands, "list", run=_list_keys, help="list the keys")

    revoke = _add_command(commands, "revoke", run=_revoke_key, help="revoke a key at once")
    revoke.add_argument("key", metavar="ID_OR_KEY")
    revoke.add_argument("--end-links", action="store_true", help="also end every shared link of the key's project")


def _add_command(
    commands: Commands, name: str, *, run: Callable[[argparse.Namespace], None], help: str
) -> argparse.ArgumentParser:
    """Adds a command, with the option that all of them take."""
    command = commands.add_parser(name, help=help)
    command.add_argument("--data-dir", type=Path, metavar="DIR", help="default: FOLDWISE_DATA_DIR, or ./foldwise-data")
    command.set_defaults(run=run)
    return command


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def _serve(arguments: argparse.Namespace) -> None:
    settings = _load_settings(arguments)
    with _without_garbage_collection():
        from foldwise.cli.server import serve

    serve(settings, host=arguments.host, port=arguments.port, workers=arguments.workers)


def _worker(arguments: argparse.Namespace) -> None:
    settings = _load_settings(arguments)
    if settings.broker_url is None:
        remedy = "Set it and FOLDWISE_DATABASE_URL, or just run `foldwise serve`, which then does the fits."
        raise Invalid("no_broker", "A worker needs FOLDWISE_BROKER_URL.", remedy=remedy)

    from foldwise.cli.worker import run_worker

    run_worker(settings, slots=arguments.concurrency, only=arguments.only)


def _migrate(arguments: argparse.Namespace) -> None:
    from foldwise_migrations.runner import latest_version, migrate

    with _open_database(arguments) as database:
        migrate(database)
    print(f"The database schema is at {latest_version()}.")


def _create_key(arguments: argparse.Namespace) -> None:
    from foldwise.auth.service import DEFAULT_PROJECT, any_key_exists, create_key

    with _open_database(arguments) as database, database.write() as db:
        is_first_key = not any_key_exists(db)
        key = create_key(db, arguments.project, read_only=arguments.read_only)

    print(key)
    if is_first_key and arguments.project != DEFAULT_PROJECT:
        notice = f"Keys are now required. Anything stored until now is in the project `{DEFAULT_PROJECT}`."
        print(notice, file=sys.stderr)


def _list_keys(arguments: argparse.Namespace) -> None:
    from foldwise.auth.service import list_keys

    with _open_database(arguments) as database, database.read() as db:
        for key in list_keys(db):
            created_at = f"{key.created_at:%Y-%m-%dT%H:%M:%SZ}"
            print(key.id, key.project, f"fw_...{key.hint}", _access_of(key), created_at, sep="\t")


def _access_of(key: "KeyRow") -> str:
    if key.revoked_at:
        return "revoked"
    return "read-only" if key.read_only else "read-write"


def _revoke_key(arguments: argparse.Namespace) -> None:
    from foldwise.auth.service import revoke_key
    from foldwise.report.links import end_links

    with _open_database(arguments) as database, database.write() as db:
        key = revoke_key(db, arguments.key)
        message = f"Revoked {key.id}."
        if arguments.end_links:
            end_links(db, key.project)
            message += f" The shared links of {key.project} have ended."
    print(message)


def _load_settings(arguments: argparse.Namespace) -> "Settings":
    """Reads the settings from the environment and the command line, and starts the log."""
    from pydantic import ValidationError

    from foldwise.infra.dispatch import broker_warning
    from foldwise.infra.logs import configure_logging
    from foldwise.infra.settings import Settings

    if arguments.data_dir:
        # Through the environment, so that a worker's pool processes get it too.
        os.environ["FOLDWISE_DATA_DIR"] = str(arguments.data_dir)

    try:
        settings = Settings()
    except ValidationError as error:
        first_error = error.errors()[0]
        field = str(first_error["loc"][0])
        problem = first_error["msg"].removeprefix("Value error, ")
        message = f"FOLDWISE_{field.upper()}: {problem}."
        raise Invalid("invalid_setting", message, remedy="Correct or unset it.") from error

    configure_logging(settings.log_level)
    warning = broker_warning(settings.broker_url) if settings.broker_url else None
    if warning:
        logging.getLogger(__name__).warning(warning)
    return settings


@contextmanager
def _open_database(arguments: argparse.Namespace) -> Iterator["Database"]:
    """Gives the database, and turns its errors into a plain refusal. SQLite is first created or migrated."""
    from sqlalchemy.exc import DBAPIError

    from foldwise.infra.database import Database
    from foldwise_migrations.runner import migrate

    settings = _load_settings(arguments)
    database = Database(settings)
    try:
        if database.is_sqlite:
            settings.data_dir.mkdir(parents=True, exist_ok=True)
            migrate(database)
        yield database
    except DBAPIError as error:
        first_line = str(error.orig).splitlines()[0]
        remedy = "Check FOLDWISE_DATABASE_URL, and run `foldwise migrate`."
        raise Unavailable("database_unavailable", f"The database refused: {first_line}.", remedy=remedy) from error


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Imports make many objects and little garbage, so collecting during them only slows the start."""
    gc.disable()
    try:
        yield
    finally:
        # Otherwise the next collection would walk all those objects after all.
        gc.freeze()
        gc.enable()
