"""The final fit, its test table, and the model to take away."""

import pickle
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import foldwise
from foldwise.cli.main import main
from tests.support.api import findings, model, refused
from tests.support.pipelines import CLASSIFIERS, columns, shop_table

QUICK = {"folds": 3, "repeats": 1}
LINEAR = model("LogisticRegression", "linear")
pytestmark = pytest.mark.filterwarnings("ignore")


def tables(classes=2):
    table = shop_table(classes, rows=300)
    table["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300) * 37 % 300 * 11, "h")
    table["rooms"] = pd.Categorical(np.arange(300) % 13)
    test = table[200:].reset_index(drop=True)
    test.loc[3, "colour"] = "purple"
    test["rooms"] = test.rooms.astype(float).mask(test.index == 5)
    return table[:200], test


def with_test(api, train, test, *, final=None, **request):
    analyses = {"final_fit": {"test_dataset_id": api.upload(test)["id"], "model": final}}
    return api.evaluate(train, "y", analyses=analyses, **{"models": [LINEAR], "cv": QUICK} | request)


def final_of(evaluation):
    return evaluation["result"]["analyses"]["final_fit"]


SHIPPED = {
    "default": LINEAR
    | {"tune": {"grid": {"C": [0.01, 1]}}, "threshold": {"metric": "f1"}, "preprocessing": {"dates": "parts"}},
    "forest": model("RandomForestClassifier", n_estimators=5, class_weight={"yes": 3}) | {"exclude": ["note"]},
    "lightgbm": {
        "estimator": LGBMClassifier(
            n_estimators=40, early_stopping_rounds=3, min_child_samples=5, min_data_per_group=5
        ),
        "exclude": ["note"],
    },
    "xgboost": model("XGBClassifier", n_estimators=5, max_cat_to_onehot=1) | {"exclude": ["note"], "threshold": 0.3},
    "histogram": model("HistGradientBoostingClassifier", max_iter=5)
    | {"preprocessing": {"encode": "native"}, "exclude": ["note"]},
    "search": GridSearchCV(make_pipeline(columns(), LogisticRegression()), {"logisticregression__C": [0.001, 1]}, cv=3),
    "smote": CLASSIFIERS["smote"],
    "stack": CLASSIFIERS["stack"],
    "standard target": model("SVR") | {"preprocessing": {"target": "standard"}},
    "arcsinh target": model("Ridge") | {"preprocessing": {"target": "arcsinh"}},
    "log target": model("Ridge") | {"preprocessing": {"target": "log1p", "encode": "target"}},
}


def shipped(client, name):
    train, test = tables(0 if name.endswith(" target") else 2)
    chosen = (
        SHIPPED[name] if name != "smote" else clone(SHIPPED[name]).set_params(smote__sampling_strategy={"yes": 130})
    )
    analyses = {"final_fit": {"test_dataset_id": client.upload(test).id}}
    return train, test, client.evaluate(train, "y", models={name: chosen}, text="note", cv=QUICK, analyses=analyses)


@pytest.mark.parametrize("name", [pytest.param(one, marks=[pytest.mark.full] * (one != "lightgbm")) for one in SHIPPED])
def test_the_model_taken_away_predicts_the_test_table_as_the_service_did(client, tmp_path, name):
    train, test, evaluation = shipped(client, name)
    (tmp_path / "script.py").write_text(client.script(evaluation))
    served, reordered = client.final_predictions(evaluation), test.assign(more=1).iloc[:, ::-1]

    for unfitted in (client.pipeline(evaluation), runpy.run_path(tmp_path / "script.py")["final_model"]()):
        fitted = unfitted.fit(train.drop(columns="y"), train.y)
        assert b"foldwise" not in pickle.dumps(fitted)
        if name.endswith(" target"):
            np.testing.assert_allclose(fitted.predict(reordered), served.prediction, atol=1e-6)
        else:
            np.testing.assert_allclose(fitted.predict_proba(reordered)[:, 1], served.probability_yes, atol=1e-6)
            assert list(fitted.predict(reordered)) == list(served.prediction)


@pytest.mark.full
def test_the_model_is_fitted_where_foldwise_cannot_be_imported(client, tmp_path):
    cases = [
        (client.pipeline(found), *frames, client.final_predictions(found))
        for *frames, found in (shipped(client, name) for name in ("default", "search", "lightgbm"))
    ]
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    code = """
import pickle, sys
sys.modules.update(foldwise=None, foldwise_client=None)
for model, train, test, served in pickle.load(open("cases", "rb")):
    print(abs(model.fit(train, train.y).predict_proba(test)[:, 1] - served.probability_yes).max() < 1e-6)
"""
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout.split()
        == ["True"] * 3
    )


def test_the_winner_is_scored_on_the_test_table_and_its_uses_are_counted(api):
    train, test = (one[["a", "b", "count", "y"]].assign(count=one["count"] + 1) for one in tables())
    first, second = (
        with_test(api, train, test, models=[model("DummyClassifier"), LINEAR], final=name)
        for name in (None, "DummyClassifier")
    )

    found, served = final_of(first), api.frame(first, "final/predictions")
    auc = found["scores"]["roc_auc"]
    assert (found["model"], found["times_tested"], found["rows_in_training"]) == ("linear", 1, 0)
    assert auc["value"] == pytest.approx(roc_auc_score(test.y, served.probability_yes))
    # Hanley and McNeil's standard error for 50 rows of each class at an AUC near 0.8 is 0.045.
    assert auc["interval"][1] - auc["interval"][0] == pytest.approx(2 * 1.96 * 0.045, rel=0.25)
    assert not [one for one in first["result"]["findings"] if one["code"].startswith("test_")]
    assert (final_of(second)["model"], final_of(second)["times_tested"]) == ("DummyClassifier", 2)
    assert (
        findings(second, "test_table_reused") and first["progress"]["fits_done"] == first["progress"]["fits_total"] == 7
    )
    assert "The final fit" in api.get(f"/v1/evaluations/{first['id']}/report").text


def test_drift_and_rows_that_were_trained_on_are_said(api):
    train, test = (one[["a", "b", "colour", "y"]] for one in tables())

    drifted = with_test(api, train, test.assign(a=-test.a, colour=test.colour.str[0]))
    copied = with_test(api, train, pd.concat([test, train[:30]]).drop(columns="y"))

    assert findings(drifted, "test_score_unexpected") and findings(drifted, "test_columns_differ")[0]["evidence"][
        "columns"
    ] == ["colour"]
    assert findings(copied, "test_rows_in_training")[0]["evidence"]["rows"] == 30
    assert (
        final_of(copied)["reasons"]["scores"]["code"] == "no_target"
        and len(api.frame(copied, "final/predictions")) == 130
    )


@pytest.mark.parametrize("own", [False, True], ids=["default preprocessing", "pipeline"])
@pytest.mark.full
def test_a_test_table_that_was_saved_another_way_gets_the_same_predictions(client, api, own):
    train, test = tables()
    models, expected = [make_pipeline(columns(), LogisticRegression()) if own else "LogisticRegression"], None
    saved = test.assign(
        extra=1, count=test["count"].astype(float), colour=test.colour.str.upper(), member=test.member * 1
    ).iloc[:, ::-1]
    for table in (test, saved, saved.to_csv(index=False).encode()):
        dataset = client.upload(table) if isinstance(table, pd.DataFrame) else api.upload(table)["id"]
        evaluation = client.evaluate(
            train,
            "y",
            models=models,
            exclude=["note"],
            cv=QUICK,
            analyses={"final_fit": {"test_dataset_id": getattr(dataset, "id", dataset)}},
        )
        client.delete_dataset(dataset)
        found = client.final_predictions(evaluation)
        pd.testing.assert_frame_equal(found, expected := found if expected is None else expected)


@pytest.mark.parametrize(
    ("change", "code", "column"),
    [
        (lambda test: test.rename(columns={"colour": "Colour"}), "missing_column", "colour"),
        (lambda test: test.assign(b=["n/k", *test.b[1:]]), "wrong_column_type", "b"),
        (lambda test: test.assign(colour=np.arange(100) % 3), "wrong_column_type", "colour"),
        (lambda test: test.assign(when=np.arange(100)), "wrong_column_type", "when"),
        (lambda test: test.assign(a=np.inf), "infinite_value", "a"),
        (lambda test: test.assign(y=["maybe", *test.y[1:]]), "unknown_label", "y"),
    ],
)
def test_a_test_table_that_does_not_fit_is_refused_by_its_column(api, change, code, column):
    train, test = tables()
    problem = refused(
        api.submit(train, "y", analyses={"final_fit": {"test_dataset_id": api.upload(change(test))["id"]}})
    )
    assert problem["code"] == code and repr(column) in problem["detail"]


def test_without_a_final_fit_only_a_model_with_nothing_to_choose_is_given(client):
    models = {"plain": "GaussianNB", "tuned": SHIPPED["search"]}
    train, _ = tables()
    evaluation = client.evaluate(train, "y", models=models, exclude=["note"], cv=QUICK)

    assert client.pipeline(evaluation, "plain").fit(train, train.y).score(train, train.y) > 0.6
    with pytest.raises(foldwise.FoldwiseError) as refusal:
        client.pipeline(evaluation, "tuned")
    assert "final_fit" in refusal.value.remedy


def test_a_final_fit_runs_on_celery_workers_and_without_a_test_table(both):
    train, _ = tables()
    tuned = LINEAR | {"tune": {"grid": {"C": [1e-6, 1]}}, "threshold": {"metric": "f1"}, "features": ["a", "b"]}
    evaluation = both.evaluate(train, "y", models=[tuned], metrics=["log_loss"], cv=QUICK, analyses={"final_fit": {}})

    assert final_of(evaluation)["params"] == {"C": 1} and 0 < final_of(evaluation)["threshold"] < 1
    assert all(0 < fold["threshold"] < 1 for fold in both.folds(evaluation))
    assert refused(both.get(f"/v1/evaluations/{evaluation['id']}/final/predictions"), 409)["code"] == "no_final_fit"


def test_the_command_line_goes_from_two_files_to_predictions(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("train.csv", "test.csv"), tables(), strict=True):
        table[["a", "b", "y"]].to_csv(name, index=False)
    flags = "--cost false_negative=5 --cost false_positive=1 --threshold cost --importance --test-table test.csv"
    flags += f" --predictions out.csv --script script.py --model GaussianNB --repeats 2 --url {embedded.url}"

    assert main(["evaluate", "train.csv", "--target", "y", *flags.split()]) == 0

    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Thresholds", "GaussianNB: a ", "cost on the test table"))
    assert (pd.read_csv("out.csv").prediction == "yes").mean() > 0.6 and "def final_model" in (
        tmp_path / "script.py"
    ).read_text()


def test_a_final_fit_of_the_runner_up_is_said(api):
    series = pd.DataFrame({"x": np.arange(90) % 2, "y": np.arange(90) % 7 * 10.5})
    models = [model("SeasonalNaive", season_length=7), model("Ridge")]

    evaluation = api.evaluate(
        series, "y", models=models, cv={"horizon": 7}, analyses={"final_fit": {}}, task="regression"
    )

    assert final_of(evaluation)["model"] == findings(evaluation, "winner_not_fitted")[0]["model"] == "Ridge"
