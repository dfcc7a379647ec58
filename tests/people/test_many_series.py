"""A forecast of several series, from the request to its report, its script and the command line."""

import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from benchmarks.measuring import real_table
from foldwise.cli.main import main
from tests.support import offline
from tests.support.api import model, refused
from tests.support.scripts import assert_reproduced
from tests.support.series import lag_model, plain_forecasts, shops

SHOPS = {"time": "day", "series": "shop", "cv": {"horizon": 4, "folds": 2}}
SEASONAL = model("SeasonalNaive", season_length=7)
STANDARD = {"target": "standard"}
PIPELINE = {"class": "Pipeline", "params": {"steps": [["ridge", {"class": "Ridge"}]]}}


def untidy_shops():
    """Shuffled, with closed days, blank targets, weights and a feature that is constant within a shop."""
    table = shops().assign(size=lambda rows: rows.shop.str[1:].astype(int), w=np.arange(180) % 3 + 1)
    table = table[table.day.dt.day_of_week != 6].sample(frac=1, random_state=0, ignore_index=True)
    table.loc[[5, 70, 99], "y"] = np.nan
    return table


def as_months(table):
    months = pd.period_range("2015-01", periods=60, freq="M").strftime("%b %Y")
    return table.assign(day=months[(table.day - table.day.min()).dt.days])


def test_the_script_reproduces_forecasts_from_lags(api, run_here):
    tune = {"grid": {"alpha": [0.1, 300]}, "folds": 2, "metric": "rmsse"}
    tuned = lag_model("Ridge", means=[3], tune=tune, preprocessing=STANDARD)
    logged = lag_model(preprocessing={"target": "log1p", "dates": "parts"}, features=["shop", "day"])
    request = SHOPS | {"frequency": "D", "weight": "w", "metrics": ["mase(season=7)", "rmsse"]}
    request["cv"] = {"horizon": 4, "folds": 2, "gap": 1, "step": 2}

    evaluation = api.evaluate(
        untidy_shops(), "y", models=[tuned, logged, lag_model(None, pipeline=PIPELINE)], **request
    )

    assert_reproduced(api, evaluation, run_here(evaluation).out)


@pytest.mark.parametrize(
    ("table", "request_fields"),
    [
        (untidy_shops(), {"frequency": "D", "weight": "w", "models": [lag_model("Ridge", preprocessing=STANDARD)]}),
        (as_months(shops()), {"models": [lag_model(preprocessing={"target": "log1p"})]}),
        (untidy_shops(), {"exclude": ["w"], "models": [SEASONAL]}),
        (shops(noise=5), {"models": [SEASONAL, lag_model(None, pipeline=PIPELINE), {"ensemble": {}}]}),
    ],
    ids=["untidy", "months", "seasonal", "ensemble"],
)
@pytest.mark.full
def test_the_scripts_final_model_makes_the_final_forecasts(api, download, table, request_fields):
    final_fit = {"model": "ensemble"} if len(request_fields["models"]) > 1 else {}
    evaluation = api.evaluate(table, "y", **SHOPS, **request_fields, analyses={"final_fit": final_fit})

    served = api.frame(evaluation, "final/predictions")
    forecaster = runpy.run_path(download(evaluation)[0])["final_model"]().fit(table)
    at_home = forecaster.forecast()

    assert list(served) == list(at_home) == ["shop", "day", "step", "prediction"]
    assert list(at_home.shop) == list(served.shop) == [f"s{shop}" for shop in range(3) for _ in range(4)]
    np.testing.assert_allclose(at_home.prediction, served.prediction, rtol=1e-8)
    assert refused(api.get(f"/v1/evaluations/{evaluation['id']}/pipeline"), 409)["code"] == "not_exportable"
    if served.day.notna().all():
        assert list(at_home.day) == list(pd.to_datetime(served.day, format="mixed"))
        future = served[["shop", "day"]].assign(size=served.shop.str[1:].astype(int))
        np.testing.assert_allclose(forecaster.forecast(future[::-1]).prediction, served.prediction[::-1], rtol=1e-8)


@pytest.mark.full
def test_the_command_line_forecasts_and_its_report_has_dates(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOLDWISE_URL", embedded.url)
    table = shops(count=2)
    table.replace({"shop": {"s1": "<b>s1"}}).to_csv("table.csv", index=False)
    flags = "--target y --time day --series shop --frequency D --horizon 7 --folds 2 --step 3 --lags 1,7 --lag-means 3"
    outputs = "--model LinearRegression --predictions next.csv --report report.html --markdown"

    assert main(["evaluate", "table.csv", *flags.split(), *outputs.split()]) == 0

    histories = {shop: list(rows.y) for shop, rows in table.groupby("shop")}
    expected = plain_forecasts(histories, LinearRegression(), [1, 7], [3], horizon=7)
    np.testing.assert_allclose(pd.read_csv("next.csv").prediction, expected["s1"] + expected["s0"])
    markdown = capsys.readouterr().out
    assert "| step 7 |" in markdown
    assert "2 series, 120 rows" in markdown
    assert "Tested from 2024-02-20 to 2024-02-29." in markdown
    report = (tmp_path / "report.html").read_text()
    assert "Total of all 2 series" in report
    assert ">2024-02-29</text>" in report
    assert "&lt;b&gt;s1" in report
    assert "<b>s1" not in report


@pytest.mark.full
@pytest.mark.parametrize(
    ("estimator", "params", "means"),
    # The loop adds up a mean in another order, and that last bit can move a row into another of boosting's bins.
    [(LinearRegression, {}, [4]), (HistGradientBoostingRegressor, {"early_stopping": False, "max_iter": 30}, [])],
)
def test_forecasts_of_the_tourism_series_equal_a_plain_loops(estimator, params, means):
    path = real_table("tourism.csv")
    series = ["Region", "State", "Purpose"]
    models = [lag_model(estimator.__name__, steps=[1, 4], means=means, params=params)]
    request = {"time": "Quarter", "series": series, "features": [], "cv": {"horizon": 8, "folds": 2}}

    evaluation = offline.evaluate(path, "Trips", models=models, **request)

    table = pd.read_csv(path)
    forecasts = offline.frame(evaluation, "predictions").set_index("row").prediction
    assert len(forecasts) == 304 * 16
    for origin in (64, 72):
        by_series = dict(list(table.groupby(series, sort=False).Trips))
        histories = {name: list(trips)[:origin] for name, trips in by_series.items()}
        expected = plain_forecasts(histories, estimator(**params), [1, 4], means, horizon=8)
        for name, trips in by_series.items():
            np.testing.assert_allclose(forecasts[trips.index[origin : origin + 8]], expected[name], rtol=1e-9)
