"""The home page, a dataset's page, signing in, and pages for what went wrong, in a real browser."""

import http.server
import threading
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from foldwise.auth import service as keys
from foldwise.report import links
from tests.support.api import Api, model, ok
from tests.support.browsing import assert_fits
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

MARKUP = "<img src=x onerror=alert(1)>"
QUICK = {"models": [model("GaussianNB", "bayes")], "cv": {"folds": 2, "repeats": 2}}
CSV = mixed_table().to_csv(index=False).encode()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("pages"), workers=1) as service:
        service.key("someone")
        yield service


@pytest.fixture
def key(service, tmp_path):
    """Of a new project."""
    return service.key(tmp_path.name)


@pytest.fixture
def owner(service, key):
    return Api(service.url, key)


def sign_in(page, address, key):
    assert page.goto(address).status == 401
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_load_state()


def test_a_file_and_a_target_lead_to_the_report_and_a_misspelt_target_loses_nothing(service, key, page):
    sign_in(page, service.url, key)
    page.get_by_label("Table").set_input_files({"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": CSV})
    page.get_by_label("Column to predict").fill("colur")
    page.get_by_role("button", name="Evaluate").click()

    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'colour'?")
    page.get_by_label("Column to predict").select_option("y")
    page.get_by_role("button", name="Evaluate").click()
    expect(page.locator("h1")).to_contain_text("be best", timeout=90_000)
    verdict = page.inner_text("h1")

    page.get_by_role("link", name=f"{MARKUP}.csv").click()
    expect(page.locator(".leaderboard tbody tr")).to_have_count(4)
    assert page.locator("#columns bdi").all_inner_texts() == list(mixed_table())
    assert not page.locator("img").count()
    assert_fits(page)
    page.get_by_role("link", name="Foldwise").click()
    expect(page.locator(".lines li")).to_contain_text([verdict])
    assert MARKUP in page.inner_text(".lines") and not page.locator("img").count()
    assert_fits(page)


def test_the_home_page_lists_the_newest_first_and_searches(service, key, owner, page):
    for name in ("Übung.csv", "sales.csv"):
        owner.evaluate(owner.upload(CSV, name=name), "y", **QUICK)

    sign_in(page, service.url, key)
    expect(page.locator(".lines li")).to_contain_text(["sales.csv", "Übung.csv"])
    page.get_by_label("Search").fill("übung BAYES")
    page.get_by_label("Search").press("Enter")

    expect(page.locator(".lines li")).to_have_count(1)
    assert "Übung.csv" in page.inner_text(".lines")


def test_a_report_without_a_key_leads_back_to_itself_until_the_key_is_revoked(service, key, owner, page):
    report = owner.evaluate(mixed_table(), "y", **QUICK)["links"]["report"]

    sign_in(page, report, "fw_wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, report, key)
    expect(page.locator("h1")).to_contain_text("bayes scores")
    assert page.url == report and key not in str(page.context.cookies()) and not page.evaluate("document.cookie")

    with service.database.write() as db:
        keys.revoke_key(db, key)
    assert page.reload().status == 401 and page.inner_text("h1") == "Sign in with an API key"


def test_a_wrong_id_and_an_expired_link_say_what_to_do(service, key, owner, page, monkeypatch):
    evaluation = owner.evaluate(mixed_table(), "y", **QUICK)
    link = ok(owner.post(f"/v1/evaluations/{evaluation['id']}/report/link"), 201)["url"]
    assert page.goto(link).status == 200 and not page.locator("nav, form").count()
    monkeypatch.setattr(links, "now", lambda db: datetime.now(UTC) + timedelta(days=2))

    assert page.goto(link).status == 403
    assert page.inner_text("h1") == "This link has expired." and "new link" in page.inner_text("main")
    sign_in(page, service.url, key)
    assert page.goto(f"{service.url}/v1/evaluations/{MARKUP}/report").status == 404
    assert MARKUP in page.inner_text("h1") and "Go to your evaluations" in page.inner_text("main")
    assert_fits(page)


def test_a_section_stays_open_as_the_job_moves_on_and_a_canceled_one_can_run_again(service, key, owner, page):
    slow = model("RandomForestClassifier", n_estimators=200)
    evaluation = ok(owner.submit(mixed_table(), "y", models=[slow], cv={"repeats": 500}), 202)
    sign_in(page, evaluation["links"]["report"], key)
    page.get_by_text("The whole request").click()

    expect(page.locator("h1")).not_to_have_text(page.inner_text("h1"), timeout=60_000)
    assert page.locator("#request pre").is_visible()
    page.get_by_role("button", name="Cancel this evaluation").click()
    expect(page.locator("main")).to_contain_text("of 2,500 fits were done, so it has no scores")
    page.get_by_role("button", name="Run it again").click()
    page.get_by_role("button", name="Cancel this evaluation").click()

    expect(page.locator("h1")).to_have_text("This evaluation was canceled.")
    again, first = owner.everything("/v1/evaluations")
    assert again["request"] == first["request"]


def test_another_sites_form_is_refused_in_a_browser(service, key, owner, page):
    """Another port is the same site to a cookie, so the cookie is sent."""
    action = f"{service.url}/datasets/{owner.upload(CSV)['id']}/evaluate"
    form = f'<form method=post action="{action}"><button name=target value=y>'

    class Elsewhere(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{form}".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere) as elsewhere:
        threading.Thread(target=elsewhere.serve_forever, daemon=True).start()
        sign_in(page, service.url, key)
        page.goto(f"http://127.0.0.1:{elsewhere.server_port}/")
        page.click("button")
        expect(page.locator("h1")).to_have_text("This form was sent from another site.")
        elsewhere.shutdown()

    assert owner.everything("/v1/evaluations") == []
