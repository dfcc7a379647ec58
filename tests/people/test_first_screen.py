"""What a person reads on a report before scrolling, and in the sections that it leads to."""

import io
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.support.api import model
from tests.support.browsing import assert_fits
from tests.support.tables import mixed_table

QUICK = {"folds": 3, "repeats": 1}
BY_COST = {"threshold": {"metric": "cost"}}
TICKED = "my `exclude` model"


@pytest.fixture(scope="module")
def evaluated(embedded):
    """Evaluates each job once, for both widths of screen."""
    return cache(lambda job: job(embedded.api))


@pytest.fixture
def read(page, embedded, evaluated):
    def open_report(job):
        evaluation = evaluated(job)
        assert page.goto(f"{embedded.url}/v1/evaluations/{evaluation['id']}/report").status == 200
        return evaluation

    return open_report


def first_screen(page):
    """The text of the headings and paragraphs that are wholly in view."""
    in_view = "all => all.filter(one => one.getBoundingClientRect().bottom <= innerHeight).map(one => one.innerText)"
    return " ".join(page.locator("h1, p").evaluate_all(in_view))


def cells_of(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"{table} tbody tr").all()]


def shipping(api):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 30))).add_prefix("x")
    table["y"] = np.where(3 * table.x0 + rng.logistic(size=500) > 2, "Yes", "No")
    return api.evaluate(
        table[:400],
        "y",
        models=[model("LogisticRegression", "linear") | BY_COST, model("GaussianNB", "bayes") | {"threshold": 0.25}],
        costs={"false_negative": 500, "false_positive": 100},
        cv={"folds": 5, "repeats": 1},
        analyses={"importance": {}, "final_fit": {"model": "linear", "test_dataset_id": api.upload(table[400:])["id"]}},
    )


def test_the_first_screen_says_what_to_ship_where_to_cut_and_at_what_cost(page, read):
    result = read(shipping)["result"]

    text = first_screen(page)
    assert page.inner_text("h1").startswith("The model to ship is linear")
    cut = re.search(r"Predict 'Yes' from a probability of ([\d.]+)\.", text)[1]
    assert float(cut) == pytest.approx(result["analyses"]["final_fit"]["threshold"], rel=0.005)
    cost = re.search(r"That costs ([\d.]+) a row", text)[1]
    assert float(cost) == pytest.approx(result["models"][0]["scores"]["cost"]["mean"], rel=0.005)
    assert "a missed 'Yes' costs 500; a false alarm costs 100" in text
    assert "fastest" not in page.inner_text("main")
    assert f"threshold {cut}" in page.locator("#answers svg text").all_text_contents()
    assert "GaussianNB(); threshold 0.25" in page.inner_text("main")
    assert_fits(page)


def test_the_keyboard_reaches_the_models_predictions(page, read):
    read(shipping)

    for _ in range(15):
        page.keyboard.press("Tab")
        if page.inner_text(":focus") == "Its predictions for the test table":
            break
    with page.expect_download() as download:
        page.keyboard.press("Enter")

    assert len(pd.read_csv(download.value.path())) == 100


def test_importance_is_in_plain_decimals_and_says_what_matters_and_what_is_left_out(page, read):
    read(shipping)

    rows = cells_of(page, "#which-columns-matter ~ .scroll >> nth=0 >>")
    assert rows[0][:2] == ["x0", "yes"] and rows[-1][1] == ""
    assert not re.search(r"\de[-+]\d", str(rows))
    assert f"These are {len(rows)} of the 30 columns." in page.inner_text("main")
    assert "linear is shown to rely on 'x0'" in page.inner_text("#answers")


def the_loser(api):
    models = [model("LogisticRegression", "linear"), model("DecisionTreeClassifier", "stump", max_depth=1)]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("x")
    table["y"] = table.sum(axis=1) > 0
    analyses = {"importance": {}, "final_fit": {"model": "stump"}}
    return api.evaluate(table, "y", models=models, cv={"repeats": 1}, analyses=analyses)


def test_a_final_fit_of_a_beaten_model_is_not_recommended_and_still_has_its_importance(page, read):
    read(the_loser)

    assert page.inner_text("h1") == "Only linear could be best."
    assert "The final fit is of stump, although another model is shown to be better." in first_screen(page)
    assert "How much worse stump's roc_auc" in page.inner_text("main")


def race(api):
    models = [model("DecisionTreeClassifier", f"tree {depth}", max_depth=depth) for depth in range(1, 23)]
    models += [model("LogisticRegression", "linear"), model("DummyClassifier", "dummy")]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("x")
    table["y"] = table.sum(axis=1) > 0
    return api.evaluate(table, "y", models=models, cv={"race": True, "repeats": 2}, compare={"baseline": "dummy"})


def test_a_race_names_its_winner_and_whom_each_model_lost_to(api, page, read):
    evaluation = read(race)

    assert page.inner_text("h1") == "linear won the race."
    assert "It had to keep dummy, which was behind 22 of those." in first_screen(page)
    assert [row[0] for row in cells_of(page, "#ranking")] == ["1*", "\N{EN DASH}"]
    name, leader, by, folds, *_ = cells_of(page, "#dropped")[0]
    gaps = np.subtract(api.scores(evaluation, model="linear")[: int(folds)], api.scores(evaluation, model=name))
    assert leader == "linear" and float(by) == pytest.approx(gaps.mean(), abs=0.005)
    assert "inconclusive" not in page.text_content("main")
    assert_fits(page)


def by_segment_and_site(api):
    table = mixed_table(rows=400).assign(site=list("ABCD") * 100)
    analyses = {"segments": {"columns": ["colour"]}, "heterogeneity": {"column": "site"}, "final_fit": {}}
    return api.evaluate(
        table, "y", models=[model("GaussianNB", "bayes")], metrics=["accuracy"], cv=QUICK, analyses=analyses
    )


def test_gaps_and_the_score_at_a_new_site_are_on_the_first_screen(page, read):
    analyses = read(by_segment_and_site)["result"]["analyses"]

    assert analyses["segments"]["gaps"][0]["summary"] in first_screen(page)
    assert analyses["heterogeneity"]["models"][0]["summary"] in first_screen(page)
    # This model has no parameters, threshold or test table to list.
    assert page.locator("table:not(:has(td))").count() == 0


def claims(api):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=600), "years": rng.uniform(0.5, 1, 600)})
    table["y"] = rng.poisson(table.years * np.exp(table.age / 2))
    return api.evaluate(table, "y", exposure="years", models=[model("PoissonRegressor", "glm")], cv=QUICK)


def test_a_model_of_rates_is_set_against_the_observed_rate_on_the_first_screen(api, page, read):
    table = pd.read_csv(io.StringIO(api.get(f"/v1/datasets/{read(claims)['request']['dataset_id']}/data").text))

    observed = re.search(r"glm predicts a rate of [\d.]+, and ([\d.]+) was observed", first_screen(page))[1]
    assert float(observed) == pytest.approx(table.y.sum() / table.years.sum(), abs=0.005)


def with_backticks(api):
    table = mixed_table().assign(**{"`leak` copy": lambda frame: frame.y})
    models = [model("KNeighborsClassifier", TICKED, n_neighbors=1), model("DummyClassifier")]
    return api.evaluate(table, "y", models=models, cv=QUICK)


def test_fields_are_code_and_names_with_backticks_stay_as_typed(api, page, read):
    evaluation = read(with_backticks)

    text = page.inner_text("main")
    assert TICKED in page.inner_text("h1") and "'`leak` copy'" in text
    assert "my exclude model" not in text and "<code>" not in text
    assert "exclude" in page.locator("#findings + .cards code").all_inner_texts()
    markdown = api.get(f"/v1/evaluations/{evaluation['id']}/report", params={"format": "markdown"}).text
    assert r"my \`exclude\` model" in markdown and TICKED not in markdown
