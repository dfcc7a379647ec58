"""Horizons, purging, the seasonal baseline and forecast metrics."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import TimeSeriesSplit

from foldwise.core.splitting.inner import InnerFolds, inner_plan
from foldwise_client.errors import Invalid
from tests.support.api import model, refused
from tests.support.offline import experiment_of
from tests.support.scripts import assert_reproduced


def weekly(days=120, seed=0):
    rng, day = np.random.default_rng(seed), np.arange(days)
    y = 50 + 10 * (day % 7) + day / 5 + rng.normal(size=days)
    return pd.DataFrame({"day": pd.date_range("2024-01-01", periods=days), "x": day % 7, "y": y})


def test_a_seasonal_forecast_its_metrics_and_its_steps_ahead(api, run_here):
    series, metrics = weekly(), ["mae", "wape", "mase", "mase(season=7)", "pinball(quantile=0.9)"]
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


def test_several_series_must_be_told_apart(api):
    parts = [weekly().assign(shop="a"), weekly(seed=1).assign(shop="b", y=lambda frame: frame.y * 9)]
    table, request = pd.concat(parts), {"time": "day", "cv": {"horizon": 7}, "metrics": ["mae"]}
    assert "`series`" in refused(api.submit(table, "y", models=[model("SeasonalNaive")], **request))["remedy"]
    assert "wape" in refused(api.submit(table, "y", **request | {"metrics": ["mase"]}))["remedy"]

    together = api.evaluate(table, "y", models=[model("SeasonalNaive", season_length=7, series="shop")], **request)

    expected = sum((one.y - one.y.shift(7)).abs().to_numpy()[-35:].reshape(5, 7).mean(axis=1) for one in parts) / 2
    assert api.scores(together) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(60))
def test_no_purged_or_forward_plan_trains_on_a_row_that_overlaps_or_follows_its_test_rows(seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 300, 200) / 2
    end, gap = start + rng.exponential(rng.choice([0.1, 4]), 200), int(rng.integers(0, 4))
    table = pd.DataFrame({"t": start, "end": end, "x": rng.random(200), "y": rng.random(200), "g": start // 2})
    purged = seed % 2
    cv = (
        {"scheme": "purged_kfold"}
        if purged
        else {"horizon": [None, 5][seed % 4 // 2], "window": [None, 60][seed % 3 // 2]}
    )
    cv |= {"folds": int(rng.integers(2, 6)), "gap": gap, "end": "end"}
    _, experiment = experiment_of(table, time="t", group="g" if seed % 5 == 0 else None, cv=cv)

    times = np.unique(start)
    for train, test in map(experiment.plan.split, range(cv["folds"])):
        before = end < start[test].min()
        after = np.searchsorted(times, start) >= np.searchsorted(times, end[test].max(), side="right") + gap
        assert (before | after if purged else before)[train].all()
        if purged and seed % 5:
            assert list(train) == list(np.flatnonzero(before | after))
        try:
            inner = inner_plan(experiment.targets.take(train), experiment.request.cv, InnerFolds(2))
        except Invalid:
            continue
        assert all(end[train[fit]].max() < start[train[held]].min() for fit, held in map(inner.split, range(2)))


MOMENTS = pd.Series(pd.date_range("2019-11-01", periods=24, freq="MS"))
HOURS = pd.Series(pd.date_range("2024-03-01", periods=24, freq="5h"))


@pytest.mark.parametrize(
    "columns",
    [
        {"month": MOMENTS.dt.strftime("%Y-%m")},
        {"month": MOMENTS.dt.strftime("%b %Y")},
        {"quarter": [f"Q{at % 4 + 1} {2001 + at // 4}" for at in range(24)]},
        {"date": HOURS.dt.strftime("%Y-%m-%d"), "clock": [f"{one.hour}:00" for one in HOURS]},
        {"date": HOURS.dt.strftime("%Y-%m-%d"), "clock": HOURS.dt.strftime("%I:%M %p")},
    ],
    ids=["year-month", "month name", "quarter", "clock", "am and pm"],
)
def test_periods_and_times_of_day_give_the_order(api, columns):
    table = pd.DataFrame(columns | {"x": np.arange(24) % 5, "y": np.arange(24) + 0.5}).sample(frac=1, random_state=1)
    evaluation = api.evaluate(table, "y", time=list(columns), models=[model("Ridge")], cv={"horizon": 1, "folds": 20})

    assert [table.index[test].item() for _, test in api.splits(evaluation)] == list(range(4, 24))


def test_rows_marked_train_are_never_tested_and_no_others_train(api):
    table = weekly().assign(part=["Train"] * 80 + ["validation"] * 20 + ["test"] * 20)
    cv = {"scheme": "predefined", "column": "part"}

    evaluation = api.evaluate(table, "y", time="day", models=[model("Ridge")], cv=cv)

    assert [(list(train), test[0]) for train, test in api.splits(evaluation)] == [
        (list(range(80)), at) for at in (100, 80)
    ]
    assert [fold["name"] for fold in api.folds(evaluation)] == ["test", "validation"]


def test_a_fold_of_one_group_is_named_after_it(both):
    table = weekly().assign(site=["Oslo", "=Lima", "Pune"] * 40)
    request = {"group": "site", "models": [model("Ridge")]}

    evaluation = both.evaluate(table, "y", cv={"scheme": "leave_one_out"}, **request)

    assert [fold["name"] for fold in both.folds(evaluation)] == [
        table.site[test[0]] for _, test in both.splits(evaluation)
    ]
    assert (
        sum(one["name"] is None for one in both.preview(table, "y", cv={"folds": 2, "repeats": 1}, **request)["folds"])
        == 1
    )


@pytest.mark.parametrize(
    "spelling", ["pinball(quantile=2)", "pinball(q=0.5)", "mae(x=1)", "mase(season=0.5)", "pinball("]
)
def test_a_metric_with_a_wrong_argument_is_refused_with_its_form(api, spelling):
    problem = refused(api.submit(weekly(), "y", time="day", metrics=[spelling]))
    assert problem["remedy"].startswith(f"Write {spelling.partition('(')[0]}")
