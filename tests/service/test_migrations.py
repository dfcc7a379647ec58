import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text
from standardwebhooks import Webhook

from foldwise.errors import Conflict
from foldwise.infra.database import Database
from foldwise.infra.settings import Settings
from foldwise_migrations.runner import current_metadata, migrate
from tests.support.api import Api
from tests.support.first_folder import ARCHIVE
from tests.support.inprocess import in_process
from tests.support.servers import wait_until
from tests.support.trials import undisturbed_scores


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


def test_a_data_folder_from_the_first_schema_keeps_its_results_and_finishes_its_queue(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    facts = json.loads((tmp_path / "facts.json").read_text())

    with in_process(tmp_path, workers=1, webhook_retry_seconds=0.1) as service, Api(service.url, facts["key"]) as api:
        service.fake.names["receiver.test"] = ["93.184.216.34"]
        finished, resumed = api.wait(facts["finished"]), api.wait(facts["queued"])

        assert differences(service.database) == []
        assert finished["result"]["summary"] == facts["finished"]["result"]["summary"]
        assert api.scores(finished) == pytest.approx(undisturbed_scores(2))
        assert len(api.frame(finished, "predictions")) == 2 * 2 * 120
        assert api.scores(resumed) == pytest.approx(undisturbed_scores(2, seed=1))
        [sent] = wait_until(lambda: service.fake.requests)
        assert (
            Webhook(facts["webhook"]["secret"]).verify(sent.content, dict(sent.headers))["data"]["id"] == resumed["id"]
        )
