"""Conformal prediction intervals, against plain loops and against what they promise."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_pinball_loss

from foldwise.core.experiment.identity import identity_of
from foldwise.core.fitting.conformal import half_width, series_scales
from tests.support import offline
from tests.support.api import findings, model

NINETY = {"prediction_interval": {"coverage": 0.9}}
LINEAR = model("LinearRegression", "linear") | NINETY
TREE = model("DecisionTreeRegressor", "tree", max_depth=2)
ONCE = {"folds": 3, "repeats": 1}
PIPELINE = {
    "class": "Pipeline",
    "params": {"steps": [["scale", {"class": "StandardScaler"}], ["m", {"class": "Ridge"}]]},
}


def amounts(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": 10 + 2 * x + rng.normal(size=rows)})


def panel(periods=40, seed=0):
    """Two random walks, one a hundred times the size of the other."""
    walks = 50 + np.random.default_rng(seed).normal(size=(2, periods)).cumsum(axis=1)
    shop = np.repeat(["small", "large"], periods)
    return pd.DataFrame({"shop": shop, "t": np.tile(np.arange(periods), 2), "y": (walks * [[1], [100]]).ravel()})


ROW = np.arange(120)
FORECAST = {"time": "t", "series": "shop", "cv": {"folds": 2, "horizon": 3}}
# The last model of each case has the interval.
CASES = {
    "plain": (amounts(), {"models": [LINEAR], "cv": ONCE}),
    "holdout": (amounts(), {"models": [LINEAR], "cv": {"scheme": "holdout"}}),
    "tuned": (
        amounts(),
        {"models": [TREE | NINETY | {"tune": {"grid": {"max_depth": [1, 3]}, "folds": 2}}], "cv": ONCE},
    ),
    "pipeline": (amounts(), {"models": [{"name": "own", "pipeline": PIPELINE} | NINETY], "cv": ONCE}),
    "log target": (amounts(), {"models": [LINEAR | {"preprocessing": {"target": "log1p"}}], "cv": ONCE}),
    "arcsinh target": (amounts(), {"models": [LINEAR | {"preprocessing": {"target": "arcsinh"}}], "cv": ONCE}),
    "groups and weights": (
        amounts().assign(g=ROW // 4, w=ROW % 3),
        {"models": [LINEAR], "group": "g", "weight": "w", "cv": ONCE},
    ),
    "time": (amounts().assign(t=ROW // 2), {"models": [LINEAR], "time": "t", "cv": {"folds": 2}}),
    "ensemble": (amounts(), {"models": [model("Ridge"), TREE, {"name": "both", "ensemble": {}} | NINETY], "cv": ONCE}),
    "lags": (panel(), {"models": [LINEAR | {"lags": {"steps": [1]}}]} | FORECAST),
}


def last_outputs(table, request):
    experiment, fits = offline.fit_all(table, task="regression", **request)
    return experiment.plan, fits[len(request["models"]) - 1].outputs


@pytest.mark.parametrize("case", CASES)
def test_changing_a_test_blocks_targets_changes_none_of_its_intervals(case):
    table, request = CASES[case]
    plan, before = last_outputs(table, request)
    _, split_of_prediction = plan.tested()

    for split in range(plan.size):
        changed = table.copy()
        _, test = plan.split(split)
        changed.loc[test, "y"] += np.random.default_rng(split).uniform(5, 500, len(test))
        _, after = last_outputs(changed, request)

        is_own = split_of_prediction == split
        # Ridge's shortcut subtracts the test rows' sums from the table's, which moves the last digit.
        np.testing.assert_allclose(after.low[is_own], before.low[is_own], rtol=1e-12)
        np.testing.assert_allclose(after.high[is_own], before.high[is_own], rtol=1e-12)
        if split + 1 < plan.size:
            # The next split trains on the changed rows, so this check can fail.
            assert not np.allclose(after.high[~is_own], before.high[~is_own])


def test_the_half_width_is_the_conformal_rank_of_the_errors_on_the_other_folds():
    table = amounts()
    evaluation = offline.evaluate(table, models=[LINEAR], cv={"folds": 4, "repeats": 1})
    predictions = offline.frame(evaluation, "predictions")
    folds = [test for _, test in offline.splits(evaluation)]

    for outer, test in enumerate(folds):
        errors = []
        for inner in set(range(4)) - {outer}:
            train = table.drop(index=[*test, *folds[inner]])
            predicted = LinearRegression().fit(train[["x"]], train.y).predict(table.loc[folds[inner], ["x"]])
            errors += list(abs(table.y[folds[inner]] - predicted))
        expected = sorted(errors)[math.ceil(0.9 * (len(errors) + 1)) - 1]

        own = predictions[predictions.fold == outer]
        np.testing.assert_allclose([own.high - own.prediction, own.prediction - own.low], expected)


def test_a_forecasts_half_widths_come_from_its_errors_at_the_same_step():
    y = panel(periods=60).y.to_numpy()[:60]
    naive = model("SeasonalNaive", season_length=1) | NINETY

    _, outputs = last_outputs(
        pd.DataFrame({"t": range(60), "y": y}), {"models": [naive], "time": "t", "cv": {"folds": 1, "horizon": 3}}
    )

    # Training ends at 56, so the latest of the 20 origins is 53. Of 20 errors, rank 0.9 * 21 is the 19th.
    expected = [sorted(abs(y[34 + step : 54 + step] - y[34:54]))[18] for step in (1, 2, 3)]
    np.testing.assert_allclose(outputs.high - y[56], expected)


def test_each_series_gets_intervals_of_its_own_size_in_the_final_forecast():
    table, request = CASES["lags"]

    evaluation = offline.evaluate(table, **request, analyses={"final_fit": {}})

    outputs = evaluation.final.outputs
    large, small = (outputs.high - outputs.low).reshape(2, 3)
    assert ((large / small > 50) & (large / small < 200)).all()
    assert [part.first for part in evaluation.result.models[0].prediction_interval.by_step] == [1, 2, 3]
    assert "script" in evaluation.result.analyses.final_fit.reasons["fitted_model"].message


def test_a_model_of_the_log_target_gets_intervals_that_grow_with_its_prediction():
    _, outputs = last_outputs(
        amounts(), {"models": CASES["log target"][1]["models"], "cv": {"scheme": "holdout", "repeats": 1}}
    )

    ratios = (1 + outputs.high) / (1 + outputs.prediction)
    np.testing.assert_allclose([ratios, (1 + outputs.prediction) / (1 + outputs.low)], ratios[0])


def test_a_series_scale_leaves_out_its_season_and_a_constant_or_new_series_takes_the_median():
    periods = np.tile(np.arange(12), 3)
    seasonal = np.tile([0, 100, 0, -100], 3) + np.arange(12) / 2
    y = np.concatenate([seasonal, 10 * np.arange(12), np.ones(12)])

    assert series_scales(y, np.repeat([0, 1, 2], 12), periods, 4).tolist() == [2, 10, 6, 6]


@pytest.mark.parametrize("within_group", [0, 0.5, 1])
def test_new_groups_are_covered_however_alike_a_groups_rows_are(within_group):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(19), 20)
    covered = []
    for _ in range(400):
        errors = math.sqrt(within_group) * rng.normal(size=19)[groups]
        errors += math.sqrt(1 - within_group) * rng.normal(size=len(groups))
        covered.append(math.erf(half_width(abs(errors), np.ones(len(groups)), groups, 0.9) / math.sqrt(2)))

    assert 0.89 < np.mean(covered) < 0.92


def test_heavy_rows_decide_the_width():
    errors = np.arange(1.0, 2001)
    weights = np.where(errors <= 1000, 9, 1)

    # The first thousand hold nine tenths of the weight, so 0.8 of it lies below 889.
    assert half_width(errors, weights, np.arange(2000), 0.8) == pytest.approx(889, abs=2)


def test_the_metrics_equal_their_definitions_and_a_model_without_intervals_has_none():
    table = amounts().assign(w=ROW % 3 + 1, side=np.where(ROW % 2, "a", "b"))
    request = {"weight": "w", "features": ["x"], "analyses": {"segments": {"columns": ["side"]}}}
    evaluation = offline.evaluate(table, models=[LINEAR, TREE], cv=ONCE, **request)
    rows = offline.frame(evaluation, "predictions", "linear").join(table[["w", "side"]], on="row")
    rows["inside"] = rows.actual.between(rows.low, rows.high)

    for fold, own in rows.groupby("fold"):
        # Winkler's score is the sum of the two ends' pinball losses, over half the share of misses.
        of_low = mean_pinball_loss(own.actual, own.low, alpha=0.05, sample_weight=own.w)
        of_high = mean_pinball_loss(own.actual, own.high, alpha=0.95, sample_weight=own.w)
        scores = offline.folds(evaluation, "linear")[fold]["scores"]
        assert scores["interval_score"] == pytest.approx((of_low + of_high) / 0.05)
        assert scores["coverage"] == pytest.approx(np.average(own.inside, weights=own.w))
        assert scores["interval_width"] == pytest.approx(np.average(own.high - own.low, weights=own.w))

    for segment in evaluation.result.analyses.segments.segments:
        own = rows[rows.side == segment.value]
        assert segment.metrics["linear"]["coverage"].value == pytest.approx(np.average(own.inside, weights=own.w))
    without = evaluation.result.models[1].scores["coverage"]
    assert without.mean is None and without.reasons["mean"].code == "no_prediction_interval"
    assert not findings(evaluation, "undefined_scores")


def test_the_interval_score_can_rank_tuned_models_and_measure_importance():
    tuned = TREE | NINETY | {"tune": {"grid": {"max_depth": [1, 2]}, "folds": 2}}

    evaluation = offline.evaluate(
        amounts(), models=[LINEAR, tuned], metrics=["interval_score"], cv=ONCE, analyses={"importance": {}}
    )

    assert evaluation.result.models[0].rank == 1
    assert evaluation["request"]["models"][1]["tune"]["metric"] == "rmse"
    assert evaluation.result.analyses.importance.models[0].features[0].importance > 0


def test_fits_with_another_coverage_or_none_are_not_reused():
    eighty = LINEAR | {"name": "eighty", "prediction_interval": {"coverage": 0.8}}
    _, experiment = offline.experiment_of(amounts(), models=[LINEAR, eighty, model("LinearRegression")])

    assert len({identity_of("", experiment, entry).fit_key for entry in experiment.request.models}) == 3


EIGHTY = TREE | {"prediction_interval": {"coverage": 0.8}}
GATE = {"challenger": "tree", "rules": [{"metric": "coverage", "require": "at_least", "value": 0.8}]}


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"models": [TREE], "metrics": ["mae", "coverage"]}, "metric_not_available"),
        ({"models": [LINEAR, TREE], "metrics": ["interval_score"]}, "metric_not_available"),
        ({"models": [LINEAR, TREE], "gate": GATE}, "metric_not_available"),
        ({"models": [LINEAR, EIGHTY], "metrics": ["interval_score"]}, "metric_not_suited"),
        ({"models": [LINEAR], "metrics": ["coverage"]}, "metric_not_suited"),
        (
            {"models": [EIGHTY | {"tune": {"grid": {"max_depth": [1]}, "metric": "interval_score"}}]},
            "metric_not_suited",
        ),
        ({"models": [{"name": "theirs", "external": True} | NINETY]}, "conflicting_fields"),
        ({"models": [model("LogisticRegression") | NINETY], "target": "label"}, "not_applicable"),
    ],
)
def test_what_cannot_be_done_with_intervals_is_refused(fields, code):
    assert offline.refusal(amounts().assign(label=np.where(ROW % 2, "a", "b")), **fields).code == code


def test_a_coverage_that_needs_more_rows_is_refused_with_one_that_works():
    def asking(coverage):
        return {"models": [TREE | {"prediction_interval": {"coverage": coverage}}], "cv": ONCE}

    refusal = offline.refusal(amounts(30), **asking(0.99))

    assert "needs 99 errors" in refusal.message and "coverage to 0.95" in refusal.remedy
    assert offline.evaluate(amounts(30), **asking(0.95))["status"] == "succeeded"
