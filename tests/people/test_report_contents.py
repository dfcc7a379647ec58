"""What a report says, read from its text without a browser."""

import html
import re

from tests.support.api import model, score
from tests.support.tables import mixed_table

ONE_REPEAT = {"folds": 3, "repeats": 1}


def report_of(api, evaluation, **params):
    return api.get(f"/v1/evaluations/{evaluation['id']}/report", params=params).raise_for_status().text


def test_differences_from_a_baseline_are_shown_when_it_ranks_below_the_models_that_are_drawn(api):
    models = [model("Ridge", f"ridge {step}", alpha=1.3**step) for step in range(12)]
    models.append(model("DummyRegressor", "guess"))
    request = {"models": models, "cv": ONE_REPEAT, "compare": {"baseline": "guess"}, "metrics": ["rmse"]}
    evaluation = api.evaluate(mixed_table(classes=0), "y", **request)
    assert evaluation["result"]["models"][-1]["rank"] == 13

    report = report_of(api, evaluation)

    assert "Are the differences real?" in report
    assert [step for step in range(12) if f"ridge {step} \N{MINUS SIGN} guess" not in report] == []


def test_markdown_counts_one_of_a_thing_in_the_singular(api):
    models = [model("Ridge", alpha=1.5**step) for step in range(11)]
    evaluation = api.evaluate(mixed_table(classes=0), "y", models=models, cv=ONE_REPEAT, metrics=["rmse"])

    markdown = report_of(api, evaluation, format="markdown")

    assert "1 more model is in the report." in markdown
    assert "120 rows, 3 folds by 1 repeat." in markdown


def test_a_resolution_that_two_repeats_cannot_measure_comes_with_its_reason(api):
    evaluation = api.evaluate(mixed_table(classes=0), "y", models=[model("Ridge")], cv={"folds": 2, "repeats": 2})
    reason = score(evaluation)["reasons"]["resolution_single_run"]["message"]

    report = report_of(api, evaluation)

    text = html.unescape(re.sub("</?code>", "`", report))
    assert f"Where the resolution is n/a: {reason}" in text


def test_one_holdout_shows_its_test_rows_in_place_of_a_spread_of_zero(client):
    models = {"ridge": "Ridge", "guess": "DummyRegressor"}
    evaluation = client.evaluate(
        mixed_table(rows=200, classes=0), "y", models=models, cv={"scheme": "holdout", "repeats": 1}
    )

    report = client.report(evaluation)

    assert (evaluation.headings()[3], evaluation.rows()[0][3]) == ("test rows", "40")
    assert "<th>Test rows</th>" in report and "same test rows" in report
    assert "Fold by fold" not in report and "Amber" not in report


def test_an_uploads_warning_is_shown_once_and_is_not_repeated_for_free_text(api):
    dataset = api.upload(mixed_table().assign(job=["nurse", "Nurse", "cook"] * 40).to_parquet())
    quick = {"models": [model("LogisticRegression")], "cv": ONE_REPEAT}

    as_category = api.evaluate(dataset, "y", **quick)
    as_text = api.evaluate(dataset, "y", text="job", **quick)

    assert "similar_labels" in [finding["code"] for finding in as_category["result"]["findings"]]
    assert "similar_labels" not in [finding["code"] for finding in as_text["result"]["findings"]]
    assert report_of(api, as_category).count("differ only in case") == 1
