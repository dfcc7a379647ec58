"""The service behind PgBouncer."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from tests.support.servers import MissingProgram, PgBouncer, wait_until
from tests.support.trials import proving_ground


@contextmanager
def pooler(postgres, mode):
    try:
        server = PgBouncer(postgres, mode)
    except MissingProgram as missing:
        pytest.skip(str(missing))
    try:
        yield server.start()
    finally:
        server.close()


def test_in_transaction_mode_jobs_run_and_every_list_is_answered(postgres, redis, tmp_path):
    with (
        pooler(postgres, "transaction") as pgbouncer,
        proving_ground(tmp_path, postgres=pgbouncer, redis=redis, lease_seconds=20) as ground,
    ):
        trial = ground.submit(held=False)
        paths = ["/v1/evaluations", "/v1/evaluations?view=brief", "/v1/datasets", "/v1/webhooks"] * 60
        with ThreadPoolExecutor(8) as callers:
            statuses = {reply.status_code for reply in callers.map(ground.api.get, paths)}

        assert statuses == {200}
        trial.assert_undisturbed()
        for process in (ground.deployment.server, *ground.deployment.workers):
            lines = ground.deployment.log_lines(process)
            assert [line for line in lines if line["level"] == "error"] == []
            assert any("waits poll the database" in line["message"] for line in lines)


def test_in_session_mode_notifications_still_arrive(postgres, tmp_path):
    with pooler(postgres, "session") as pgbouncer:
        url = pgbouncer.new_database()
        services = Services.of(Settings(data_dir=tmp_path, database_url=url))
        heard = []
        services.notifications.deliver = heard.append
        threading.Thread(target=services.notifications.relay, args=(services.stopping,), daemon=True).start()

        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
            wait_until(lambda: connection.execute("NOTIFY foldwise, 'topic'") and heard)
        services.stopping.set()

    assert heard[0] == "topic"
