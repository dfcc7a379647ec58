"""Deleting frees storage, and a failed request leaves none behind."""

import errno
import os

import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session
from sqlalchemy.pool import Pool

from foldwise.datasets import background
from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

CSV = mixed_table(seed=404).to_csv(index=False).encode()
JOB = {"models": [model("GaussianNB"), model("DummyClassifier")], "cv": {"repeats": 2}}


def files(service):
    return {path for path in service.settings.data_dir.glob("*/**/*") if path.is_file()}


@pytest.fixture
def service(tmp_path):
    with in_process(tmp_path) as service:
        yield service


def test_deleting_frees_files_spares_what_reused_them_and_a_dataset_goes_last(deployment):
    api, dataset = deployment.api, deployment.api.upload(CSV)
    first, second = (api.evaluate(dataset, "y", **JOB) for _ in range(2))
    predictions = api.frame(first, "predictions")

    def stored(one):
        return [path for path in deployment.stored_files() if one["id"] in str(path)]

    assert second["progress"]["fits_reused"] == 20 and stored(first) and stored(dataset)
    assert refused(api.delete(f"/v1/datasets/{dataset['id']}"), 409)["code"] == "dataset_in_use"
    assert api.delete(f"/v1/evaluations/{first['id']}").status_code == 204
    assert stored(first) == [] and api.frame(second, "predictions").equals(predictions)
    refused(api.get(f"/v1/comparisons/{first['result']['comparisons'][0]['id']}"), 404)

    assert api.delete(f"/v1/evaluations/{second['id']}").status_code == 204
    assert api.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert stored(second) == stored(dataset) == []


def test_files_that_a_worker_writes_after_the_deletion_are_collected(tmp_path):
    with in_process(tmp_path, lease_seconds=0.5) as service:
        evaluation = ok(service.api.submit(CSV, "y", **JOB), 202)
        [plan] = [path for path in files(service) if evaluation["id"] in str(path)]
        service.api.delete(f"/v1/evaluations/{evaluation['id']}")
        plan.parent.mkdir(exist_ok=True)
        plan.with_name("late.npz").touch()

        wait_until(lambda: not plan.parent.exists(), 20, what="the sweeper")


def test_a_full_disk_is_a_507_that_stores_nothing_and_passes(service, monkeypatch):
    api, dataset = service.api, service.api.upload(CSV)
    before = files(service)

    def no_room(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_room)
        later = api.post("/v1/datasets", content=CSV, headers={"Prefer": "respond-async"})
        for reply in (api.post("/v1/datasets", content=CSV), later):
            assert refused(reply, 507)["code"] == "storage_full"
        assert "storage cannot be written" in refused(api.get("/readyz"), 503)["detail"]

    assert files(service) == before
    assert (api.everything("/v1/datasets"), api.everything("/v1/evaluations")) == ([dataset], [])
    ok(api.submit(dataset, "y", **JOB), 202)


def test_a_full_database_is_a_507_that_leaves_no_files(service):
    def is_of_this_service(connection):
        if not hasattr(connection, "executescript"):
            return False
        _, _, file = connection.execute("PRAGMA database_list").fetchone()
        return file == service.database.url.database

    def forbid_growth(connection, *_):
        # Other services run in this process too, and the limit would stay on their connections.
        if is_of_this_service(connection):
            connection.execute("PRAGMA max_page_count = 1")

    wide = {f"column {number}": [1, 2, 3] for number in range(200)}
    content = (",".join(wide) + "\n" + ",".join("1" * len(wide)) + "\n").encode()
    event.listen(Pool, "checkout", forbid_growth)
    try:
        reply = service.api.post("/v1/datasets", content=content)
    finally:
        event.remove(Pool, "checkout", forbid_growth)

    assert refused(reply, 507)["code"] == "storage_full"
    assert files(service) == set() and service.api.everything("/v1/datasets") == []


@pytest.mark.parametrize("kind", ["datasets", "evaluations"])
def test_a_retry_after_a_commit_whose_answer_was_lost_finds_its_files(service, kind):
    api, lost = service.api, []
    body = {"content": CSV} if kind == "datasets" else {"json": {"dataset_id": api.upload(CSV)["id"], "target": "y"}}

    def note(db, _):
        if any(row.__tablename__ == kind for row in db.new):
            lost.append(db)

    def hang_up(db):
        if db in lost:
            raise OperationalError(None, None, ConnectionError(), connection_invalidated=True)

    event.listen(Session, "after_flush", note)
    event.listen(Session, "after_commit", hang_up)
    try:
        refused(api.post(f"/v1/{kind}", headers={"Idempotency-Key": "k"}, **body), 503)
    finally:
        event.remove(Session, "after_flush", note)
        event.remove(Session, "after_commit", hang_up)

    stored = ok(api.post(f"/v1/{kind}", headers={"Idempotency-Key": "k"}, **body), 201, 202)
    assert api.get(f"/v1/{kind}/{stored['id']}/{'data' if kind == 'datasets' else 'splits'}").status_code == 200


@pytest.mark.full
def test_an_upload_left_unread_by_a_stopped_server_is_read_by_the_next(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(background, "_read_under_lease", lambda *_: None)
        with in_process(tmp_path, lease_seconds=0.5) as service:
            later = {"Prefer": "respond-async"}
            uploads = [ok(service.api.post("/v1/datasets", content=one, headers=later), 202) for one in (CSV, b"")]

    with in_process(tmp_path) as service:
        wait_until(lambda: all(one["status"] != "reading" for one in service.api.everything("/v1/datasets")))
        good, empty = (ok(service.api.get(f"/v1/datasets/{one['id']}")) for one in uploads)

        assert (good["status"], good["rows"], empty["status"]) == ("ready", 120, "failed") and empty["error"]["remedy"]
        wait_until(lambda: [path.name for path in files(service)] == ["table.parquet"], what="the uploads to go")
