"""Prediction intervals in the downloads, the command line, the reports and the script."""

import runpy

import numpy as np
import pandas as pd
import pytest

from foldwise.cli.main import main
from tests.core.test_prediction_intervals import CASES, LINEAR, ONCE, TREE, amounts
from tests.support.api import model, refused
from tests.support.scripts import assert_reproduced

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def evaluation(api):
    final_fit = {"model": "linear", "test_dataset_id": api.upload(amounts(40, seed=1))["id"]}
    return api.evaluate(amounts(), "y", models=[TREE, LINEAR], cv=ONCE, analyses={"final_fit": final_fit})


def test_downloads_have_low_and_high_for_the_models_that_give_them(api, evaluation):
    predictions = api.frame(evaluation, "predictions")
    final = api.frame(evaluation, "final/predictions")

    assert predictions[predictions.model == "tree"][["low", "high"]].isna().all(axis=None)
    for rows in (predictions[predictions.model == "linear"], final):
        assert ((rows.low < rows.prediction) & (rows.prediction < rows.high)).all()
    on_test_table = evaluation["result"]["analyses"]["final_fit"]["scores"]["coverage"]
    assert on_test_table["value"] == pytest.approx(amounts(40, seed=1).y.between(final.low, final.high).mean())


@pytest.mark.full
def test_the_file_is_refused_and_the_script_gives_the_final_intervals(api, evaluation, download):
    problem = refused(api.get(f"/v1/evaluations/{evaluation['id']}/final/model"), 409)
    script = runpy.run_path(download(evaluation)[0])

    fitted = script["final_model"]().fit(amounts(), amounts().y)
    ends = script["prediction_interval"](fitted.predict(amounts(40, seed=1)))

    assert "prediction interval" in problem["detail"] and "script" in problem["remedy"]
    np.testing.assert_allclose(np.transpose(ends), api.frame(evaluation, "final/predictions")[["low", "high"]])


@pytest.mark.full
def test_the_reports_say_how_often_the_intervals_held(api, evaluation):
    coverage = evaluation["result"]["models"][1]["scores"]["coverage"]["mean"]

    for format in ("html", "markdown"):
        report = api.get(f"/v1/evaluations/{evaluation['id']}/report", params={"format": format}).text
        assert f"90% prediction intervals of linear covered {coverage:.1%}" in report


@pytest.mark.full
def test_stored_models_are_compared_by_their_intervals_only_if_they_aim_at_one_coverage(api, evaluation):
    eighty = model("Ridge", "ridge") | {"prediction_interval": {"coverage": 0.8}}
    other = api.evaluate(amounts(), "y", models=[eighty], cv=ONCE)

    def compared_with(stored, name):
        sides = {"a": {"evaluation_id": evaluation["id"], "model": "linear"}}
        sides["b"] = {"evaluation_id": stored["id"], "model": name}
        return api.post("/v1/comparisons", json=sides | {"metric": "interval_score"})

    assert refused(compared_with(evaluation, "tree"))["code"] == "metric_not_available"
    assert refused(compared_with(other, "ridge"))["code"] == "metric_not_suited"


@pytest.mark.full
@pytest.mark.parametrize("case", CASES)
def test_the_script_reproduces_the_scores_of_intervals(api, run_here, case):
    table, request = CASES[case]

    evaluation = api.evaluate(table, "y", task="regression", **request)

    query = "intervals=true&inner=true" if case == "tuned" else "intervals=true"
    assert_reproduced(api, evaluation, run_here(evaluation, query).out)


@pytest.mark.full
def test_the_script_gives_the_intervals_of_the_final_forecast(api, download):
    table, request = CASES["lags"]
    evaluation = api.evaluate(table, "y", **request, analyses={"final_fit": {}})
    script = runpy.run_path(download(evaluation, "train=true")[0])

    forecast = script["final_model"]().fit(table).forecast()
    forecast["low"], forecast["high"] = script["prediction_interval"](forecast.prediction, forecast.step, forecast)

    both = forecast.merge(api.frame(evaluation, "final/predictions"), on=["shop", "step"], validate="1:1")
    assert len(both) == 6
    np.testing.assert_allclose(both[["low_x", "high_x"]], both[["low_y", "high_y"]])


@pytest.mark.full
def test_the_command_line_gives_every_model_an_interval(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    amounts().to_csv("table.csv", index=False)
    flags = "--target y --model Ridge --model DummyRegressor --repeats 1 --prediction-interval 0.8 --out-of-fold o.csv"

    assert main(["evaluate", "table.csv", "--url", embedded.url, *flags.split()]) == 0

    assert "The 80% prediction intervals of DummyRegressor covered" in capsys.readouterr().out
    assert pd.read_csv("o.csv").low.notna().all()
    assert main(["evaluate", "table.csv", "--save", "model.skops", *flags.split()]) == 2
    assert "--script" in capsys.readouterr().err
