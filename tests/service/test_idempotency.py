from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

CSV = mixed_table().to_csv(index=False).encode()


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def service(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    # The run on Postgres, in the slow tier, also races real helper processes.
    with in_process(tmp_path_factory.mktemp("retries"), database_url=url, max_queued_evaluations=3) as service:
        yield service


def bodies(api, kind):
    """Two different requests."""
    if kind == "datasets":
        return {"content": CSV}, {"content": CSV + CSV.splitlines(keepends=True)[1]}
    if kind == "webhooks":
        return {"json": {"url": "https://a.test/"}}, {"json": {"url": "https://b.test/"}}
    request = {"dataset_id": api.upload(CSV)["id"], "target": "y", "models": [model("GaussianNB")]}
    return {"json": request}, {"json": request | {"cv": {"seed": 1}}}


@pytest.mark.parametrize("kind", ["datasets", "evaluations", "webhooks"])
def test_concurrent_retries_create_one_object_and_another_body_is_refused(service, kind):
    api, path, headers = service.caller(kind), f"/v1/{kind}", {"Idempotency-Key": "the same in every project"}
    first, other = bodies(api, kind)
    folder = service.settings.data_dir / "blobs" / kind
    before = set(folder.glob("*"))

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: ok(api.post(path, headers=headers, **first), 201, 202), range(8)))

    assert replies == [replies[0]] * 8
    assert [one["id"] for one in api.everything(path)] == [replies[0]["id"]]
    assert {one.name for one in set(folder.glob("*")) - before} <= {replies[0]["id"]}
    assert refused(api.post(path, headers=headers, **other))["code"] == "idempotency_key_reused"


def test_a_refused_request_does_not_use_up_its_key(service):
    api, headers = service.caller("second-try"), {"Idempotency-Key": "k"}

    refused(api.post("/v1/datasets", content=b"", headers=headers))

    ok(api.post("/v1/datasets", content=CSV, headers=headers), 201)


def test_a_retried_rotation_or_test_event_happens_once(service):
    api = service.caller("actions")
    path = f"/v1/webhooks/{ok(api.post('/v1/webhooks', json={'url': 'https://a.test/'}), 201)['id']}"

    secrets = {ok(api.post(f"{path}/rotate", headers={"Idempotency-Key": key}))["secret"] for key in "aab"}
    for key in "ccd":
        ok(api.post(f"{path}/test", headers={"Idempotency-Key": key}), 202)

    assert len(secrets) == len(api.everything(f"{path}/deliveries")) == 2


def test_a_full_queue_answers_429_even_in_a_race_but_not_to_a_retry_or_another_project(service):
    api, neighbour = service.caller("full"), service.caller("neighbour")
    request = bodies(api, "evaluations")[0]

    def submit(key):
        return api.post("/v1/evaluations", headers={"Idempotency-Key": key}, **request)

    first = ok(submit("first"), 202)
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(reply.status_code for reply in pool.map(submit, "abcdef"))

    assert statuses == [202, 202, 429, 429, 429, 429]
    assert "FOLDWISE_MAX_QUEUED_EVALUATIONS" in refused(late := submit("late"), 429)["remedy"]
    assert int(late.headers["retry-after"]) > 0
    assert ok(submit("first"), 202)["id"] == first["id"]
    ok(neighbour.post("/v1/evaluations", **bodies(neighbour, "evaluations")[0]), 202)
    ok(api.post(f"/v1/evaluations/{first['id']}/cancel"))
    ok(submit("late"), 202)
