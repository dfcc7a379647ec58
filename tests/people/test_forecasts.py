"""A forecast with its report and script, and folds that have names."""

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import TimeSeriesSplit

from tests.support.api import model
from tests.support.scripts import assert_reproduced
from tests.support.tables import weekly_table


def test_a_seasonal_forecast_its_metrics_and_its_steps_ahead(api, run_here):
    series, metrics = weekly_table(), ["mae", "wape", "mase", "mase(season=7)", "pinball(quantile=0.9)"]
    table = series.sample(frac=1, random_state=0).reset_index(drop=True)
    tuned = model("Ridge") | {"tune": {"grid": {"alpha": [1, 99]}, "folds": 2, "metric": "mase"}}
    models = [model("SeasonalNaive", season_length=7), tuned]

    evaluation = api.evaluate(table, "y", time="day", models=models, metrics=metrics, cv={"horizon": 10, "folds": 3})

    y, expected, errors = series.y.to_numpy(), [], []
    for (train, test), (_, rows) in zip(TimeSeriesSplit(3, test_size=10).split(y), api.splits(evaluation), strict=True):
        assert sorted(table.day[rows]) == list(series.day[test])
        forecast = np.resize(y[train][-7:], 10)
        errors.append(error := np.abs(y[test] - forecast))
        scales = [np.abs(y[train][lag:] - y[train][:-lag]).mean() for lag in (1, 7)]
        pinball = mean_pinball_loss(y[test], forecast, alpha=0.9)
        expected.append([error.mean(), error.sum() / y[test].sum(), *(error.mean() / np.array(scales)), pinball])
    np.testing.assert_allclose(np.transpose([api.scores(evaluation, one) for one in metrics]), expected, rtol=1e-9)
    steps = evaluation["result"]["analyses"]["steps_ahead"]["steps"]
    assert [step["step"] for step in steps] == list(range(1, 11))
    assert [step["scores"]["SeasonalNaive"] for step in steps] == pytest.approx(np.mean(errors, axis=0))
    assert "By steps ahead" in api.get(f"/v1/evaluations/{evaluation['id']}/report").text
    assert_reproduced(api, evaluation, run_here(evaluation).out, without=["SeasonalNaive"])


def test_rows_marked_train_are_never_tested_and_no_others_train(api):
    table = weekly_table().assign(part=["Train"] * 80 + ["validation"] * 20 + ["test"] * 20)
    cv = {"scheme": "predefined", "column": "part"}

    evaluation = api.evaluate(table, "y", time="day", models=[model("Ridge")], cv=cv)

    assert [(list(train), test[0]) for train, test in api.splits(evaluation)] == [
        (list(range(80)), at) for at in (100, 80)
    ]
    assert [fold["name"] for fold in api.folds(evaluation)] == ["test", "validation"]


def test_a_fold_of_one_group_is_named_after_it(both):
    table = weekly_table().assign(site=["Oslo", "=Lima", "Pune"] * 40)
    request = {"group": "site", "models": [model("Ridge")]}

    evaluation = both.evaluate(table, "y", cv={"scheme": "leave_one_out"}, **request)

    assert [fold["name"] for fold in both.folds(evaluation)] == [
        table.site[test[0]] for _, test in both.splits(evaluation)
    ]
    assert (
        sum(one["name"] is None for one in both.preview(table, "y", cv={"folds": 2, "repeats": 1}, **request)["folds"])
        == 1
    )
