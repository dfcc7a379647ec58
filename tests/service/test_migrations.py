from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from foldwise.infra.database import Database
from foldwise.infra.settings import Settings
from foldwise_client.errors import Conflict
from foldwise_migrations.runner import current_metadata, migrate


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    database = Database(Settings(data_dir=tmp_path, database_url=url))
    yield database
    database.engine.dispose()


def differences(database):
    with database.read() as db:
        return compare_metadata(MigrationContext.configure(db.connection()), current_metadata())


def test_migrations_build_exactly_the_tables_of_the_models_even_when_two_run_at_once(database):
    assert differences(database)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(migrate, [database] * 2))

    assert differences(database) == []


def test_a_database_from_a_newer_release_is_refused(database):
    migrate(database)
    with database.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(Conflict, match="newer than this release"):
        migrate(database)
