"""The home page, a dataset's page, signing in, and pages for what went wrong, in a real browser."""

import http.server
import re
import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from foldwise.auth import service as keys
from foldwise.report import links
from tests.core.reading.saving import as_xlsx
from tests.support.api import Api, model, ok
from tests.support.browsing import assert_fits
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

MARKUP = "<img src=x onerror=alert(1)>"
QUICK = {"models": [model("GaussianNB", "bayes")], "cv": {"folds": 2, "repeats": 2}}
CSV = mixed_table().to_csv(index=False).encode()
PATIENTS = mixed_table().assign(refund=lambda table: (table.y == table.y[0]) * 30, patient=np.arange(120) % 30)
# Tags, entities, template syntax, Markdown's code, escapes from a form, and Python's words for nothing.
STRAY = re.compile(r"</?(?:code|b|bdi|a|p|span|small)\b|&#?\w+;|\{\{|\{%|`|%22|\b(?:None|Undefined|nan)\b")

on_a_phone = pytest.mark.parametrize("page", [390], indirect=True)
on_a_desktop = pytest.mark.parametrize("page", [1280], indirect=True)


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


def tab_to(page, control):
    """Reach a control as someone without a mouse would."""
    control.wait_for()
    for _ in range(100):
        if control.evaluate("control => control == document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError("The keyboard does not reach it.")


def press(page, control, key="Enter"):
    tab_to(page, control)
    page.keyboard.press(key)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose_file(page, name, content):
    page.get_by_label("Table").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


@on_a_phone
def test_a_file_and_a_target_lead_to_the_report_and_a_misspelt_target_loses_nothing(service, key, page):
    sign_in(page, service.url, key)
    page.get_by_label("Table").set_input_files({"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": CSV})
    page.get_by_label("Column to predict").fill("colur")
    page.get_by_role("button", name="Evaluate").click()

    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'colour'?")
    page.reload()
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
    expect(page.locator("tbody tr")).to_have_count(1)
    assert_fits(page)


@on_a_desktop
def test_a_keyboard_sets_up_an_evaluation_and_acts_on_its_preview(service, key, owner, page):
    dataset = owner.upload(PATIENTS)
    sign_in(page, f"{service.url}/datasets/{dataset['id']}", key)
    expect(page.locator("#rows tbody tr")).to_have_count(5)
    assert page.locator("#rows tbody tr td:last-child").all_inner_texts() == list("01234")

    press(page, page.get_by_label("Column to predict"), "y")
    press(page, page.get_by_role("group", name="Columns to leave out").get_by_label("refund"), "Space")
    tab_to(page, page.get_by_label("Metric"))
    page.keyboard.type("log_loss")
    press(page, page.get_by_text("Tick models"))
    page.get_by_label("GaussianNB").press("Space")
    # Enter previews, and never starts the work.
    page.keyboard.press("Enter")

    warning = page.get_by_role("listitem").filter(has_text="possible_group")
    expect(warning).to_contain_text("group: patient")
    assert owner.everything("/v1/evaluations") == []
    press(page, warning.get_by_role("link", name="Make this change"))
    expect(page.locator("main")).to_contain_text("30 groups kept whole")
    expect(page.get_by_label("Group, such as")).to_have_value("patient")
    press(page, button(page, "Evaluate"))

    expect(page.locator("h1")).to_contain_text("GaussianNB scores", timeout=90_000)
    [request] = [evaluation["request"] for evaluation in owner.everything("/v1/evaluations")]
    assert (request["group"], request["exclude"], request["metrics"]) == ("patient", ["refund"], ["log_loss"])


@on_a_phone
def test_a_leak_is_left_out_from_the_report_and_the_leaderboard_says_so(service, key, owner, page):
    leaky = owner.evaluate(owner.upload(PATIENTS, name="visits.csv"), "y", **QUICK)
    sign_in(page, leaky["links"]["report"], key)

    warning = page.get_by_role("listitem").filter(has_text="possible_leak")
    expect(warning).to_contain_text("exclude: refund")
    press(page, warning.get_by_role("button", name="Run again with this change"))
    expect(page).not_to_have_url(leaky["links"]["report"])
    expect(page.locator("h1")).to_contain_text("bayes scores", timeout=90_000)
    expect(warning).to_have_count(0)
    press(page, page.get_by_role("link", name="visits.csv"))

    expect(page.locator("main")).to_contain_text("First place may be due to a leak. 'refund'")
    first, second = page.locator(".leaderboard tbody tr").all_inner_texts()
    assert "possible leak" in first and "possible leak" not in second
    assert "without refund" in second and "worse" not in second
    assert_fits(page)


@on_a_phone
def test_a_double_click_uploads_once_and_another_sheet_is_read_without_the_file(service, key, owner, page):
    workbook = as_xlsx(Notes=[["note"], ["draft"]], Sales=[["month", "units"], ["May", 7], ["June", 9]])
    sign_in(page, service.url, key)
    choose_file(page, 'the "final" sales.xlsx', workbook)
    # The first click's request has gone out in full when the second one comes.
    send = "async form => { await fetch(form.action, {method: 'POST', body: new FormData(form)}) }"
    page.locator("form.box").evaluate(send)
    button(page, "Evaluate").dblclick()

    expect(page.locator("h1")).to_have_text('the "final" sales.xlsx')
    assert len(owner.everything("/v1/datasets")) == 1
    press(page, page.get_by_text("Correct how the file was read"))
    page.get_by_label("Sheet").fill("Sails")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Sales")
    page.get_by_label("Sheet").fill("Sales")
    page.keyboard.press("Enter")

    expect(page.locator("#rows td")).to_have_text(["May", "7", "June", "9"])
    assert [dataset["read_as"]["sheet"] for dataset in owner.everything("/v1/datasets")] == ["Sales"]


@on_a_desktop
def test_a_report_is_shared_and_then_deleted_with_the_keyboard(service, key, owner, page):
    evaluation = owner.evaluate(mixed_table(), "y", **QUICK)
    sign_in(page, evaluation["links"]["report"], key)

    press(page, page.get_by_role("link", name="Share"))
    press(page, button(page, "Make a link"))
    link = page.get_by_role("textbox").input_value()
    assert "bayes scores" in service.api.get(link).text

    page.goto(evaluation["links"]["report"])
    press(page, page.get_by_role("link", name="Delete"))
    press(page, button(page, "Delete the evaluation"))
    expect(page.locator("h1")).to_have_text("table")
    assert service.api.get(link).status_code == 403 and owner.everything("/v1/evaluations") == []
    press(page, page.get_by_role("link", name="Delete"))
    press(page, button(page, "Delete the dataset"))
    expect(page.get_by_text("There are none yet.")).to_have_count(2)


def test_a_running_page_keeps_the_focus_and_says_when_contact_is_lost(service, key, owner, browser):
    slow = model("RandomForestClassifier", n_estimators=50)
    evaluation = ok(owner.submit(mixed_table(), "y", models=[slow], cv={"repeats": 500}), 202)
    # The fixture's page would fail the test for the requests that are cut off here.
    with browser.new_context() as context:
        page = context.new_page()
        sign_in(page, evaluation["links"]["report"], key)
        cancel = button(page, "Cancel this evaluation")
        tab_to(page, cancel)
        expect(page.locator("h1")).not_to_have_text(page.inner_text("h1"), timeout=60_000)
        expect(cancel).to_be_focused()

        context.set_offline(True)
        expect(page.get_by_role("status")).to_contain_text("No contact with the service", timeout=30_000)
        assert "up to date" not in page.inner_text("main")
        context.set_offline(False)
        expect(page.get_by_text("keeps itself up to date")).to_be_visible(timeout=30_000)

        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("This evaluation was canceled.")


@on_a_phone
def test_no_kind_of_page_shows_stray_markup_or_overflows(service, key, owner, page):
    table = PATIENTS.rename(columns={"refund": "R&D <cost>", "y": MARKUP})
    dataset = owner.upload(table, name='"a" & b.csv')
    two_models = QUICK | {"models": [model("GaussianNB", "a & b"), model("LogisticRegression", "<c>")]}
    first, second = (owner.evaluate(data, MARKUP, **two_models) for data in (dataset, table[:100]))
    ranking = ok(owner.post("/v1/rankings", json={"evaluation_ids": [first["id"], second["id"]]}), 201)
    waiting, canceled = (ok(owner.submit(dataset, MARKUP, models=[{"external": True}]), 202) for _ in range(2))
    ok(owner.post(f"/v1/evaluations/{canceled['id']}/cancel"))
    link = ok(owner.post(f"/v1/evaluations/{first['id']}/report/link"), 201)["path"]

    paths = ["/sign-in", "/", "/nowhere", link, link.partition("&")[0], f"/v1/rankings/{ranking['id']}/report"]
    paths += [f"/v1/evaluations/{evaluation['id']}/report" for evaluation in (first, waiting, canceled)]
    paths += [f"/evaluations/{first['id']}/{action}" for action in ("share", "delete")]
    queries = [f"?target={MARKUP}", f"?target={MARKUP}&exposure=patient&task=classification", "/delete"]
    paths += [f"/datasets/{dataset['id']}{query}" for query in queries]
    sign_in(page, service.url, key)

    for path in paths:
        assert page.goto(service.url + path).status < 500
        assert_fits(page)
        assert STRAY.findall(page.inner_text("body")) == [], path
        assert page.inner_text("h1") and not page.locator("img, cost, c").count(), path


def test_the_home_page_lists_the_newest_first_and_searches(service, key, owner, page):
    for name in ("Übung.csv", "sales.csv"):
        owner.evaluate(owner.upload(CSV, name=name), "y", **QUICK)

    sign_in(page, f"{service.url}/?q=csv+ubung", key)
    expect(page.locator("tbody tr")).to_contain_text(["Übung.csv"])
    expect(page.locator("tbody tr")).to_have_count(1)
    page.goto(service.url)
    expect(page.locator(".lines li")).to_contain_text(["sales.csv", "Übung.csv"])
    page.get_by_label("Search").fill("übung BAYES")
    page.get_by_label("Search").press("Enter")

    expect(page.locator(".lines li")).to_have_count(1)
    assert "Übung.csv" in page.inner_text(".lines")


@on_a_desktop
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
    page.goto(link.partition("&")[0])
    assert page.inner_text("h1") == "This link is incomplete."
    monkeypatch.setattr(links, "now", lambda db: datetime.now(UTC) + timedelta(days=2))

    assert page.goto(link).status == 403
    assert page.inner_text("h1") == "This link has expired." and "new link" in page.inner_text("main")
    sign_in(page, service.url, key)
    assert page.goto(f"{service.url}/v1/evaluations/{MARKUP}/report").status == 404
    assert MARKUP in page.inner_text("h1") and "Go to your evaluations" in page.inner_text("main")
    assert_fits(page)


@on_a_desktop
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


@on_a_desktop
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
