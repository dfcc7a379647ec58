"""Faults in mid-job, and the sharing of one slot, under `foldwise serve` alone."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.api import model, ok
from tests.support.receiver import HANG
from tests.support.servers import wait_until
from tests.support.tables import mixed_table
from tests.support.trials import proving_ground, undisturbed_scores


@pytest.fixture(scope="module")
def shared_ground(tmp_path_factory):
    with proving_ground(tmp_path_factory.mktemp("faults")) as ground:
        yield ground


@pytest.fixture
def ground(shared_ground):
    yield shared_ground.ready()
    shared_ground.close_gates()


def test_a_small_job_passes_one_of_ten_thousand_fits(ground):
    models = [model("DecisionTreeClassifier", f"depth {depth}", max_depth=depth) for depth in range(1, 21)]
    large = ok(ground.api.submit(ground.dataset, "y", models=models, cv={"repeats": 100}), 202)
    path = f"/v1/evaluations/{large['id']}"
    wait_until(lambda: ok(ground.api.get(path))["progress"]["fits_done"])

    ground.submit(held=False).assert_undisturbed()

    progress = ok(ground.api.post(f"{path}/cancel"))["progress"]
    assert progress["fits_total"] == 10_000 and progress["fits_done"] < 5000


def test_events_are_sent_while_every_slot_is_busy_and_cancel_kills_the_running_fit(ground):
    running = ground.midway()
    queued = ground.submit()

    ok(ground.api.post(f"{queued.path}/cancel"))
    assert list(ground.events_about(queued.evaluation).values()) == ["evaluation.canceled"]
    assert running.held()

    assert ok(ground.api.post(f"{running.path}/cancel"))["status"] == "canceled"
    wait_until(lambda: not running.held(), 10, what="the fit to stop")
    assert ground.api.folds(running.evaluation) == running.early_folds


def test_a_killed_fit_process_changes_no_score(ground):
    trial = ground.midway()

    os.kill(trial.held()[0], signal.SIGKILL)

    trial.assert_undisturbed()


def test_after_kill_9_a_restart_finishes_the_job_and_the_delivery_that_was_under_way(ground):
    trial, canceled = ground.midway(), ground.submit()
    ground.receiver.replies["/"].append(HANG)
    ok(ground.api.post(f"{canceled.path}/cancel"))
    ground.receiver.about(canceled.evaluation)

    # Only the server: its fit process has to go by itself.
    ground.deployment.server.process.kill()
    wait_until(lambda: not trial.held() and not ground.deployment.server.running, 10, what="the fit to end with it")
    ground.ready()

    trial.assert_undisturbed()
    first, second = ground.receiver.about(canceled.evaluation)
    assert (first.id, first.body) == (second.id, second.body)


def test_sigterm_hands_the_running_unit_back_uncharged(ground):
    trial = ground.midway()

    assert ground.deployment.server.stop() == 0

    with closing(sqlite3.connect(ground.deployment.data_dir / "foldwise.db")) as database:
        units = database.execute("SELECT state, setbacks FROM units WHERE evaluation_id = ?", [trial.evaluation["id"]])
        assert set(units) == {("done", 0), ("queued", 0)}
    ground.ready()
    trial.assert_undisturbed()


def test_a_fit_that_hangs_hoards_memory_or_dies_fails_its_model_alone_with_the_cause(tmp_path):
    limits = {"max_fit_seconds": 3, "max_fit_memory_bytes": 450 * 1024**2, "lease_seconds": 20}
    with proving_ground(tmp_path, **limits) as ground:
        models = [model(name) for name in ("GaussianNB", "Hanging", "Greedy", "Dying", "Indiscreet")]
        evaluation = ground.api.evaluate(ground.dataset, "y", models=models, cv={"repeats": 1})
        scores, metrics = ground.api.scores(evaluation), ground.api.get("/metrics").text
        log = ground.deployment.server.log.read_text()

    sound, hanging, greedy, dying, indiscreet = (one["error"] for one in evaluation["result"]["models"])
    assert sound is None and scores == pytest.approx(undisturbed_scores(1))
    assert hanging["code"] == "fit_timeout" and "FOLDWISE_MAX_FIT_SECONDS" in hanging["message"]
    assert greedy["code"] == "out_of_memory" and "450 MiB" in greedy["message"]
    assert dying["code"] == "fit_crashed" and "signal 9" in dying["message"]
    assert "Cannot learn from" in indiscreet["message"] and "Cannot learn from" not in log and "[[" not in log
    assert 'foldwise_units_broken_total{cause="fit_crashed"} 3.0' in metrics
    assert 'foldwise_model_failures_total{cause="fit_crashed"} 1.0' in metrics


def test_a_crash_in_an_analysis_costs_the_model_only_that_analysis(ground):
    table = mixed_table(gaps=False).assign(a=lambda frame: frame.a + 9 * (frame.y == "yes"))[["a", "b", "y"]]
    analyses = {"permutation_test": {"permutations": 1}, "importance": {"method": "drop"}}
    models = [model("Brittle"), model("GaussianNB")]

    result = ground.api.evaluate(table, "y", models=models, analyses=analyses, cv={"repeats": 1})["result"]

    assert [one["scores"]["roc_auc"]["mean"] for one in result["models"]] == [1, 1]
    assert [one["p_value"] for one in result["analyses"]["permutation_test"]["models"]] == [None, 0.5]
    brittle, sound = (one["features"][0] for one in result["analyses"]["importance"]["models"])
    assert "signal 9" in brittle["reasons"]["importance"]["message"] and sound["importance"] > 0.3
