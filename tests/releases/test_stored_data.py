"""What a release stored still opens, and the work that it left unfinished is finished."""

import json
from contextlib import ExitStack
from datetime import datetime, timedelta

import pytest
from standardwebhooks import Webhook

from tests.releases import objects
from tests.releases.record import MISWEIGHTED, constant_predictions
from tests.releases.recordings import RELEASES, SECOND, assert_holds, upgraded
from tests.releases.spread import CV, LINEAR, REQUESTS, table
from tests.support.api import Api, findings, ok
from tests.support.servers import wait_until

full = pytest.mark.full
since_second_release = pytest.mark.parametrize("release", [SECOND], indirect=True)


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=full)])
def serve(request, tmp_path_factory):
    """Gives the service on a release's data. Each is started once, and its slow work is canceled unless asked for."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    services = {}

    def service_of(release, *, resume):
        if (release, resume) not in services:
            folder = tmp_path_factory.mktemp(release)
            services[release, resume] = running.enter_context(upgraded(release, folder, postgres, resume=resume))
        return services[release, resume]

    with ExitStack() as running:
        yield service_of


@pytest.fixture
def old(serve, release):
    return serve(release, resume=False)


@pytest.fixture
def resumed(serve, release):
    return serve(release, resume=True)


def test_every_stored_object_and_file_reads_as_it_did(old):
    replies = json.dumps(old.facts["replies"])
    if "url" in old.facts:
        replies = replies.replace(old.facts["url"], old.service.url)

    for path, reply in json.loads(replies).items():
        assert_holds(ok(old.api.get(path)), reply, path)
    for path, text in old.facts["files"].items():
        assert old.api.get(path).text == text, path


@full
def test_reports_and_scripts_are_made_from_old_evaluations(old):
    names = ["searches", "analyses", "window", "external", *objects.CASES, *objects.MISTRANSLATED]

    for name in filter(old.facts["evaluations"].get, names):
        path = f"/v1/evaluations/{old.facts['evaluations'][name]}"
        report = old.api.get(f"{path}/report")
        script = old.api.get(f"{path}/script")
        assert (report.status_code, script.status_code) == (200, 200), name
        assert old.evaluation(name)["request"]["models"][0]["name"] in report.text
        assert compile(script.text, name, "exec").co_names


def test_keys_and_a_shared_link_still_open_what_they_did(old, monkeypatch):
    before_link_expires = datetime.fromisoformat(old.facts["link"]["expires_at"]) - timedelta(days=1)
    monkeypatch.setattr("foldwise.report.links.now", lambda db: before_link_expires)

    def status(key, method):
        return old.api_with(key).request(method, "/v1/rankings").status_code

    assert [status("reader", "GET"), status("reader", "POST"), status("revoked", "GET")] == [200, 403, 401]
    assert "Ranking" in Api(old.service.url).get(old.facts["link"]["path"]).text


@full
@pytest.mark.parametrize("name", ["half done", "queued"])
def test_unfinished_work_is_finished_and_announced(resumed, name):
    evaluation = resumed.evaluation(name)

    assert evaluation["status"] == "succeeded"
    assert resumed.api.scores(evaluation) == pytest.approx(resumed.facts["slow_scores"], abs=1e-9)
    sent = wait_until(
        lambda: [request for request in resumed.service.fake.requests if evaluation["id"].encode() in request.content]
    )
    event = Webhook(resumed.facts["webhook"]["secret"]).verify(sent[0].content, dict(sent[0].headers))
    assert event["type"] == "evaluation.succeeded"
    for path, deliveries in resumed.facts["deliveries"].items():
        assert_holds(resumed.api.everything(path)[-len(deliveries) :], deliveries)


@full
@since_second_release
@pytest.mark.parametrize("state", ["half done", "queued"])
@pytest.mark.parametrize("name", objects.SLOW_CASES)
def test_an_unfinished_race_search_or_analysis_ends_as_if_nothing_had_stopped_it(resumed, name, state):
    evaluation = resumed.evaluation(f"{state} {name}", key=name)

    assert evaluation["status"] == "succeeded"
    assert_holds(objects.figures_of(resumed.api_with(name), evaluation), resumed.facts["slow_figures"][name])


def test_a_waiting_evaluation_takes_its_predictions(old):
    waiting = old.evaluation("waiting")
    path = f"/v1/evaluations/{waiting['id']}/models/mine/predictions"

    ok(old.api.put(path, content=constant_predictions(old.api, waiting)))

    scores = old.api.scores(old.api.wait(waiting), model="mine")
    assert scores == old.api.scores(old.evaluation("external"), model="mine")


@full
@pytest.mark.parametrize("name", ["searches", "ridge", "window"])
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
    assert sorted([entry["runs"] for entry in board["entries"]] for board in boards) == [[1, 1], [2, 2]]


@pytest.mark.parametrize("release", RELEASES[:1], indirect=True)
def test_fits_that_weighted_the_wrong_label_are_not_reused(old):
    assert old.api.evaluate(old.dataset(2), "y", **MISWEIGHTED)["progress"]["fits_reused"] == 0


@since_second_release
@pytest.mark.parametrize("name", objects.MISTRANSLATED)
def test_fits_of_a_mistranslated_model_are_not_reused(old, name):
    _, options = objects.MISTRANSLATED[name]
    stored = old.evaluation(name)

    again = old.client.evaluate(stored["request"]["dataset_id"], "y", **options)

    assert again.progress.fits_reused == 0
    assert not old.client.predictions(again).equals(old.client.predictions(stored["id"]))


@full
@since_second_release
@pytest.mark.parametrize("name", objects.MISTRANSLATED)
def test_the_old_request_of_a_mistranslated_model_scores_the_same_with_reuse_as_without(old, name):
    request = old.evaluation(name)["request"]

    def scores(reuse):
        submitted = ok(old.api.post("/v1/evaluations", json=request | {"reuse": reuse}), 201, 202)
        return old.api.scores(old.api.wait(submitted))

    assert scores(reuse=True) == pytest.approx(scores(reuse=False), abs=1e-9)


@since_second_release
def test_the_model_of_an_old_final_fit_can_still_be_shipped(old):
    stored = old.evaluation("decision")
    rows, _ = objects.CASES["decision"]

    shipped = old.client.pipeline(stored["id"]).fit(rows.drop(columns="y"), rows.y)

    predicted_then = old.client.final_predictions(stored["id"]).prediction
    assert list(shipped.predict(objects.held_out_table())) == list(predicted_then)
