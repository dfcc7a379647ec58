from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine, text
from sqlalchemy.exc import OperationalError

from foldwise.infra.database import Database
from foldwise.infra.schema_version import SCHEMA_VERSION, WrongSchema
from foldwise.infra.settings import Settings
from foldwise_client.errors import Conflict
from foldwise_migrations.runner import current_metadata, latest_version, migrate
from tests.support.servers import wait_until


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


def test_the_release_knows_its_last_migration():
    assert latest_version() == SCHEMA_VERSION


def test_a_writer_that_does_not_check_the_schema_may_change_no_table(database):
    migrate(database)
    stranger = create_engine(database.url)

    for table in current_metadata().sorted_tables:
        nulls = dict.fromkeys(table.primary_key)
        statements = [table.delete(), table.update().values(nulls), table.insert().values(nulls)]
        for statement in statements:
            with pytest.raises(OperationalError, match="checks_schema"), stranger.begin() as connection:
                connection.execute(statement)
    stranger.dispose()


def test_a_release_writes_nothing_before_its_migration(database):
    migrate(database, "0002")

    with pytest.raises(WrongSchema, match="is at 0002") as refusal, database.write():
        pass

    assert "foldwise migrate" in refusal.value.remedy


def test_a_migration_waits_for_a_write_that_is_under_way(postgres):
    database = Database(Settings(database_url=postgres.new_database()))
    migrate(database)

    def is_waiting():
        with database.read() as db:
            return db.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'relation'"))

    with ThreadPoolExecutor(1) as pool, database.write():
        migration = pool.submit(migrate, database)
        wait_until(is_waiting, what="the migration to wait")
        assert not migration.done()
    migration.result()
    database.engine.dispose()
