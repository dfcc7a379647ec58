"""Signed links, on a service that requires keys."""

from datetime import UTC, datetime, timedelta

import pytest

from foldwise.report import links
from tests.support.api import model, ok, refused
from tests.support.tables import mixed_table


@pytest.fixture(scope="module")
def service(service_with_keys):
    return service_with_keys


@pytest.fixture(scope="module")
def owner(service):
    return service.caller("team")


@pytest.fixture(scope="module")
def dataset(owner):
    return owner.upload(mixed_table())


@pytest.fixture
def report(owner, dataset):
    evaluation = ok(owner.submit(dataset, "y", models=[model("GaussianNB")]), 202)
    return f"/v1/evaluations/{evaluation['id']}/report"


def test_a_readers_link_shows_the_progress_without_a_key(service, report):
    link = ok(service.caller("team", read_only=True).post(f"{report}/link"), 201)

    page = service.api.get(link["url"])

    refused(service.api.get(report), 401)
    assert "Queued: 0 of 50 fits are done." in page.text and 'http-equiv="refresh"' in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_link_opens_nothing_once_any_part_is_changed(service, owner, report):
    path = ok(owner.post(f"{report}/link"), 201)["path"]
    other = ok(owner.submit(mixed_table(), "y"), 202)["id"]

    for changed in (path.replace(report.split("/")[3], other), path.replace("expires=", "expires=1"), f"{path}é"):
        assert refused(service.api.get(changed), 403)["code"] == "invalid_link"


def test_a_link_ends_at_its_time_or_with_its_evaluation(service, owner, report, monkeypatch):
    short, long = (ok(owner.post(f"{report}/link", json={"expires_in": one}), 201)["path"] for one in (60, 600))
    monkeypatch.setattr(links, "now", lambda db: datetime.now(UTC) + timedelta(seconds=62))

    assert refused(service.api.get(short), 403)["code"] == "link_expired"
    assert service.api.get(long).status_code == 200
    owner.delete(report.removesuffix("/report"))
    refused(service.api.get(long), 403)


def test_an_idempotency_key_stands_for_one_request(owner, report):
    def post(seconds):
        return owner.post(f"{report}/link", json={"expires_in": seconds}, headers={"Idempotency-Key": "once"})

    assert ok(post(60), 201) == ok(post(60), 201)
    assert refused(post(61))["code"] == "idempotency_key_reused"


def test_another_project_gets_no_link_report_or_script(service, report):
    stranger = service.caller("strangers")

    for reply in (
        stranger.post(f"{report}/link"),
        stranger.get(report),
        stranger.get(report.replace("report", "script")),
    ):
        assert refused(reply, 404)["code"] == "evaluation_not_found"
