"""Who may call: the open server, keys, and the commands that manage them."""

import logging

import pytest
from starlette.testclient import TestClient

from foldwise.api import create_app
from foldwise.auth.guard import is_loopback
from foldwise.cli.main import main
from foldwise.infra.services import Services
from tests.support.api import Api, ok, refused
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table


@pytest.fixture
def service(tmp_path):
    with in_process(tmp_path) as service:
        yield service


@pytest.fixture
def keys(service, capsys, monkeypatch):
    """Runs `foldwise keys ...` on the service's folder, and gives its standard output."""
    monkeypatch.setenv("FOLDWISE_DATA_DIR", str(service.settings.data_dir))
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)

    def run(*arguments, code=0):
        assert main(["keys", *arguments]) == code
        return capsys.readouterr().out

    return run


def test_an_open_server_answers_local_callers_but_no_web_page(service):
    port = service.url.rpartition(":")[2]
    for headers in ({}, {"Host": f"localhost:{port}"}, {"Origin": service.url}):
        ok(service.api.get("/v1/datasets", headers=headers))

    for headers in (
        {"Host": f"rebound.test:{port}"},
        {"Host": f"127.0.0.1.rebound.test:{port}"},
        {"Origin": "https://page.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert refused(service.api.post("/v1/datasets", content=b"a\n1\n", headers=headers), 403)["code"] == "not_local"


def test_a_server_on_any_other_address_needs_a_key_from_the_start(service):
    app = create_app(Services.of(service.settings), schema_version="", may_be_open=is_loopback("0.0.0.0"))

    assert refused(TestClient(app, "http://127.0.0.1").get("/v1/datasets"), 401)["code"] == "key_required"


def test_the_first_key_closes_the_server_and_earlier_data_stays_in_the_default_project(service, keys):
    dataset = service.api.upload(mixed_table())

    other = keys("create", "--project", "other").strip()
    reply = service.api.get("/v1/datasets")
    default = keys("create", "--project", "default").strip()

    assert refused(reply, 401)["code"] == "key_required" and reply.headers["www-authenticate"] == "Bearer"
    assert Api(service.url, other).everything("/v1/datasets") == []
    assert Api(service.url, default).everything("/v1/datasets") == [dataset]


def test_a_revoked_key_fails_at_once_and_revoking_the_last_does_not_open_the_server(service, keys):
    key = keys("create", "--project", "a", "--read-only").strip()
    api = Api(service.url, key)
    ok(api.get("/v1/datasets"))
    key_id, project, _, access, _ = keys("list").split("\t")

    keys("revoke", key_id)

    assert (project, access) == ("a", "read-only") and "revoked" in keys("list")
    assert refused(api.get("/v1/datasets"), 401)["code"] == "invalid_key"
    refused(service.api.get("/v1/datasets"), 401)
    keys("revoke", "key_missing", code=2)


def test_a_key_is_neither_stored_nor_shown_again(service, keys):
    key = keys("create", "--project", "a").strip()

    stored = b"".join(path.read_bytes() for path in service.settings.data_dir.glob("foldwise.db*"))
    listed = keys("list")

    assert listed.split("\t")[0].encode() in stored
    assert key[3:-4].encode() not in stored and key[3:-4] not in listed
