"""The embedded service in a thread of the test process: quick to start, and its network is a fake.

In a quick test it starts no child process either: see `children.py`.
"""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select

from foldwise.auth.service import create_key
from foldwise.cli.server import embedded
from foldwise.infra.database import Database
from foldwise.infra.settings import Settings
from foldwise.work.tables import EvaluationRow
from foldwise_client.schemas.evaluations import BUSY
from foldwise_migrations.runner import migrate
from tests.support.api import Api
from tests.support.receiver import FakeNetwork
from tests.support.servers import wait_until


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

    def wait_until_idle(self):
        def is_idle():
            with self.database.read() as db:
                return db.scalar(select(EvaluationRow.id).where(EvaluationRow.status.in_(BUSY))) is None

        wait_until(is_idle, what="the evaluations to end")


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
