"""Horizons, purging, the seasonal baseline and forecast metrics."""

import numpy as np
import pandas as pd
import pytest

from foldwise.core.splitting.inner import InnerFolds, inner_plan
from foldwise_client.errors import Invalid
from tests.support import offline
from tests.support.api import model
from tests.support.offline import experiment_of
from tests.support.tables import weekly_table


def test_several_series_must_be_told_apart():
    parts = [weekly_table().assign(shop="a"), weekly_table(seed=1).assign(shop="b", y=lambda frame: frame.y * 9)]
    table, request = pd.concat(parts), {"time": "day", "cv": {"horizon": 7}, "metrics": ["mae"]}
    assert "`series`" in offline.refusal(table, "y", models=[model("SeasonalNaive")], **request).remedy
    assert "wape" in offline.refusal(table, "y", **request | {"metrics": ["mase"]}).remedy

    together = offline.evaluate(table, "y", models=[model("SeasonalNaive", season_length=7, series="shop")], **request)

    expected = sum((one.y - one.y.shift(7)).abs().to_numpy()[-35:].reshape(5, 7).mean(axis=1) for one in parts) / 2
    assert offline.scores(together) == pytest.approx(expected)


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
def test_periods_and_times_of_day_give_the_order(columns):
    table = pd.DataFrame(columns | {"x": np.arange(24) % 5, "y": np.arange(24) + 0.5}).sample(frac=1, random_state=1)
    evaluation = offline.evaluate(
        table, "y", time=list(columns), models=[model("Ridge")], cv={"horizon": 1, "folds": 20}
    )

    assert [table.index[test].item() for _, test in offline.splits(evaluation)] == list(range(4, 24))


@pytest.mark.parametrize(
    "spelling", ["pinball(quantile=2)", "pinball(q=0.5)", "mae(x=1)", "mase(season=0.5)", "pinball("]
)
def test_a_metric_with_a_wrong_argument_is_refused_with_its_form(spelling):
    problem = offline.refusal(weekly_table(), "y", time="day", metrics=[spelling])
    assert problem.remedy.startswith(f"Write {spelling.partition('(')[0]}")
