"""What an operator and a waiting caller see: logs, metrics, readiness, streams and long-polls."""

import http.client
import json
from contextlib import ExitStack, closing

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import func, select, text

from foldwise.infra import counters
from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.receiver import Receiver
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

JOB = {"models": [model("GaussianNB")], "cv": {"repeats": 2}, "reuse": False}


@pytest.fixture(params=["sqlite", "postgres"])
def idle(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    with in_process(tmp_path, database_url=url) as service:
        yield service


def scrape(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def events(lines):
    name = None
    for line in lines:
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


@pytest.mark.full
def test_two_hundred_long_polls_starve_nothing_and_all_end_with_the_job(idle):
    api, dataset = idle.api, idle.api.upload(mixed_table())
    path = f"/v1/evaluations/{ok(api.submit(dataset, 'y', **JOB), 202)['id']}"
    with ExitStack() as stack:
        address = idle.url.removeprefix("http://")
        polls = [stack.enter_context(closing(http.client.HTTPConnection(address, timeout=60))) for _ in range(200)]
        for poll in polls:
            poll.request("GET", path, headers={"Prefer": "wait=300"})

        for _ in range(10):
            assert ok(api.get(path, timeout=20))["status"] == "queued"
        ok(api.submit(api.upload(mixed_table(1)), "y", **JOB), 202)
        ok(api.get("/readyz", timeout=20))
        ok(api.post(f"{path}/cancel", timeout=20))

        assert {json.load(poll.getresponse())["status"] for poll in polls} == {"canceled"}


def test_a_stream_reports_the_queue_and_ends_with_the_last_status(idle):
    path = f"/v1/evaluations/{ok(idle.api.submit(mixed_table(), 'y', **JOB), 202)['id']}"

    with idle.api.stream("GET", f"{path}/events") as reply:
        stream = events(reply.iter_lines())
        name, first = next(stream)
        idle.api.post(f"{path}/cancel")

        assert reply.headers["content-type"].startswith("text/event-stream")
        assert (name, first["status"], [name for name, _ in stream]) == ("progress", "queued", ["canceled"])


def test_a_streams_progress_rises_to_the_total(both):
    evaluation = ok(both.submit(mixed_table(), "y", **JOB | {"cv": {"repeats": 20}}), 202)

    *progress, (last, data) = events(both.get(f"/v1/evaluations/{evaluation['id']}/events").text.splitlines())

    done = [update["progress"]["fits_done"] for _, update in progress]
    assert {name for name, _ in progress} <= {"progress"} and done == sorted(done)
    assert (last, data["progress"]["fits_done"]) == ("succeeded", 100)


def test_health_answers_head_and_counts_the_living_workers(both, idle):
    assert both.head("/healthz").status_code == both.head("/readyz").status_code == 200
    assert wait_until(lambda: ok(both.get("/readyz")) == {"status": "ok", "workers": 1, "slots": 2})
    assert ok(idle.api.get("/readyz"))["workers"] == 0 and scrape(both)["foldwise_slots",] == 2


def test_readiness_names_a_schema_that_is_behind(idle):
    ok(idle.api.get("/readyz"))
    with idle.database.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '0000'"))

    problem = refused(idle.api.get("/readyz"), 503)

    assert "schema is at 0000" in problem["detail"] and "foldwise migrate" in problem["remedy"]


def test_metrics_show_the_queue_and_name_no_project_or_object(idle):
    api = idle.caller("confidential")
    dataset = api.upload(mixed_table())
    first, _ = (ok(api.submit(dataset, "y", **JOB), 202) for _ in range(2))
    before = scrape(idle.api)
    api.delete(f"/v1/evaluations/{first['id']}")
    after, page = scrape(idle.api), idle.api.get("/metrics").text

    assert (before["foldwise_queue_depth",], after["foldwise_queue_depth",]) == (20, 10)
    assert before["foldwise_evaluations", "queued"] == 2 and before["foldwise_queue_age_seconds",] > 0
    assert after["foldwise_evaluations_finished_total", "canceled"] == 1
    assert after["foldwise_request_seconds_count", "create_evaluation", "202"] == 2
    assert not any(secret in page for secret in ("confidential", first["id"], dataset["id"]))


def test_metrics_count_the_workers_fits_and_deliveries(both):
    before = scrape(both)
    with Receiver() as receiver:
        webhook = receiver.subscribe(both)
        evaluation = both.evaluate(mixed_table(), "y", **JOB)
        delivered = ("foldwise_delivery_attempts_total", "succeeded")
        after = wait_until(lambda: (found := scrape(both))[delivered] > before[delivered] and found)
        both.delete(f"/v1/webhooks/{webhook['id']}")

    fits, seconds = (
        after[name,] - before[name,] for name in ("foldwise_fit_seconds_count", "foldwise_fit_seconds_sum")
    )
    assert fits >= 10 and seconds >= sum(fold["fit_seconds"] for fold in both.folds(evaluation)) - 1e-6


@pytest.fixture
def frequent_sweeps(monkeypatch):
    monkeypatch.setattr("foldwise.operations.sweeper.SWEEP_SECONDS", 0.1)


def test_merging_tallies_keeps_their_totals(frequent_sweeps, idle):
    with idle.database.write() as db:
        for _ in range(300):
            counters.observe(db, "fit_seconds", [0.5, 2])

    def rows():
        with idle.database.read() as db:
            return db.scalar(select(func.count(counters.TallyRow.id)))

    wait_until(lambda: rows() == 3, what="the sweeper")
    found = scrape(idle.api)
    assert [found["foldwise_fit_seconds_bucket", bound] for bound in ("0.1", "1.0", "10.0", "+Inf")] == [
        0,
        300,
        600,
        600,
    ]
    assert found["foldwise_fit_seconds_sum",] == 750


def test_logs_are_json_with_ids_and_hold_no_secret_or_cell(deployment):
    api, table = deployment.api, mixed_table().replace({"red": "private-cell", "yes": "private-label"})
    with Receiver() as receiver:
        webhook = receiver.subscribe(api, "/private-token")
        evaluation = api.evaluate(table, "y", **JOB, metadata={"note": "private-note"})
        refused(api.submit(table, "y", positive_label="private-typo"))
        headers = {"X-Request-Id": "trace-1", "Authorization": "Bearer private-key"}
        reply = api.get(f"/v1/evaluations/{evaluation['id']}?private-query=1", headers=headers)
        processes = (deployment.server, *deployment.workers)

        def logged(**facts):
            return [line for one in processes for line in deployment.log_lines(one) if line.items() >= facts.items()]

        wait_until(lambda: logged(webhook_id=webhook["id"], status=204))
        api.delete(f"/v1/webhooks/{webhook['id']}")

    assert reply.headers["x-request-id"] == "trace-1"
    assert logged(request_id="trace-1", evaluation_id=evaluation["id"], status=200)
    assert logged(evaluation_id=evaluation["id"], kind="fit") and logged(
        evaluation_id=evaluation["id"], status="succeeded"
    )
    for process in processes:
        log = process.log.read_text()
        assert "private-" not in log and "whsec_" not in log
        assert [line for line in log.splitlines() if not line.startswith('{"time"')] == []
