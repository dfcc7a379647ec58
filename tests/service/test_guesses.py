"""A guess that can change the answer is said where the answer is read, and libraries do what was asked."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.model_selection import PredefinedSplit, cross_validate
from xgboost import XGBClassifier

import foldwise
from foldwise.cli.main import main
from foldwise_client.digits import Digits, p_text
from tests.support import referee
from tests.support.api import findings, model, ok, refused, score
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

CV = {"folds": 3, "repeats": 2}
NUMBERS = mixed_table(11, 300, gaps=False).drop(columns="colour")
RARE = NUMBERS.a + np.random.default_rng(0).normal(size=300) > 1.6
BAYES = {"models": [model("GaussianNB", "bayes")], "cv": CV}


def test_an_assumed_positive_label_is_named_in_a_finding_the_summary_and_the_rule(api):
    table = NUMBERS.assign(y=np.where(RARE, "fraud", "legit"))
    gate = {"challenger": "bayes", "rules": [{"metric": "recall", "require": "at_least", "value": 0.8}]}

    assumed, stated = (
        api.evaluate(table, "y", gate=gate, **BAYES, **more) for more in ({}, {"positive_label": "fraud"})
    )

    for evaluation, label, passed in ((assumed, "legit", True), (stated, "fraud", False)):
        result = evaluation["result"]
        assert result["gate"]["passed"] is passed
        assert f"'{label}'" in result["summary"] and f"'{label}'" in result["gate"]["rules"][0]["summary"]
    assert findings(assumed, "positive_label_guessed") and not findings(stated, "positive_label_guessed")
    assert not findings(api.preview(table, "y"), "positive_label_guessed")


@pytest.mark.parametrize(("yes", "no"), [("Yes", "no"), ("TRUE", "false"), ("Y", "n"), ("ja", "nein"), (1, -1)])
def test_yes_is_positive_however_it_sorts(api, yes, no):
    preview = api.preview(NUMBERS.assign(y=np.where(RARE, yes, no)), "y", metrics=["recall"])

    assert preview["request"]["positive_label"] == str(yes) and not findings(preview, "positive_label_guessed")


def test_class_codes_that_are_taken_as_amounts_are_said_to_be(api):
    evaluation = api.evaluate(NUMBERS.assign(y=np.arange(300) % 12 + 1), "y", models=[model("Ridge")], cv=CV)
    counts = np.random.default_rng(0).poisson(30, 300)

    assert (
        evaluation["request"]["task"] == "regression" and "assumed to be an amount" in evaluation["result"]["summary"]
    )
    assert findings(evaluation, "codes_as_numbers") and not findings(
        api.preview(NUMBERS.assign(y=counts), "y"), "codes_as_numbers"
    )


def test_rows_in_table_order_are_checked_against_a_date_column(api):
    table = NUMBERS.assign(day=pd.date_range("2020-01-01", periods=300))

    oldest_first, newest_first = (api.preview(one, "y", cv={"scheme": "time_series"}) for one in (table, table[::-1]))

    assert not findings(oldest_first, "possible_time_order")
    assert [one["evidence"]["column"] for one in findings(newest_first, "possible_time_order")] == ["day"]


@pytest.mark.parametrize("values", [[-1, 0, 1], [-1, -1, 0]])
def test_a_predefined_fold_of_minus_one_is_always_in_training(api, values):
    evaluation = api.evaluate(
        NUMBERS.assign(part=values * 100), "y", **BAYES | {"cv": {"scheme": "predefined", "column": "part"}}
    )

    np.testing.assert_equal(api.splits(evaluation), list(PredefinedSplit(values * 100).split()))


def test_a_failed_baseline_is_given_as_the_reason_for_no_comparisons(api):
    models = [model("KNeighborsClassifier", "broken", n_neighbors=999), model("GaussianNB"), model("DummyClassifier")]

    result = api.evaluate(NUMBERS, "y", models=models, compare={"baseline": "broken"}, cv=CV)["result"]

    assert result["comparisons"] == [] and result["reasons"]["comparisons"]["code"] == "baseline_failed"
    assert "baseline broken failed" in result["summary"]


@pytest.mark.parametrize(("library", "quiet"), [(LGBMClassifier, {"verbose": -1}), (XGBClassifier, {})])
def test_scale_pos_weight_weighs_the_positive_label(api, library, quiet):
    table, params = NUMBERS.assign(y=np.where(RARE, "churn", "stay")), {"n_estimators": 10, "scale_pos_weight": 5}
    request = {"positive_label": "churn", "metrics": ["recall", "roc_auc", "log_loss"], "cv": CV}

    evaluation = api.evaluate(table, "y", models=[model(library.__name__, **params)], **request)

    peer = library(**params, **quiet, n_jobs=1)
    scoring = referee.scoring(request["metrics"])
    expected = cross_validate(peer, table.drop(columns="y"), RARE, cv=api.splits(evaluation), scoring=scoring)
    for metric in scoring:
        assert api.scores(evaluation, metric) == pytest.approx(referee.fold_scores(expected, metric), abs=1e-6)


def test_dart_keeps_all_its_rows_since_it_cannot_stop_early(api):
    dart = {"boosting_type": "dart", "n_estimators": 8}
    models = [
        model("LGBMClassifier", "stops", **dart, early_stopping_rounds=2),
        model("LGBMClassifier", "plain", **dart),
    ]

    evaluation = api.evaluate(NUMBERS, "y", models=models, cv=CV)

    assert api.scores(evaluation, model="stops") == api.scores(evaluation, model="plain")
    assert [one["model"] for one in findings(evaluation, "parameter_ignored")] == ["stops"]


@pytest.mark.full
def test_neighbours_score_the_same_however_many_slots_are_idle(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(list("abcd"), (6000, 5))).add_prefix("c").assign(y=rng.integers(2, size=6000))
    request = {"models": [model("KNeighborsClassifier")], "cv": {"scheme": "holdout", "repeats": 1}, "reuse": False}

    def scores(workers):
        with in_process(tmp_path, workers=workers) as service:
            return service.api.scores(service.api.evaluate(table, "y", **request))

    assert scores(1) == scores(2)


@pytest.mark.full
def test_without_shortcuts_only_fits_that_took_none_are_reused(tmp_path):
    def reused(*, shortcuts, times):
        with in_process(tmp_path, workers=1, shortcuts=shortcuts) as service:
            return [service.api.evaluate(NUMBERS, "y", **BAYES)["progress"]["fits_reused"] for _ in range(times)]

    assert reused(shortcuts=True, times=1) + reused(shortcuts=False, times=2) == [0, 0, 6]


def test_repeated_read_flags_add_up(embedded, tmp_path, capsys):
    NUMBERS.to_csv(path := tmp_path / "flags.csv", index=False)
    flags = ["--read", "types=a:category", "--read", "types=b:category", "--model", "GaussianNB", "--repeats", "1"]

    assert main(["evaluate", str(path), "--target", "y", "--url", embedded.url, *flags]) == 0
    assert main(["evaluate", str(path), "--target", "y", "--read", "sheet=1", "--read", "sheet=2"]) == 2

    [dataset] = [one for one in ok(embedded.api.get("/v1/datasets"))["data"] if one["name"] == "flags.csv"]
    assert [column["type"] for column in dataset["columns"]] == ["category", "category", "number", "category"]


@pytest.mark.parametrize(
    ("asked", "offered", "not_offered"),
    [
        ({"metrics": ["pr_auc"]}, "Did you mean 'average_precision'?", "roc_auc"),
        ({"metrics": ["f2"]}, "Choose from", "Did you mean"),
        ({"metrics": ["neg_log_loss"]}, "Did you mean 'log_loss'?", "Choose"),
        ({"models": [model("TabNetClassifier")]}, "External", "Did you mean"),
        ({"models": [model("CatBoostClassifer")]}, "", "AdaBoost"),
        ({"models": [model("RandomForest")]}, "Did you mean 'RandomForestClassifier'?", "Regressor"),
    ],
)
def test_a_name_is_offered_only_if_it_means_the_same(api, asked, offered, not_offered):
    remedy = refused(api.submit(NUMBERS, "y", **asked))["remedy"]

    assert offered in remedy and not_offered not in remedy


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.469], ["0.469"]),
        ([0.536, 0.514], ["0.536", "0.514"]),
        ([0.9996, 0.5], ["0.9996", "0.5000"]),
        ([1000.2, 1000.4], ["1,000.2", "1,000.4"]),
        ([25431.7, 310.2], ["25,432", "310"]),
        ([12.5, 0.0123], ["12.500", "0.012"]),
        ([9e5, 0.0123], ["900,000", "1.2e-02"]),
        ([0.23, 3.1, 77553094.0], ["0.23", "3.10", "7.76e+07"]),
        ([0.8, 1e-17, 0], ["0.800", "0.000", "0.000"]),
        ([2.5e-12, 3.25e-11], ["2.50e-12", "3.25e-11"]),
    ],
)
def test_numbers_that_are_read_together_share_one_precision_that_does_not_mislead(values, shown):
    assert list(map(Digits.of(values), values)) == shown


def test_a_p_value_is_not_rounded_across_alpha():
    assert [p_text(0.0496), p_text(0.31), p_text(1e-9)] == ["p = 0.0496", "p = 0.31", "p < 0.001"]


def test_a_noisy_score_keeps_its_digits_and_no_bound_is_wider_than_its_metric(api, embedded):
    request = {
        "models": [model("DummyClassifier", strategy="uniform")],
        "metrics": ["f1"],
        "cv": {"folds": 2, "repeats": 2, "seed": 4},
    }
    evaluation = api.evaluate(NUMBERS[:24], "y", **request)
    found, shown = score(evaluation), foldwise.Client(embedded.url).evaluation(evaluation["id"])

    assert 12.7 * 2**0.5 * found["partition_sd"] > 1 and found["resolution_single_run"] is None
    assert found["reasons"]["resolution_single_run"]["code"] == "too_few_repeats"
    page = api.get(f"/v1/evaluations/{evaluation['id']}/report").text
    assert all(text.count(f"{found['mean']:.3f}") >= 2 for text in (str(shown), shown._repr_html_(), page))
