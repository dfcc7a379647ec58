"""The embedded service in a thread of the test process: quick to start, and its network is a fake."""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from foldwise.auth.service import create_key
from foldwise.cli.server import embedded
from foldwise.infra.database import Database
from foldwise.infra.settings import Settings
from foldwise_migrations.runner import migrate
from tests.support.api import Api
from tests.support.receiver import FakeNetwork


@dataclass
class Service:
    url: str
    api: Api
    settings: Settings
    database: Database
    fake: FakeNetwork

    def key(self, project, **options):
        with self.database.write() as db:
            return create_key(db, project, **options)

    def caller(self, project, **options):
        return Api(self.url, self.key(project, **options))


@cache
def _migrated_database():
    """The bytes of an empty SQLite database. Migrating would be a third of every start."""
    with TemporaryDirectory() as folder:
        database = Database(Settings(data_dir=Path(folder), database_url=None))
        migrate(database)
        database.engine.dispose()
        return Path(database.url.database).read_bytes()


@contextmanager
def in_process(folder, *, workers=0, network=None, **settings):
    """With no workers, evaluations stay queued."""
    urls = dict.fromkeys(("database_url", "broker_url", "storage_url"))
    settings, fake = Settings(data_dir=folder, **urls | settings), FakeNetwork()
    database = Database(settings)
    if not database.is_sqlite:
        migrate(database)
    elif not (file := Path(database.url.database)).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_migrated_database())
    with embedded(settings, workers=workers, network=network or fake.network) as url, Api(url) as api:
        yield Service(url, api, settings, database, fake)
    database.engine.dispose()
