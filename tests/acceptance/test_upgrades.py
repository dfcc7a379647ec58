"""Processes that are left running through a migration change nothing, and their jobs wait."""

import os
from contextlib import ExitStack

import psycopg
import pytest
import redis as redis_library

from foldwise.infra.dispatch import QUEUE
from foldwise.infra.schema_version import SCHEMA_VERSION
from tests.releases.recordings import SECOND
from tests.releases.test_programs import unpack
from tests.support.api import model, ok, refused
from tests.support.deployment import Deployment
from tests.support.servers import wait_until
from tests.support.trials import TABLE, undisturbed_scores

JOB = {"models": [model("GaussianNB") | {"preprocessing": {"scale": "standard"}}], "cv": {"repeats": 1, "seed": 0}}
PATIENCE = 300


@pytest.fixture(scope="module")
def second_release(tmp_path_factory):
    """The environment in which `foldwise` runs that release's own code."""
    folder = tmp_path_factory.mktemp(SECOND)
    unpack(SECOND, folder)
    roots = [str(folder / root) for root in ("app", "client", "workers", "migrations")]
    return {"PYTHONPATH": os.pathsep.join(roots)}


def successor_of(old, folder, **servers):
    """Today's processes on the same database, broker and files. None is started yet."""
    folder.mkdir()
    new = Deployment(folder, slots=1, **servers)
    new.env.update({name: value for name, value in old.env.items() if name.startswith("FOLDWISE_")})
    return new


def assert_changes_nothing(api, first, second):
    """The two datasets share one file, which the wrong release could delete. Returns the problem."""
    refused(api.post("/v1/datasets", content=TABLE.to_csv()), 503)
    problem = refused(api.delete(f"/v1/datasets/{first['id']}"), 503)

    assert len(api.everything("/v1/datasets")) == 2
    assert api.get(f"/v1/datasets/{second['id']}/data").is_success
    return problem


def test_an_embedded_server_of_the_second_release_changes_nothing_after_a_migration(second_release, tmp_path):
    with Deployment(tmp_path, slots=1, env=second_release) as old:
        datasets = [old.api.upload(TABLE) for _ in range(2)]

        assert SCHEMA_VERSION in Deployment(tmp_path).run("migrate")

        assert_changes_nothing(old.api, *datasets)


def test_jobs_wait_for_a_worker_of_the_schemas_own_release(second_release, postgres, redis, tmp_path):
    with ExitStack() as stack:
        old = stack.enter_context(Deployment(tmp_path, postgres=postgres, redis=redis, slots=1, env=second_release))
        new = successor_of(old, tmp_path / "new", postgres=postgres, redis=redis)
        stack.push(new)
        database = stack.enter_context(psycopg.connect(old.settings["database_url"], autocommit=True))
        broker = stack.enter_context(redis_library.from_url(old.settings["broker_url"]))
        datasets = [old.api.upload(TABLE) for _ in range(2)]

        def claims():
            return database.execute("SELECT sum(attempt) FROM units").fetchone()[0]

        # The second release has no check of its own, so the database refuses it.
        assert "0002" in old.run("migrate")
        new.run("migrate")
        assert_changes_nothing(old.api, *datasets)
        old.server.kill()
        new.server.start()
        new.wait_ready()
        evaluation = ok(new.api.submit(datasets[1], "y", **JOB), 202)
        [old_worker] = old.workers
        wait_until(lambda: "A slot dropped its work" in old_worker.log.read_text(), PATIENCE)
        assert claims() == 0
        old_worker.kill()

        # Today's release meets the schema of a later one.
        wait_until(lambda: broker.llen(QUEUE), PATIENCE, what="a wake-up")
        database.execute("UPDATE alembic_version SET version_num = '9999'")
        [worker] = new.workers
        worker.start()

        def complaints():
            return [line for line in new.log_lines(worker) if line.get("cause") == "schema_too_new"]

        wait_until(lambda: len(complaints()) >= 2, PATIENCE, what="the worker and its slot to say why they wait")
        assert "9999, which is newer than this release's" in complaints()[0]["message"]
        assert assert_changes_nothing(new.api, *datasets)["code"] == "schema_too_new"
        assert claims() == 0
        assert ok(new.api.get(f"/v1/evaluations/{evaluation['id']}"))["status"] == "queued"

        database.execute("UPDATE alembic_version SET version_num = %s", [SCHEMA_VERSION])
        finished = new.api.wait(evaluation)
        assert new.api.scores(finished) == pytest.approx(undisturbed_scores(repeats=1), abs=1e-9)
