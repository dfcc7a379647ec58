"""What the first release stored still opens, and what it answered is still the answer."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from standardwebhooks import Webhook

import foldwise
from foldwise.report import links
from tests.releases.record import MISWEIGHTED, constant_predictions
from tests.releases.spread import CV, LINEAR, REQUESTS, numbers_of, table
from tests.support.api import Api, findings, ok
from tests.support.deployment import clean_environment
from tests.support.inprocess import in_process
from tests.support.servers import program, wait_until

ROOT = Path(__file__).parents[2]
RECORDING = Path(__file__).with_name("3d47bfe")
SCORES = json.loads((RECORDING / "scores.json").read_text())


def assert_holds(now, then, place="", tolerance=1e-9):
    """All that was there is still there. Objects may have gained fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value, f"{place}.{name}", tolerance)
    elif isinstance(then, list):
        for position, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}.{position}", tolerance)
    else:
        assert now == (pytest.approx(then, rel=tolerance, abs=tolerance) if isinstance(then, float) else then), place


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_gets_the_scores_that_it_got_then(api, name):
    classes, request = REQUESTS[name]

    # A column's mean is summed in another order now, and an iterative solver magnifies that last bit.
    tolerance = 1e-4 if name == "preprocessing" else 1e-9

    assert_holds(numbers_of(api, api.evaluate(table(classes), "y", **request)), SCORES[name], tolerance=tolerance)


class Upgraded:
    def __init__(self, service, facts):
        self.service, self.facts, self.api = service, facts, Api(service.url, facts["keys"]["key"])

    def evaluation(self, name):
        return self.api.wait({"id": self.facts["evaluations"][name]})

    def dataset(self, name):
        return ok(self.api.get(f"/v1/datasets/{self.facts['datasets'][str(name)]}"))


@contextmanager
def upgraded(folder, database, url=None):
    shutil.unpack_archive(RECORDING / f"{database}.zip", folder)
    if url:
        restore = [program("psql"), "--quiet", "-v", "ON_ERROR_STOP=1", "--file", folder / "database.sql", url]
        subprocess.run(restore, check=True, capture_output=True)
    with pytest.MonkeyPatch.context() as patch:
        # The recording's deadlines have passed by now. Its link is checked at the time when it was made.
        patch.setattr("foldwise.work.states.expire_overdue", lambda *_: None)
        patch.setattr("foldwise.operations.sweeper.forget_old_deliveries", lambda *_: None)
        patch.setattr(links, "now", lambda db: datetime(2026, 12, 26, tzinfo=UTC))
        with in_process(folder, workers=1, database_url=url, webhook_allow="127.0.0.1") as service:
            yield Upgraded(service, json.loads((folder / "facts.json").read_text()))


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def old(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    with upgraded(tmp_path_factory.mktemp("old"), request.param, url) as found:
        yield found


def test_every_stored_object_and_file_reads_as_it_did(old):
    for path, reply in old.facts["replies"].items():
        assert_holds(ok(old.api.get(path)), reply, path)
    for path, text in old.facts["files"].items():
        assert old.api.get(path).text == text, path


@pytest.mark.full
def test_reports_and_scripts_are_made_from_old_evaluations(old):
    for name in ("searches", "analyses", "window", "external"):
        path = f"/v1/evaluations/{old.facts['evaluations'][name]}"
        assert "Ranking" in old.api.get(f"{path}/report").text
        assert compile(old.api.get(f"{path}/script").text, name, "exec").co_names


def test_keys_and_a_shared_link_still_open_what_they_did(old):
    def status(key, method):
        return Api(old.service.url, old.facts["keys"][key]).request(method, "/v1/rankings").status_code

    assert [status("reader", "GET"), status("reader", "POST"), status("revoked", "GET")] == [200, 403, 401]
    assert "Ranking" in Api(old.service.url).get(old.facts["link"]["path"]).text


@pytest.mark.parametrize("name", ["half done", "queued"])
@pytest.mark.full
def test_unfinished_work_is_finished_and_announced(old, name):
    evaluation = old.evaluation(name)

    assert evaluation["status"] == "succeeded"
    assert old.api.scores(evaluation) == pytest.approx(old.facts["slow_scores"], abs=1e-9)
    sent = wait_until(lambda: [one for one in old.service.fake.requests if evaluation["id"].encode() in one.content])
    event = Webhook(old.facts["webhook"]["secret"]).verify(sent[0].content, dict(sent[0].headers))
    assert event["type"] == "evaluation.succeeded"
    for path, deliveries in old.facts["deliveries"].items():
        assert_holds(old.api.everything(path)[-len(deliveries) :], deliveries)


def test_a_waiting_evaluation_takes_its_predictions(old):
    waiting = old.evaluation("waiting")

    ok(
        old.api.put(
            f"/v1/evaluations/{waiting['id']}/models/mine/predictions", content=constant_predictions(old.api, waiting)
        )
    )

    assert old.api.scores(old.api.wait(waiting), model="mine") == old.api.scores(
        old.evaluation("external"), model="mine"
    )


@pytest.mark.parametrize("name", ["searches", "ridge", "window"])
@pytest.mark.full
def test_old_fits_are_reused_for_the_old_dataset_and_for_a_new_upload_of_it(old, name):
    classes, request = REQUESTS[name]

    for dataset in (old.dataset(classes), old.api.upload(table(classes).to_parquet())):
        again = old.api.evaluate(dataset, "y", **request)
        assert again["progress"]["fits_reused"] == again["progress"]["fits_total"]
        assert again["plan"]["fingerprint"] == old.evaluation(name)["plan"]["fingerprint"]


def test_old_attempts_still_count(old):
    reseeded = old.api.evaluate(old.dataset(3), "y", models=LINEAR, cv=CV | {"seed": 5}, metrics=["accuracy"])
    old.api.evaluate(old.dataset(3), "y", models=LINEAR, cv=CV, metrics=["accuracy"])

    [finding] = findings(reseeded, "other_seeds")
    boards = old.api.everything(f"/v1/datasets/{old.dataset(3)['id']}/leaderboard")

    assert [run["evaluation_id"] for run in finding["evidence"]["runs"]] == [old.facts["evaluations"]["linear 3"]]
    assert sorted([entry["runs"] for entry in fit_status["entries"]] for fit_status in boards) == [[1, 1], [2, 2]]


def test_fits_that_weighted_the_wrong_label_are_not_reused(old):
    assert old.api.evaluate(old.dataset(2), "y", **MISWEIGHTED)["progress"]["fits_reused"] == 0


@pytest.mark.full
def test_the_first_releases_client_works_with_this_service(embedded, tmp_path):
    """Its own manual's examples are the program."""
    archive = subprocess.run(
        ["git", "archive", RECORDING.name, "app", "docs"], cwd=ROOT, capture_output=True, check=True
    )
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    examples = re.findall(r"```python\n(.*?)```", (tmp_path / "docs/client.md").read_text(), re.DOTALL)
    more = "print(foldwise.__file__, client.catalog().limits, client.preview(wine, 'target').plan, *client.datasets())"
    environment = clean_environment(PYTHONPATH=str(tmp_path / "app"), FOLDWISE_URL=embedded.url)

    done = subprocess.run(
        [sys.executable, "-c", "\n".join([*examples, more])], env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert "ranks first" in done.stdout and str(tmp_path) in done.stdout


def test_the_first_releases_import_paths_still_work():
    from foldwise.schemas.requests import CV

    from foldwise.core.fitting.estimator import Estimator
    from foldwise.errors import FoldwiseError

    entry = Estimator("GaussianNB", "sklearn.naive_bayes", "plugin", constraints={"var_smoothing": [float]})

    assert (entry.task, list(entry.parameters), CV(folds=3).folds) == ("classification", ["var_smoothing"], 3)
    assert FoldwiseError is foldwise.FoldwiseError
