"""Many series: lags, the calendar, overlapping folds, scaled errors and the final forecast."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from foldwise.core.experiment.future import Future
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.paired_tests import corrected_estimate
from foldwise.core.models.lags import LagTable
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.errors import Invalid
from tests.support import offline
from tests.support.api import model
from tests.support.series import lag_model, plain_forecasts, shops

SHOPS = {"time": "day", "series": "shop", "cv": {"horizon": 7, "folds": 2}}
SEASONAL = model("SeasonalNaive", season_length=7)
INTERVAL = {"prediction_interval": {"coverage": 0.9}}
SCALED_RIDGE = {
    "class": "Pipeline",
    "params": {"steps": [["scale", {"class": "StandardScaler"}], ["ridge", {"class": "Ridge"}]]},
}


def forecasts_of(table, models, **request):
    experiment, fits = offline.fit_all(table, models=models, **SHOPS | request)
    return experiment, [fits[position].outputs.prediction for position in range(len(models))]


def histories(table):
    return {name: list(rows.sort_values("day").y) for name, rows in table.groupby("shop")}


def codes(findings):
    return {finding.code: finding for finding in findings}


@pytest.mark.parametrize(
    ("fields", "referee", "gap"),
    [
        ({"estimator": "Ridge"}, make_pipeline(StandardScaler(), Ridge()), 0),
        ({"estimator": "Ridge"}, make_pipeline(StandardScaler(), Ridge()), 3),
        ({"estimator": None, "pipeline": SCALED_RIDGE}, make_pipeline(StandardScaler(), Ridge()), 0),
        (
            {"estimator": "Ridge", "preprocessing": {"steps": [{"transformer": "PolynomialFeatures"}]}},
            make_pipeline(StandardScaler(), PolynomialFeatures(), Ridge()),
            0,
        ),
        # Ridge gives the same forecasts in any units of the target.
        ({"estimator": "Ridge", "preprocessing": {"target": "standard"}}, make_pipeline(StandardScaler(), Ridge()), 0),
    ],
    ids=["default", "across a gap", "pipeline", "further step", "standardised target"],
)
def test_forecasts_equal_a_plain_loops(fields, referee, gap):
    table = shops().sample(frac=1, random_state=0, ignore_index=True)
    cv = {"horizon": 7, "folds": 1, "gap": gap}
    experiment, [forecasts] = forecasts_of(table, [lag_model(means=[3], **fields)], cv=cv)

    train, test = experiment.plan.split(0)
    expected = plain_forecasts(histories(table.loc[train]), referee, [1, 7], [3], horizon=7 + gap)
    in_order = table.loc[test].assign(forecast=forecasts).sort_values(["shop", "day"]).forecast
    np.testing.assert_allclose(in_order, np.concatenate([values[gap:] for values in expected.values()]), rtol=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_changing_the_targets_from_a_test_block_on_changes_none_of_its_forecasts(seed):
    rng = np.random.default_rng(seed)
    table = shops(seed=seed).assign(price=rng.random(180)).sample(frac=0.9, random_state=seed, ignore_index=True)
    table.loc[rng.choice(len(table), 8), "y"] = np.nan
    cv = {"horizon": int(rng.integers(2, 6)), "folds": 2, "gap": int(rng.integers(0, 3)), "step": seed % 5 + 1}
    request = {"cv": cv | {"window": [None, 40][seed % 2]}, "frequency": [None, "D", "D"][seed % 3]}
    tuned = {"tune": {"grid": {"alpha": [0.1, 100]}, "folds": 2, "metric": "mase"}}
    lags = {"steps": [1, int(rng.integers(2, 9))], "means": [int(rng.integers(2, 9))]}
    models = [SEASONAL, lag_model("Ridge", **lags, **tuned), lag_model("DecisionTreeRegressor", **lags)]
    experiment, before = forecasts_of(table, models, **request)

    fold = seed % 2
    train, _ = experiment.plan.split(fold)
    is_later = table.day > table.day[experiment.targets.rows[train]].max()
    changed = table.assign(y=table.y.mask(is_later, table.y * rng.normal(5, 20, len(table))))
    _, after = forecasts_of(changed, models, **request)

    _, split = experiment.plan.tested()
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(old[split == fold], new[split == fold])
    if fold == 0:
        assert not np.array_equal(before[1][split == 1], after[1][split == 1])


@pytest.mark.parametrize("seed", range(10))
def test_lags_and_means_follow_their_stated_rules_round_any_holes(seed):
    rng = np.random.default_rng(seed)
    series, period = np.divmod(rng.choice(90, rng.integers(20, 80), replace=False), 30)
    y = rng.normal(size=len(series))
    value_at = dict(zip(zip(series, period, strict=True), y, strict=True))

    def expected(own, now):
        def known(periods):
            return [value_at[own, earlier] for earlier in periods if (own, earlier) in value_at]

        latest = [*known(range(now - 1, -1, -1)), y.mean()][0]
        lags = [[*known(range(now - step, -1, -step)), latest][0] for step in (1, 4)]
        return [*lags, np.mean(known(range(now - 3, now)) or latest)]

    made = LagTable([1, 4], [3], series, period, y).features(np.arange(len(y)))
    np.testing.assert_allclose(made, [expected(*place) for place in zip(series, period, strict=True)])


@pytest.mark.parametrize("roles", [{"time": "day"}, {"time": None, "exclude": ["day", "shop"]}])
def test_blank_targets_do_not_shift_a_seasonal_forecast(roles):
    table = shops(count=1, noise=0)
    table.loc[[43, 50], "y"] = np.nan
    experiment, [forecasts] = forecasts_of(table, [SEASONAL], series=None, **roles)

    rows, _ = experiment.plan.tested()
    np.testing.assert_array_equal(forecasts, experiment.targets.y[rows])


def test_closed_days_shift_nothing_with_a_frequency_and_get_a_finding_without():
    table = shops(noise=0)
    table = table[(table.day.dt.day_of_week != 6) & (table.day != "2024-02-14")]
    models = [SEASONAL, lag_model()]

    experiment, all_forecasts = forecasts_of(table, models, frequency="D")
    rows, _ = experiment.plan.tested()
    for forecasts in all_forecasts:
        np.testing.assert_allclose(forecasts, experiment.targets.y[rows])

    finding = codes(offline.early_findings(table, models=models, **SHOPS))["uneven_timestamps"]
    assert finding.evidence["absent"] == 9
    assert "'D'" in finding.remedy.replace('"', "'")
    assert not codes(offline.early_findings(table, models=models, frequency="D", **SHOPS))
    assert not codes(offline.early_findings(shops(), models=models, **SHOPS))


def test_a_season_longer_than_the_history_gets_a_warning():
    findings = offline.early_findings(shops(), models=[model("SeasonalNaive", season_length=365)], **SHOPS)
    assert codes(findings)["season_too_long"].evidence["rows"] == 3 * 14


def test_a_series_shorter_than_its_lags_is_named_and_its_latest_value_stands_in():
    table = shops(noise=0)
    table = table[(table.shop != "s2") | (table.day >= "2024-02-20")].reset_index(drop=True)
    request = {"cv": {"horizon": 7, "folds": 1}}
    experiment, [forecasts] = forecasts_of(table, [lag_model(steps=[7])], **request)

    _, test = experiment.plan.split(0)
    first_of_new_shop = np.flatnonzero(table.shop[test] == "s2")[0]
    assert forecasts[first_of_new_shop] == pytest.approx(table.y[test[first_of_new_shop] - 1])
    finding = codes(offline.early_findings(table, models=[lag_model(steps=[7])], **SHOPS | request))["short_series"]
    assert "s2" in finding.message


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"series": None, "exclude": ["shop"]}, "several_series", "Rows 0 and 60 both have"),
        ({"models": [lag_model(steps=[50])]}, "history_too_short", "46 periods"),
        ({"models": [lag_model("Ridge", [14], tune={"grid": {"alpha": [1]}})]}, "history_too_short", "inner fold"),
        ({"models": [lag_model(steps=[40]) | INTERVAL]}, "history_too_short", "prediction interval"),
        ({"models": [lag_model(steps=[7]) | INTERVAL], "cv": {"folds": 2}}, "history_too_short", "prediction interval"),
        ({"models": [SEASONAL, lag_model(steps=[40]), {"ensemble": {}} | INTERVAL]}, "history_too_short", "ensemble"),
        ({"models": [lag_model(steps=[])]}, "missing_field", "no lag"),
        ({"models": [lag_model("SeasonalNaive")]}, "not_applicable", "repeats past values"),
        ({"cv": {"scheme": "purged_kfold"}}, "scheme_leaks", "purged_kfold"),
        ({"cv": {"step": 2}}, "missing_field", "cv.step"),
        ({"time": None}, "missing_field", "`series` needs"),
        ({"frequency": "daily"}, "invalid_frequency", "not a pandas frequency"),
        ({"frequency": "-1D"}, "invalid_frequency", "not a pandas frequency"),
        ({"frequency": "W"}, "invalid_frequency", "fall in one period"),
        ({"frequency": "h"}, "invalid_frequency", "No two timestamps"),
        ({"frequency": "ms"}, "invalid_frequency", "spans over"),
        ({"analyses": {"learning_curve": {}}}, "not_applicable", "holes"),
    ],
)
def test_what_cannot_be_forecast_is_refused_with_its_cause(change, code, words):
    with pytest.raises(Invalid, match=words) as refusal:
        offline.experiment_of(shops(), **SHOPS | {"models": [lag_model()]} | change)
    assert refusal.value.code == code


@pytest.mark.parametrize("step", [2, 5, 8])
def test_origins_are_a_step_apart_and_each_fold_tests_a_whole_horizon(step):
    cv = {"horizon": 5, "step": step, "folds": 3}
    evaluation = offline.evaluate(shops(count=1), time="day", cv=cv, models=[SEASONAL], metrics=["mae"])

    origins = [55 - 2 * step, 55 - step, 55]
    expected = [(list(range(origin)), list(range(origin, origin + 5))) for origin in origins]
    assert [(list(train), list(test)) for train, test in offline.splits(evaluation)] == expected
    errors = shops(count=1).y.diff(7).abs()
    assert offline.scores(evaluation) == pytest.approx([errors[test].mean() for _, test in expected])
    by_step = [one["scores"]["SeasonalNaive"] for one in evaluation["result"]["analyses"]["steps_ahead"]["steps"]]
    assert by_step == pytest.approx([errors[np.add(origins, ahead)].mean() for ahead in range(5)])


@pytest.mark.parametrize(("folds", "horizon", "step"), [(5, 8, 1), (10, 8, 1), (20, 28, 7)])
def test_overlapping_folds_do_not_make_equal_models_differ(folds, horizon, step):
    cv = {"folds": folds, "horizon": horizon, "step": step}
    _, experiment = offline.experiment_of(shops(days=1000, count=1), time="day", cv=cv, models=[SEASONAL])
    resampling = experiment.resampling
    rows, _ = experiment.plan.tested()
    loss_differences = np.random.default_rng(0).normal(size=(1000, 1000))

    misses = 0
    for fold_scores in loss_differences[:, rows].reshape(-1, folds, horizon).mean(axis=2):
        low, high = corrected_estimate(FoldScores(name="", scores=fold_scores), resampling).interval(0.05)
        misses += not low <= 0 <= high
    assert 10 <= misses <= 60


def test_scaled_errors_and_segments_go_by_series():
    table = shops(count=14).assign(shop=lambda rows: rows.shop.str[1:].astype(int))
    naive = {"models": [model("SeasonalNaive")], "metrics": ["mase(season=7)", "rmsse"]}
    evaluation = offline.evaluate(table, **SHOPS | naive, analyses={"segments": {"columns": ["shop"]}})

    sales = table.pivot(index="day", columns="shop", values="y")
    mase = []
    rmsse = []
    for origin in (46, 53):
        past = sales[:origin]
        errors = sales[origin : origin + 7] - past.iloc[-1]
        mase.append(errors.abs().mean() / past.diff(7).abs().mean())
        rmsse.append(np.sqrt((errors**2).mean() / (past.diff() ** 2).mean()))
    assert offline.scores(evaluation) == pytest.approx(np.mean(mase, axis=1))
    assert offline.scores(evaluation, "rmsse") == pytest.approx(np.mean(rmsse, axis=1))
    segments = evaluation["result"]["analyses"]["segments"]["segments"]
    assert [one["scores"]["SeasonalNaive"] for one in segments] == pytest.approx(np.mean(mase, axis=0))


def test_the_influence_of_a_row_on_rmsse_is_its_derivative():
    experiment, fits = offline.fit_all(shops(), models=[model("SeasonalNaive")], **SHOPS)
    rows = offline.predictions_of(experiment, fits).by_split(fits[0].outputs)
    metric = METRICS["rmsse"]
    heavier = 1 + 1e-6 * np.eye(len(rows.truth))
    changes = [(metric.score(rows.reweighted(factor)) - metric.score(rows)).sum() / 1e-6 for factor in heavier]
    np.testing.assert_allclose(metric.derivative(rows), changes, atol=1e-6)


@pytest.mark.parametrize(
    ("times", "season", "following"),
    [
        (pd.date_range("2024-01-01", periods=60), 7, pd.Timestamp("2024-03-01")),
        (pd.bdate_range("2024-01-01", periods=60), 5, pd.Timestamp("2024-03-25")),
        (pd.date_range("2019-01-31", periods=60, freq="ME"), 12, pd.Timestamp("2024-01-31")),
        (pd.date_range("2019-01-01", periods=60, freq="MS") + pd.Timedelta(days=14), 12, pd.Timestamp("2024-01-15")),
        (pd.date_range("2024-01-01", periods=60, freq="h"), 24, pd.Timestamp("2024-01-03 12:00")),
        ([f"{2000 + at // 4} Q{at % 4 + 1}" for at in range(60)], 4, "2015 Q1"),
        (pd.date_range("2019-01-01", periods=60, freq="MS").strftime("%b %Y"), 12, "Jan 2024"),
        (np.arange(1900, 2020, 2), None, 2020),
    ],
    ids=["days", "weekdays", "month ends", "mid-month", "hours", "quarters", "month names", "numbers"],
)
def test_a_time_and_a_target_give_the_default_models_and_the_next_time(times, season, following):
    table, experiment = offline.experiment_of(shops(count=1)[["y"]].assign(t=times), time="t", cv={"horizon": 2})

    models = {one.name: one for one in experiment.request.models}
    assert list(models) == ["naive", *(["seasonal_naive"] if season else []), "linear", "boosting"]
    if season:
        assert models["seasonal_naive"].params == {"season_length": season}
        assert season in models["linear"].lags.steps
    assert Future(table, experiment).labels()["t"][0].as_py() == following


def test_the_final_fit_forecasts_the_next_horizon_or_the_rows_of_a_test_table():
    table = shops()
    request = SHOPS | {"models": [lag_model(means=[3])]}
    evaluation = offline.evaluate(table, **request, analyses={"final_fit": {}})

    forecasts = offline.frame(evaluation, "final/predictions")
    expected = plain_forecasts(histories(table), LinearRegression(), [1, 7], [3], horizon=7)
    np.testing.assert_allclose(forecasts.prediction, np.concatenate(list(expected.values())))
    assert list(forecasts.day) == list(pd.date_range("2024-03-01", periods=7)) * 3
    assert list(forecasts.step) == list(range(1, 8)) * 3

    shuffled = forecasts.sample(frac=1, random_state=0)
    test_table = offline.upload(shuffled[["day", "shop"]].assign(y=np.arange(21.0)))
    evaluation = offline.evaluate(table, **request, analyses={"final_fit": {"test_dataset_id": test_table["id"]}})
    np.testing.assert_allclose(offline.frame(evaluation, "final/predictions").prediction, shuffled.prediction)

    earlier = {"final_fit": {"test_dataset_id": offline.upload(table.tail(3))["id"]}}
    assert "no later than" in offline.refusal(table, **request, analyses=earlier).message


def test_the_future_of_a_feature_comes_from_rows_with_a_blank_target_and_is_never_guessed():
    table = shops(days=67, noise=0).assign(price=np.random.default_rng(0).random(201))
    table["size"] = table.shop.str[1:].astype(float)
    table["y"] = 100 * table.price + 7 * table["size"]
    is_past = table.day < "2024-03-01"
    request = SHOPS | {"models": [lag_model(steps=[1])], "analyses": {"final_fit": {}, "importance": {}}}

    evaluation = offline.evaluate(table.assign(y=table.y.where(is_past)), **request)
    np.testing.assert_allclose(offline.frame(evaluation, "final/predictions").prediction, table.y[~is_past])
    assert evaluation.result.analyses.importance.models[0].features[0].feature == "price"

    evaluation = offline.evaluate(table[is_past], **request)
    assert codes(evaluation.result.findings)["future_unknown"].evidence["columns"] == ["price"]
    assert evaluation.result.analyses.final_fit.forecast_steps is None


@pytest.mark.parametrize(("members", "unknown"), [(["season", "lags"], None), (["season", "priced"], ["price"])])
def test_an_ensemble_needs_the_future_only_of_its_own_members_columns(members, unknown):
    table = shops().assign(price=np.random.default_rng(0).random(180))
    models = [SEASONAL | {"name": "season"}, lag_model(name="lags", exclude=["price"]), lag_model(name="priced")]
    models.append({"ensemble": {"of": members}})

    evaluation = offline.evaluate(table, **SHOPS, models=models, analyses={"final_fit": {"model": "ensemble"}})

    finding = codes(evaluation.result.findings).get("future_unknown")
    assert (finding and finding.evidence["columns"]) == unknown
    assert evaluation.result.analyses.final_fit.forecast_steps == (None if unknown else 7)


def test_errors_that_persist_within_a_series_count_once_in_one_fold_and_in_a_test_table():
    # Every shop steps up by an amount of its own on days 4 and 12, so its 8 errors in either block are one error.
    rises = np.linspace(10, 20, 20)
    rows = [(shop, day, rise * ((day + 4) // 8)) for shop, rise in enumerate(rises) for day in range(20)]
    table = pd.DataFrame(rows, columns=["shop", "day", "y"])
    final_fit = {"test_dataset_id": offline.upload(table[table.day >= 12])["id"]}
    request = SHOPS | {"cv": {"horizon": 8, "folds": 1}, "metrics": ["mae"], "analyses": {"final_fit": final_fit}}

    result = offline.evaluate(
        table[table.day < 12], task="regression", models=[model("SeasonalNaive")], **request
    ).result

    by_series = stats.ttest_1samp(rises, 0).confidence_interval()
    for scores in (result.models[0].scores, result.analyses.final_fit.scores):
        assert np.ptp(scores["mae"].interval) == pytest.approx(np.ptp(by_series), rel=0.1)


def test_a_seasonal_forecast_that_wins_makes_the_final_forecast():
    table = shops()
    evaluation = offline.evaluate(table, **SHOPS, models=[SEASONAL], analyses={"final_fit": {}})
    last_week = table.groupby("shop").tail(7).y
    np.testing.assert_allclose(offline.frame(evaluation, "final/predictions").prediction, last_week)


def test_tuning_chooses_by_recursive_forecasts_on_inner_folds():
    table = shops(noise=8)
    alphas = [0.01, 3, 30, 300]
    tune = {"grid": {"alpha": alphas}, "folds": 2, "metric": "mse"}
    by_score = tune | {"metric": None, "scoring": "score"}
    models = [lag_model("Ridge", tune=tune), lag_model("Ridge", tune=by_score)]
    _, fits = offline.fit_all(table, models=models, **SHOPS | {"cv": {"horizon": 7, "folds": 1}})

    def inner_errors(alpha, origin):
        pasts = {name: values[:origin] for name, values in histories(table).items()}
        forecasts = plain_forecasts(pasts, make_pipeline(StandardScaler(), Ridge(alpha)), [1, 7], [], horizon=7)
        actual = np.array(list(histories(table).values()))[:, origin : origin + 7]
        mse = np.mean((actual - list(forecasts.values())) ** 2)
        return mse, 1 - mse / actual.var()

    mse, r2 = np.mean([[inner_errors(alpha, origin) for origin in (39, 46)] for alpha in alphas], axis=1).T
    assert fits[0].records["choice"] == mse.argmin()
    assert fits[0].records["inner_score"] == pytest.approx(mse.min())
    assert fits[1].records["inner_score"] == pytest.approx(r2.max())


@pytest.mark.parametrize("series", ["shop", None])
def test_a_column_that_copies_the_target_from_inside_the_horizon_is_named(series):
    table = shops()
    sales = table.groupby("shop").y
    table = table.assign(
        yesterday=sales.shift(1).astype("float32"),
        six_back=sales.shift(6).fillna(0),
        last_week=sales.shift(7),
        tomorrow=sales.shift(-1),
        recent=sales.transform(lambda values: values.shift(1).rolling(4).mean()),
        price=np.random.default_rng(0).random(180),
    )

    def named(horizon):
        request = SHOPS | {"series": series, "cv": {"horizon": horizon}, "models": [model("Ridge")]}
        findings = offline.early_findings(table, **request)
        return {one.evidence["column"]: one.evidence["lag"] for one in findings if one.code == "lag_inside_horizon"}

    assert named(7) == {"yesterday": 1, "six_back": 6, "tomorrow": -1} | ({"recent": 1} if series else {})
    assert named(1) == {"tomorrow": -1}


@pytest.mark.parametrize("series", ["shop", None])
def test_small_counts_and_slow_targets_are_not_taken_for_copies(series):
    rng = np.random.default_rng(0)
    table = shops(count=20).assign(y=rng.poisson(1, 1200), staff=rng.poisson(1, 1200))
    slow = table.assign(y=np.repeat(rng.random(40), 30))
    slow["fortnight"] = slow.groupby("shop").y.shift(14)
    for rows in (table, slow):
        request = SHOPS | {"series": series, "task": "regression", "models": [model("Ridge")]}
        assert "lag_inside_horizon" not in codes(offline.early_findings(rows, **request))
