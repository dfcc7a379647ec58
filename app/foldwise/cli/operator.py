"""The operator's commands. Each imports the server only when it runs, so that --help is quick."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldwise_client.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from foldwise.infra.database import Database
    from foldwise.infra.settings import Settings


def add_commands(commands: Any) -> None:
    stored = argparse.ArgumentParser(add_help=False)
    stored.add_argument("--data-dir", type=Path, metavar="DIR", help="default: FOLDWISE_DATA_DIR, or ./foldwise-data")

    serve = commands.add_parser("serve", parents=[stored], help="run the API, and with no broker set the fits too")
    serve.add_argument("--host", default="127.0.0.1", help="on any address but loopback, API keys are required")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--workers", type=_count, metavar="N", help="local fit workers (default: one per core)")
    serve.set_defaults(run=_serve)

    worker = commands.add_parser("worker", parents=[stored], help="run a Celery worker")
    worker.add_argument("--concurrency", type=_count, metavar="N", help="fits at once (default: one per core)")
    worker.add_argument("--only", choices=["fits", "deliveries"], help="default: both fits and webhook deliveries")
    worker.set_defaults(run=_worker)

    commands.add_parser("migrate", parents=[stored], help="bring the database to the current schema").set_defaults(
        run=_migrate
    )

    keys = commands.add_parser("keys", help="create, list and revoke API keys").add_subparsers(
        required=True, metavar="ACTION"
    )
    create = keys.add_parser("create", parents=[stored], help="print a new key, which cannot be shown again")
    create.add_argument(
        "--project", required=True, metavar="NAME", help="`default` holds what was stored before any key"
    )
    create.add_argument("--read-only", action="store_true")
    create.set_defaults(run=_create_key)
    keys.add_parser("list", parents=[stored], help="list the keys").set_defaults(run=_list_keys)
    revoke = keys.add_parser("revoke", parents=[stored], help="revoke a key at once")
    revoke.add_argument("key", metavar="ID_OR_KEY")
    revoke.add_argument("--end-links", action="store_true", help="also end every shared link of the key's project")
    revoke.set_defaults(run=_revoke_key)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def _settings(arguments: argparse.Namespace) -> "Settings":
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
        first = error.errors()[0]
        message = f"FOLDWISE_{str(first['loc'][0]).upper()}: {first['msg'].removeprefix('Value error, ')}."
        raise Invalid("invalid_setting", message, remedy="Correct or unset it.") from error
    configure_logging(settings.log_level)
    if settings.broker_url and (warning := broker_warning(settings.broker_url)):
        logging.getLogger(__name__).warning(warning)
    return settings


@contextmanager
def _database(arguments: argparse.Namespace) -> Iterator["Database"]:
    from sqlalchemy.exc import DBAPIError

    from foldwise.infra.database import Database
    from foldwise_migrations.runner import migrate

    settings = _settings(arguments)
    database = Database(settings)
    try:
        if database.is_sqlite:
            settings.data_dir.mkdir(parents=True, exist_ok=True)
            migrate(database)
        yield database
    except DBAPIError as error:
        message = f"The database refused: {str(error.orig).splitlines()[0]}."
        raise Unavailable(
            "database_unavailable", message, remedy="Check FOLDWISE_DATABASE_URL, and run `foldwise migrate`."
        ) from error


def _serve(arguments: argparse.Namespace) -> None:
    settings = _settings(arguments)
    from foldwise.cli.server import serve

    serve(settings, host=arguments.host, port=arguments.port, workers=arguments.workers)


def _worker(arguments: argparse.Namespace) -> None:
    settings = _settings(arguments)
    if settings.broker_url is None:
        remedy = "Set it and FOLDWISE_DATABASE_URL, or just run `foldwise serve`, which then does the fits."
        raise Invalid("no_broker", "A worker needs FOLDWISE_BROKER_URL.", remedy=remedy)
    from foldwise.cli.worker import run_worker

    run_worker(settings, slots=arguments.concurrency, only=arguments.only)


def _migrate(arguments: argparse.Namespace) -> None:
    from foldwise_migrations.runner import latest_version, migrate

    with _database(arguments) as database:
        migrate(database)
    print(f"The database schema is at {latest_version()}.")


def _create_key(arguments: argparse.Namespace) -> None:
    from foldwise.auth.service import DEFAULT_PROJECT, any_key_exists, create_key

    with _database(arguments) as database, database.write() as db:
        first = not any_key_exists(db)
        key = create_key(db, arguments.project, read_only=arguments.read_only)
    print(key)
    if first and arguments.project != DEFAULT_PROJECT:
        print(
            f"Keys are now required. Anything stored until now is in the project `{DEFAULT_PROJECT}`.", file=sys.stderr
        )


def _list_keys(arguments: argparse.Namespace) -> None:
    from foldwise.auth.service import list_keys

    with _database(arguments) as database, database.read() as db:
        for key in list_keys(db):
            access = "revoked" if key.revoked_at else "read-only" if key.read_only else "read-write"
            print(key.id, key.project, f"fw_...{key.hint}", access, f"{key.created_at:%Y-%m-%dT%H:%M:%SZ}", sep="\t")


def _revoke_key(arguments: argparse.Namespace) -> None:
    from foldwise.auth.service import revoke_key
    from foldwise.report.links import end_links

    with _database(arguments) as database, database.write() as db:
        key = revoke_key(db, arguments.key)
        if arguments.end_links:
            end_links(db, key.project)
    print(f"Revoked {key.id}." + f" The shared links of {key.project} have ended." * arguments.end_links)
