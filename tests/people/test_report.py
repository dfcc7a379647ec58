"""Reports in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from foldwise.report.figures.labels import shortened, width
from foldwise.report.figures.ranks import cliques
from tests.support.api import model, ok, score
from tests.support.browsing import assert_apart, assert_fits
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
    "multiclass": (
        {"classes": 10},
        {"models": [model("GaussianNB"), model("RidgeClassifier")]},
        ["2 smaller classes", "The 8 largest of 10", "RidgeClassifier, which gives no probabilities"],
    ),
    "regression": (
        {"classes": 0},
        {"models": [model("Ridge") | {"tune": {"grid": {"alpha": [1, 1e6]}}}, model("Lasso")], "analyses": ANALYSES},
        ["actual \N{MINUS SIGN} predicted", "alpha=1", "Would more rows help?", "Could it be luck?", "colour: red"],
    ),
    "no probabilities": (
        {},
        {"models": [model("RidgeClassifier", "ridge")]},
        ["Not drawn for ridge, which gives no probabilities.", "true positive rate"],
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
        ["Waiting for the predictions of mine.", "/models/mine/predictions", "run_external", "What was asked"],
    ),
}


@pytest.fixture
def visit(page, embedded):
    def open_path(path):
        assert page.goto(embedded.url + path).status == 200
        return page

    return open_path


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
    assert (rank, name) == ("1*", models[1]["name"])
    assert float(mean) == round(score(evaluation, position=1)["mean"], len(mean) - 2)
    first = api.frame(evaluation, "predictions", model=name).query("repeat == 0")
    cells = page.locator(".confusion").first.locator("td").all_inner_texts()
    assert list(map(int, cells)) == confusion_matrix(first.actual, first.prediction).ravel().tolist()
    assert name in page.locator("svg text").all_text_contents()
    assert page.locator("img, script").count() == 0 and f"{MARKUP}={MARKUP}" in page.inner_text("dl")


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_result_fits_the_screen_and_has_its_parts(api, visit, case):
    table, request, parts = CASES[case]

    page = visit(report_of(api.evaluate(mixed_table(**table), "y", **{"cv": QUICK} | request)))

    text = page.text_content("main")
    assert [part for part in parts if part not in text] == []
    assert "`" not in page.inner_text("main")
    assert_fits(page)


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


@pytest.mark.parametrize(
    "pattern",
    [
        "gradient boosting with early stopping, depth {}",
        "a model of the {} kind, with a long and common ending",
        "勾配ブースティング決定木モデルの第{}版を早期終了つきで学習したもの",
    ],
)
def test_long_names_can_be_told_apart_in_every_picture(api, visit, pattern):
    models = [model("DecisionTreeClassifier", pattern.format(depth), max_depth=depth) for depth in (1, 2, 3)]

    page = visit(report_of(api.evaluate(mixed_table(), "y", models=models, cv=QUICK)))

    for description in ("Each model", "The mean score", "Paired"):
        picture = page.locator(f"svg[aria-label^='{description}']")
        assert len({one for one in picture.locator("text").all_text_contents() if one[:2] == pattern[:2]}) == 3
        assert_apart(picture.locator("text"))
    assert_fits(page)


def test_shortened_names_stay_distinct_and_within_their_room():
    rng = np.random.default_rng(0)
    for _ in range(200):
        names = {"".join(rng.choice(["model ", "モデル", "WWWW", "1"], rng.integers(1, 20))) for _ in range(8)}

        labels = shortened(names, 12).values()

        assert len(set(labels)) == len(names) and max(map(width, labels)) <= 12


def test_twenty_classes_of_words_are_readable_and_more_are_summarised(api, visit):
    def open_report(classes):
        code = np.arange(630) % classes
        table = {
            "x": code + np.random.default_rng(0).normal(0, 0.5, 630),
            "y": [f"a kind of flower {one}" for one in code],
        }
        evaluation = api.evaluate(table, "y", models=[model("GaussianNB")], cv=QUICK)
        return visit(report_of(evaluation)), api.frame(evaluation, "predictions").query("repeat == 0")

    page, _ = open_report(20)
    assert len(set(page.locator(".confusion thead bdi").all_inner_texts())) == 20
    assert_apart(page.locator(".confusion bdi"))
    assert_fits(page)

    page, first = open_report(21)
    counts = first[first.actual != first.prediction].value_counts(["actual", "prediction"])
    actual, predicted, count, _ = page.locator(".mistakes tbody tr").first.locator("td").all_inner_texts()
    assert int(count) == counts.max() == counts[actual, predicted] and not page.locator(".confusion").count()


def test_only_rows_that_stand_out_are_unusual(api, visit):
    rng = np.random.default_rng(0)
    tied = pd.DataFrame({"x": (x := np.arange(300) % 2), "y": np.where(np.arange(300) < 30, 1 - x, x)})
    planted = pd.DataFrame({"x": x, "y": x + rng.choice([-1.0, 1.0], 300) + 30.5 * (np.arange(300) == 7)})

    same = api.evaluate(tied, "y", models=[model("LogisticRegression")], metrics=["accuracy"], cv=QUICK)
    apart = api.evaluate(planted, "y", models=[model("Ridge")], task="regression", cv=QUICK)

    assert "Unusual rows" not in visit(report_of(same)).inner_text("main")
    assert [one["row"] for one in apart["result"]["models"][0]["unusual_rows"]["heavy"]] == [7]
    assert "Unusual rows" in visit(report_of(apart)).inner_text("main")


def test_among_fifty_models_the_contenders_come_first_and_the_rest_on_demand(api, visit):
    models = [model("Ridge", f"ridge {step}", alpha=1.3**step) for step in range(50)]
    evaluation = api.evaluate(mixed_table(classes=0), "y", models=models, cv=QUICK)
    contenders = {one["name"] for one in evaluation["result"]["models"] if one["could_be_best"]}

    page = visit(report_of(evaluation))

    assert set(page.locator("#ranking bdi").all_inner_texts()[: len(contenders)]) == contenders
    assert page.locator("#ranking bdi, #others bdi").count() == 50 and len(page.content()) < 400_000
    page.get_by_text("The leader against each model").click()
    page.get_by_text("Show all 1,225 pairs").click()
    page.get_by_text("Every pair, in figures").click()
    assert page.locator("details[open] tbody tr").count() == 1225


def test_the_theme_follows_the_system_and_a_class_keeps_its_colour(api, visit):
    page = visit(report_of(api.evaluate(mixed_table(classes=4), "y", models=[model("GaussianNB")], cv=QUICK)))

    def lightness(selector, part):
        return int(re.findall(r"\d+", page.locator(selector).first.evaluate(f"one => getComputedStyle(one).{part}"))[0])

    assert lightness("body", "backgroundColor") > 200 > 120 > lightness("svg text", "fill")
    page.emulate_media(color_scheme="dark")
    assert lightness("body", "backgroundColor") < 50 < 120 < lightness("svg text", "fill")
    dots = set(
        map(
            tuple,
            page.locator(".dot").evaluate_all(
                "all => all.map(one => [one.nextSibling.textContent, one.style.background])"
            ),
        )
    )
    assert len(dots) == len(dict(dots)) == len(set(dict(dots).values())) == 5


def test_the_docs_page_lists_every_route_offline_and_uploads_a_file(api, visit, tmp_path):
    document = ok(api.get("/openapi.json"))
    routes = [*document["paths"], *document["webhooks"]]
    mixed_table().to_csv(file := tmp_path / "table.csv", index=False)

    shown = (page := visit("/docs")).locator(".opblock-summary-path")
    shown.first.click()
    page.set_input_files("input[type=file]", file)
    with page.expect_response(lambda reply: reply.request.method == "POST") as posted:
        page.get_by_role("button", name="Execute").click()

    assert posted.value.json()["rows"] == len(mixed_table())
    assert set(shown.evaluate_all("all => all.map(one => one.dataset.path)")) == set(routes)
