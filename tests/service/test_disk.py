"""Usage, quotas, retention, and files that are gone."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from foldwise.datasets import background
from foldwise.datasets.tables import DatasetRow
from foldwise.infra.garbage import GarbageRow
from foldwise.infra.leases import Lease
from foldwise.infra.services import Services
from foldwise.work.tables import EvaluationRow
from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

JOB = {"models": [model("GaussianNB", "a"), model("LogisticRegression", "b")], "cv": {"repeats": 2}}
LATER = {"Prefer": "respond-async"}


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def service(tmp_path_factory, request):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    settings = {"retention_days": 30, "project_quotas": {"small": 60_000}, "lease_seconds": 4, "database_url": url}
    with in_process(tmp_path_factory.mktemp("disk"), workers=1, **settings) as service:
        yield service


def folder_of(service, one):
    [folder] = service.settings.data_dir.glob(f"blobs/*/{one['id']}")
    return folder


def size_of(service, one):
    return sum(file.stat().st_size for file in folder_of(service, one).rglob("*") if file.is_file())


@pytest.mark.full
def test_usage_is_the_size_of_the_projects_own_files_and_a_shared_table_counts_once(service):
    api = service.caller("counted")
    first, second = (api.upload(mixed_table()) for _ in range(2))
    evaluation = api.evaluate(second, "y", **JOB)

    usage = ok(api.get("/v1/usage"))

    assert usage["datasets"] == {"count": 2, "bytes": size_of(service, first)}
    assert usage["evaluations"] == {"count": 1, "bytes": size_of(service, evaluation)}
    assert (usage["quota_bytes"], usage["retention_days"]) == (None, 30)
    assert ok(service.caller("empty").get("/v1/usage"))["bytes"] == 0
    for path in (f"evaluations/{evaluation['id']}", f"datasets/{first['id']}", f"datasets/{second['id']}"):
        assert ok(api.get("/v1/usage"))["bytes"] > 0
        api.delete(f"/v1/{path}")
    assert ok(api.get("/v1/usage"))["bytes"] == 0


@pytest.mark.full
def test_a_quota_refuses_what_would_not_fit_until_something_is_deleted(service):
    api, large = service.caller("small"), mixed_table(rows=3000).to_csv(index=False)
    dataset, job = api.upload(mixed_table()), JOB | {"cv": {"repeats": 6}}
    evaluation = api.evaluate(dataset, "y", **job)

    replies = [api.post("/v1/datasets", content=large, headers=headers) for headers in ({}, LATER)]
    for reply in (*replies, api.submit(dataset, "y", **job)):
        assert refused(reply, 507)["code"] == "quota_exceeded"

    assert len(api.everything("/v1/datasets")) == len(api.everything("/v1/evaluations")) == 1
    api.delete(f"/v1/evaluations/{evaluation['id']}")
    api.evaluate(dataset, "y", **job)


@pytest.mark.full
def test_scores_and_verdicts_outlive_predictions(service):
    api = service.caller("retained")
    old, recent = (api.evaluate(mixed_table(seed), "y", **JOB) for seed in (0, 1))
    path, folds, size = f"/v1/evaluations/{old['id']}", api.folds(old), size_of(service, old)
    with service.database.write() as db:
        db.get(EvaluationRow, old["id"]).finished_at = datetime.now(UTC) - timedelta(days=31)

    wait_until(lambda: ok(api.get("/v1/usage"))["evaluations"]["bytes"] < size / 2 + size_of(service, recent))

    after = ok(api.get(path))
    assert after["predictions_deleted_at"] and after["result"] == old["result"] and api.folds(old) == folds
    assert [file.name for file in folder_of(service, old).iterdir()] == ["plan.npz"]
    sides = {side: {"evaluation_id": old["id"], "model": side} for side in "ab"}
    for reply in (api.get(f"{path}/predictions"), api.post("/v1/comparisons", json=sides)):
        assert refused(reply, 410)["code"] == "predictions_deleted"
    assert "retention period" in api.get(f"{path}/report").text and api.get(f"{path}/script").is_success
    assert len(api.frame(recent, "predictions")) == 480
    again = api.evaluate(mixed_table(0), "y", **JOB)
    assert api.scores(again) == api.scores(old) and again["progress"]["fits_reused"] == 0


def test_a_file_that_is_gone_is_said_to_be_gone(service):
    api = service.caller("bereft")
    evaluation = api.evaluate(dataset := api.upload(mixed_table()), "y", **JOB)
    path = f"/v1/evaluations/{evaluation['id']}"

    for one in (evaluation, dataset):
        shutil.rmtree(folder_of(service, one))

    for reply in (
        api.get(f"{path}/predictions"),
        api.get(f"/v1/datasets/{dataset['id']}/data"),
        api.submit(dataset, "y"),
    ):
        assert refused(reply, 410)["code"] == "stored_file_missing"
    assert "stored file is gone" in api.get(f"{path}/report").text


def test_a_reader_that_lost_its_lease_leaves_the_upload_to_the_next(tmp_path, monkeypatch):
    read = background._read_under_lease
    monkeypatch.setattr(background, "_read_under_lease", lambda *_: None)
    with in_process(tmp_path) as service:
        dataset = ok(service.api.post("/v1/datasets", content=mixed_table().to_csv(), headers=LATER), 202)
        with service.database.write() as db:
            lost, held = (Lease.take(db, row := db.get(DatasetRow, dataset["id"]), 600) for _ in range(2))

        for lease, status in ((lost, "reading"), (held, "ready")):
            read(Services.of(service.settings), row, lease)
            assert ok(service.api.get(f"/v1/datasets/{dataset['id']}"))["status"] == status

        assert service.api.get(f"/v1/datasets/{dataset['id']}/data").is_success


def test_an_evaluation_that_stores_far_more_than_was_expected_fails_before_it_passes_the_quota(tmp_path, monkeypatch):
    monkeypatch.setattr("foldwise.predictions.expected_size._size_of_fits", lambda _: 0)
    with in_process(tmp_path, workers=1, quota_bytes=50_000) as service:
        dataset = service.api.upload(mixed_table(gaps=False).drop(columns="colour"))
        job = {"models": [model("GaussianNB")], "reuse": False}

        service.api.evaluate(dataset, "y", cv={"repeats": 2}, **job)
        large = service.api.evaluate(dataset, "y", cv={"repeats": 30}, status="failed", **job)

        assert large["error"]["code"] == "quota_exceeded"
        assert ok(service.api.get("/v1/usage"))["bytes"] < 55_000


def test_deleted_files_can_be_kept_for_a_while(tmp_path):
    with in_process(tmp_path, keep_deleted_seconds=3600, lease_seconds=0.4) as service:
        dataset = service.api.upload(mixed_table())
        folder = folder_of(service, dataset)

        service.api.delete(f"/v1/datasets/{dataset['id']}")

        assert folder.exists() and ok(service.api.get("/v1/usage"))["bytes"] == 0
        with service.database.write() as db:
            garbage = db.scalars(select(GarbageRow)).one()
            assert garbage.due_at > datetime.now(UTC) + timedelta(minutes=50)
            garbage.due_at = datetime.now(UTC)
        wait_until(lambda: not folder.exists())


def test_a_fitted_model_that_would_pass_the_quota_is_left_out(tmp_path):
    with in_process(tmp_path, workers=1, quota_bytes=40_000) as service:
        job = {"models": [model("RandomForestClassifier", n_estimators=10)], "cv": {"folds": 2, "repeats": 1}}

        evaluation = service.api.evaluate(mixed_table(), "y", analyses={"final_fit": {}}, **job)

        problem = refused(service.api.get(f"/v1/evaluations/{evaluation['id']}/final/model"), 409)
        assert "quota" in problem["detail"]
        assert ok(service.api.get("/v1/usage"))["bytes"] < 40_000
