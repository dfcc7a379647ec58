"""Faults in mid-job, on an API, two Celery workers, Postgres and Redis that these tests alone use."""

import os
import signal
from contextlib import closing

import psycopg
import pytest

from foldwise.infra.dispatch import FIT_TASK, CeleryDispatch, celery_app
from tests.support.api import model, ok, refused
from tests.support.servers import Postgres, Redis, wait_until
from tests.support.trials import proving_ground


@pytest.fixture(scope="module")
def servers(postgres, redis):
    """The shared ones are asked for only because they skip when the programs are missing."""
    with closing(Postgres()) as own_postgres, closing(Redis()) as own_redis:
        yield own_postgres.start(), own_redis.start()


@pytest.fixture(scope="module")
def shared_ground(tmp_path_factory, servers):
    with proving_ground(tmp_path_factory.mktemp("faults"), postgres=servers[0], redis=servers[1], workers=2) as ground:
        yield ground


@pytest.fixture
def ground(shared_ground, servers):
    for server in servers:
        if not server.running:
            server.start()
    yield shared_ground.ready()
    shared_ground.close_gates()


def units(ground, trial, columns):
    with psycopg.connect(ground.deployment.settings["database_url"]) as connection:
        query = f"SELECT {columns} FROM units WHERE evaluation_id = %s AND kind = 'fit'"
        return connection.execute(query, [trial.evaluation["id"]]).fetchall()


def test_doubled_messages_fit_no_fold_twice(ground):
    trial = ground.midway()
    dispatch = CeleryDispatch(app := celery_app(ground.deployment.settings["broker_url"]))
    for _ in range(30):
        app.send_task(FIT_TASK)

    assert dispatch.waiting() > 0
    trial.assert_undisturbed()
    wait_until(lambda: dispatch.waiting() == 0)
    assert len(list(trial.gate.glob("fit-*"))) == 15


def test_a_killed_fit_process_changes_no_score(ground):
    trial = ground.midway()

    os.kill(trial.held()[0], signal.SIGKILL)

    trial.assert_undisturbed()


def test_a_job_outlives_the_api_and_its_event_is_sent_meanwhile(ground):
    trial = ground.midway()

    ground.deployment.server.kill()
    trial.go_on()
    ground.receiver.about(trial.evaluation)

    ground.ready()
    trial.assert_undisturbed()


def test_a_flushed_redis_loses_no_job(ground, servers):
    running = ground.midway(repeats=40, holders=2)
    waiting = ground.submit(held=False)

    servers[1].client().flushall()

    running.assert_undisturbed()
    waiting.assert_undisturbed()
    ground.submit(held=False).assert_undisturbed()


def test_with_redis_down_jobs_go_on_and_submissions_are_accepted(ground, servers):
    trial = ground.midway()

    servers[1].kill()
    trial.assert_undisturbed()
    accepted = ground.submit(held=False)
    assert refused(ground.api.get("/readyz"), 503)["detail"] == "Not ready: the broker cannot be reached."

    servers[1].start()
    accepted.assert_undisturbed()
    assert all(worker.running for worker in ground.deployment.workers)


def test_with_postgres_down_the_api_answers_503_and_everything_recovers_unaided(ground, servers):
    trial = ground.midway()

    servers[0].kill()
    trial.go_on()
    for reply in (ground.api.get(trial.path), ground.api.submit(ground.dataset, "y")):
        assert refused(reply, 503)["code"] == "database_unavailable" and int(reply.headers["retry-after"]) > 0
    assert "database" in refused(ground.api.get("/readyz"), 503)["detail"]
    assert ok(ground.api.get("/healthz")) == {"status": "ok"}
    assert "foldwise_database_up 0.0" in ground.api.get("/metrics").text

    servers[0].start()
    ground.deployment.wait_ready()
    trial.assert_undisturbed()
    assert all(worker.running for worker in ground.deployment.workers)


def test_readiness_answers_while_postgres_hangs_and_stops_counting_a_dead_worker(ground, servers):
    frozen = servers[0].family()
    try:
        for process in frozen:
            process.suspend()
        assert "database" in refused(ground.api.get("/readyz", timeout=20), 503)["detail"]
    finally:
        for process in frozen:
            process.resume()

    wait_until(lambda: ground.api.get("/readyz").json().get("workers") == 2)
    ground.deployment.workers[0].kill()
    wait_until(lambda: ground.api.get("/readyz").json().get("workers") == 1)


def test_a_worker_frozen_past_its_lease_records_nothing_when_it_thaws(ground):
    trial = ground.midway()
    frozen = trial.holder().family()

    try:
        for process in frozen:
            process.suspend()
        wait_until(lambda: any(one for (one,) in units(ground, trial, "setbacks")), what="the lease to lapse")
        trial.go_on()
    finally:
        for process in frozen:
            process.resume()

    trial.assert_undisturbed()


def test_a_killed_workers_units_pass_to_the_other(ground):
    trial = ground.midway()

    trial.holder().kill()

    trial.assert_undisturbed()


def test_two_workers_share_a_job_hand_it_back_on_sigterm_and_results_survive_a_full_restart(ground, servers):
    deployment = ground.deployment
    shared = ground.midway(repeats=40, holders=2)
    finished = shared.assert_undisturbed()
    folds, predictions = ground.api.folds(finished), ground.api.frame(finished, "predictions")
    for worker in deployment.workers:
        lines = [line for line in deployment.log_lines(worker) if line.get("evaluation_id") == finished["id"]]
        assert any((line.get("kind"), line.get("state")) == ("fit", "done") for line in lines)

    interrupted = ground.midway()
    for process in (*deployment.workers, deployment.server):
        process.process.terminate()
    assert [process.process.wait(60) for process in (*deployment.workers, deployment.server)] == [0, 0, 0]
    assert interrupted.held() == []
    assert set(units(ground, interrupted, "state, setbacks")) == {("done", 0), ("queued", 0)}
    for server in servers:
        server.stop(signal.SIGINT)
        server.start()
    ground.ready()

    assert ground.api.wait(finished) == finished and ground.api.folds(finished) == folds
    assert ground.api.frame(finished, "predictions").equals(predictions)
    interrupted.assert_undisturbed()


def test_a_race_that_is_killed_and_resumed_gives_the_same_result(ground):
    trial, grid = ground.submit(held=False), {"var_smoothing": [10.0**power for power in range(-3, 6)]}
    trial.assert_undisturbed()
    searching = model("Gated", gate=str(trial.gate)) | {"tune": {"grid": grid, "inner": "shared", "race": True}}
    models = [searching, model("DummyClassifier"), model("LogisticRegression"), model("RandomForestClassifier")]
    asked = {"models": models, "metrics": ["brier"], "cv": {"repeats": 3, "race": True}, "reuse": False}
    undisturbed = ground.api.evaluate(ground.dataset, "y", **asked)
    (trial.gate / "open").unlink()

    killed = ok(ground.api.submit(ground.dataset, "y", **asked), 202)
    wait_until(trial.held, what="a held fit")
    trial.holder().kill()
    trial.go_on()

    models = ground.api.wait(killed)["result"]["models"]
    assert [(one["scores"], one["tuning"], one["dropped_after"]) for one in models] == [
        (one["scores"], one["tuning"], one["dropped_after"]) for one in undisturbed["result"]["models"]
    ]
    assert models[1]["dropped_after"]
