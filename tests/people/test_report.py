"""Reports in a real browser."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import confusion_matrix

from foldwise.report.figures.ranks import cliques
from tests.support.api import model, ok, score
from tests.support.servers import MissingProgram, program
from tests.support.tables import mixed_table

QUICK = {"folds": 3, "repeats": 2}
MARKUP = "<img src=x onerror=alert(1)>$\\a$"
BROKEN = model("KNeighborsClassifier", "broken", n_neighbors=999)
ANALYSES = {
    "learning_curve": {"fractions": [0.5, 1]},
    "permutation_test": {"permutations": 2},
    "selection_bias": {"bootstraps": 10},
    "segments": {"columns": ["colour"]},
}
CASES = {
    "multiclass": ({"classes": 10}, {"models": [model("GaussianNB"), model("RidgeClassifier")]}, ["2 more", "balance"]),
    "regression": (
        {"classes": 0},
        {"models": [model("Ridge") | {"tune": {"grid": {"alpha": [1, 1e6]}}}, model("Lasso")], "analyses": ANALYSES},
        ["actual \N{MINUS SIGN} predicted", "alpha=1", "Would more rows help?", "Could it be luck?", "colour: red"],
    ),
    "twelve": (
        {},
        {"models": [*(model("DecisionTreeClassifier", max_depth=depth) for depth in range(1, 12)), BROKEN]},
        ["making 55 comparisons", "n_neighbors = 999"],
    ),
    "undefined": (
        {"rows": 12},
        {
            "models": [model("GaussianNB"), model("DummyClassifier")],
            "cv": {"scheme": "leave_one_out"},
            "weight": "count",
        },
        ["12 folds"],
    ),
    "failed": ({}, {"models": [BROKEN], "status": "failed"}, ["This evaluation failed.", "n_neighbors = 999"]),
    "awaiting": (
        {},
        {"models": [{"name": "mine", "external": True}], "status": "awaiting_predictions"},
        ["Waiting for the predictions of mine."],
    ),
}


@pytest.fixture(scope="module")
def browser():
    try:
        chromium = program("chromium")
    except MissingProgram as missing:
        pytest.skip(str(missing))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, embedded):
    """Opens a path at a phone's width. The test fails on a console error, or a request that would leave the server."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.route(
        lambda url: not url.startswith(f"{embedded.url}/"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )

    def open_path(path):
        assert page.goto(embedded.url + path).status == 200
        return page

    yield open_path
    page.close()
    assert faults == []


def report_of(evaluation):
    return f"/v1/evaluations/{evaluation['id']}/report"


def test_the_page_shows_the_results_own_figures_and_markup_as_text(api, visit):
    table = mixed_table(7).replace({"y": {"yes": f"yes{MARKUP}"}}).rename(columns={"y": MARKUP, "a": f"a{MARKUP}"})
    models = [model("DummyClassifier"), model("LogisticRegression", f"_{MARKUP}"[:31])]
    gate = {"challenger": models[1]["name"], "rules": [{"metric": "accuracy", "require": "at_least", "value": 0.99}]}
    request = {"cv": QUICK, "models": models, "metadata": {MARKUP: MARKUP}, "gate": gate, "compare": {"margin": 0.02}}
    evaluation = api.evaluate(api.upload(table, name=MARKUP), MARKUP, **request)

    page = visit(report_of(evaluation))

    assert f"{page.inner_text('h1')} {page.inner_text('.lead')}" == evaluation["result"]["summary"]
    rank, name, mean, *_ = page.locator("#ranking tbody tr").first.locator("td").all_inner_texts()
    assert (rank, name) == ("1", models[1]["name"])
    assert float(mean) == round(score(evaluation, position=1)["mean"], len(mean) - 2)
    first = api.frame(evaluation, "predictions", model=name).query("repeat == 0")
    cells = page.locator(".confusion").first.locator("td").all_inner_texts()
    assert list(map(int, cells)) == confusion_matrix(first.actual, first.prediction).ravel().tolist()
    assert name in page.locator("svg text").all_text_contents()
    assert page.locator("img, script").count() == 0 and f"{MARKUP}={MARKUP}" in page.inner_text("dl")


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_result_fits_a_phone_and_has_its_parts(api, visit, case):
    table, request, parts = CASES[case]

    page = visit(report_of(api.evaluate(mixed_table(**table), "y", **{"cv": QUICK} | request)))

    text = page.text_content("main")
    assert [part for part in parts if part not in text] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_large_sorted_table_is_drawn_from_a_bounded_sample_of_both_classes(api, visit):
    y = np.repeat([0, 1], 15_000)
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(y), "y": y})
    evaluation = api.evaluate(table, "y", models=[model("GaussianNB")], cv={"folds": 2, "repeats": 1})

    page = visit(report_of(evaluation))

    assert "a random 10,000 of the 30,000" in page.inner_text("main")
    counts = [int(cell.replace(",", "")) for cell in page.locator(".confusion td").all_inner_texts()]
    assert sum(counts) == 10_000 and 4800 < sum(counts[:2]) < 5200


def test_a_rankings_link_opens_its_critical_difference_diagram(api, visit):
    models = [model("LogisticRegression"), model("GaussianNB", "<b>"), model("DummyClassifier")]
    cv = {"folds": 2, "repeats": 1}
    ids = [api.evaluate(mixed_table(seed), "y", models=models, cv=cv)["id"] for seed in range(20, 25)]
    ranking = ok(api.post("/v1/rankings", json={"evaluation_ids": ids}), 201)

    page = visit(ok(api.post(f"/v1/rankings/{ranking['id']}/report/link"), 201)["path"])

    # Demšar's table gives q = 2.343 for three models.
    labels = page.locator("svg text").all_text_contents()
    assert (
        f"critical difference {2.343 * (3 * 4 / (6 * 5)) ** 0.5:.2f}" in labels and "DummyClassifier (3.00)" in labels
    )
    assert any(label.startswith("<b> (") for label in labels)


def test_bars_join_only_the_longest_runs_within_the_critical_difference():
    assert cliques([1, 1.5, 1.9, 2.7, 5], 1) == [(0, 2), (2, 3)]


def test_the_docs_page_lists_every_route_offline(api, visit):
    routes = ok(api.get("/openapi.json"))["paths"]

    shown = visit("/docs").locator(".opblock-summary-path")
    shown.first.wait_for()

    assert set(shown.evaluate_all("all => all.map(one => one.dataset.path)")) == set(routes)
