"""Costs, thresholds and importance."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise
from tests.support.api import findings, model, ok, refused, score
from tests.support.scripts import assert_reproduced

COSTS = {"false_negative": 5, "false_positive": 1}
QUICK = {"folds": 3, "repeats": 1}
LINEAR = model("LogisticRegression", "linear")
CHOSEN = LINEAR | {"threshold": {"metric": "cost"}}


def rare(rows=400, seed=0, signal=1.5):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    return frame.assign(y=(signal * frame.a + rng.logistic(size=rows) > 1.8).astype(int))


def mean_cost(y, flagged):
    return np.mean(5 * (y & ~flagged) + (~y & flagged))


def test_a_threshold_is_the_best_on_the_inner_folds_and_is_then_applied_to_the_test_fold(api):
    table = rare()
    fixed = LINEAR | {"name": "fixed", "threshold": 0.2}
    evaluation = api.evaluate(table, "y", models=[CHOSEN, fixed], costs=COSTS, cv=QUICK)

    x, y, plain = (
        table.drop(columns="y"),
        table.y.to_numpy() == 1,
        make_pipeline(StandardScaler(), LogisticRegression()),
    )
    folds, at_fixed = api.folds(evaluation, model="linear"), api.scores(evaluation, model="fixed")
    for (train, test), fold, fixed_cost in zip(api.splits(evaluation), folds, at_fixed, strict=True):
        cv = StratifiedKFold(5, shuffle=True, random_state=0)
        inner = cross_val_predict(plain, x.iloc[train], y[train], cv=cv, method="predict_proba")[:, 1]
        outer = plain.fit(x.iloc[train], y[train]).predict_proba(x.iloc[test])[:, 1]
        best = min(mean_cost(y[train], inner >= cut) for cut in inner)
        assert best <= mean_cost(y[train], inner >= fold["threshold"]) <= best + 0.012
        assert fold["scores"]["cost"] == pytest.approx(mean_cost(y[test], outer >= fold["threshold"]))
        assert fixed_cost == pytest.approx(mean_cost(y[test], outer >= 0.2))
    chosen = [fold["threshold"] for fold in folds]
    summary = evaluation["result"]["models"][0]["threshold"]
    assert (summary["min"], summary["fold_sd"]) == pytest.approx((min(chosen), np.std(chosen)))
    page = api.get(f"/v1/evaluations/{evaluation['id']}/report").text
    assert all(title in page for title in ("Cost against threshold", "Precision and recall", "Which thresholds"))


@pytest.mark.full
def test_the_script_repeats_a_search_whose_candidates_each_have_a_threshold(api, run_here):
    searched = {"tune": {"grid": {"C": [0.001, 1]}, "folds": 5}}
    models = [CHOSEN | searched, LINEAR | searched | {"name": "fixed", "threshold": 0.3}]
    table = rare(150).assign(y=lambda frame: frame.y.map(["stays", "leaves"].__getitem__), w=np.arange(150) % 3)
    evaluation = api.evaluate(table, "y", models=models, costs=COSTS, cv=QUICK, weight="w", positive_label="leaves")

    assert_reproduced(api, evaluation, run_here(evaluation).out)


def test_on_noise_a_chosen_threshold_is_no_better_than_the_best_constant_decision(api):
    gains = []
    for seed in range(8):
        table = rare(200, seed, signal=0)
        evaluation = api.evaluate(
            table, "y", models=[model("GaussianNB") | {"threshold": {"metric": "cost"}}], costs=COSTS, cv=QUICK
        )
        gains.append(min(5 * table.y.mean(), 1 - table.y.mean()) - score(evaluation)["mean"])

    assert np.mean(gains) < 0


def test_other_costs_share_neither_a_chosen_threshold_nor_a_leaderboard(api):
    dataset = api.upload(rare(seed=5))
    first, second = (
        api.evaluate(dataset, "y", models=[CHOSEN], costs=COSTS | {"false_negative": miss}, cv=QUICK) for miss in (9, 1)
    )

    assert first["result"]["models"][0]["threshold"]["mean"] < 0.2 < second["result"]["models"][0]["threshold"]["mean"]
    assert len(ok(api.get(f"/v1/datasets/{dataset['id']}/leaderboard"))["data"]) == 2
    sides = {
        side: {"evaluation_id": one["id"], "model": "linear"} for side, one in zip("ab", (first, second), strict=True)
    }
    assert refused(api.post("/v1/comparisons", json=sides))["code"] == "metric_not_available"


def test_cost_and_metrics_with_arguments_work_in_gates_segments_and_for_external_models(client):
    models = {
        "inside": LogisticRegression(),
        "outside": foldwise.External(make_pipeline(StandardScaler(), LogisticRegression())),
    }
    rules = [{"metric": "fbeta(beta=2)", "require": "at_least", "value": 0.05}]
    evaluation = client.evaluate(
        rare(),
        "y",
        models=models,
        costs=COSTS,
        metrics=["cost", "precision_at(k=10)"],
        gate={"challenger": "outside", "rules": rules},
        analyses={"segments": {"columns": ["b"]}},
        cv={"repeats": 2},
    )

    inside, outside = ({name: one.mean for name, one in model.scores.items()} for model in evaluation.result.models)
    assert inside == pytest.approx(outside) and len(inside) == 3 and evaluation.passed
    assert all(
        one.scores["inside"] == one.scores["outside"] > 0 for one in evaluation.result.analyses.segments.segments
    )


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        ({"metrics": ["cost"]}, "missing_field"),
        ({"costs": {"false_negative": 5}}, "conflicting_fields"),
        ({"costs": {"matrix": {"1": {"0": 5}}}}, "missing_field"),
        ({"costs": {"matrix": {"yes": {"0": 5}}}}, "unknown_label"),
        ({"models": [model("LinearSVC") | {"threshold": 0.2}]}, "not_applicable"),
        ({"models": [LINEAR | {"threshold": {"metric": "roc_auc"}}]}, "metric_not_suited"),
        ({"models": [{"external": True, "threshold": 0.0}]}, "conflicting_fields"),
        ({"models": [model("DummyClassifier")], "analyses": {"importance": {}}}, "not_applicable"),
    ],
)
def test_what_cannot_be_decided_is_refused(api, request_, code):
    assert refused(api.submit(rare(), "y", **request_))["code"] == code


@pytest.mark.full
def test_on_telco_a_chosen_threshold_cuts_the_cost(api, shared_data):
    models = [LINEAR | {"name": "plain"}, CHOSEN]
    evaluation = api.evaluate(
        shared_data / "telco_churn.csv", "Churn", exclude=["customerID"], models=models, costs=COSTS, cv={"repeats": 1}
    )

    assert [score(evaluation, position=at)["mean"] for at in (0, 1)] == pytest.approx([0.68, 0.42], abs=0.03)
    assert findings(evaluation, "default_threshold")[0]["evidence"]["models"] == ["plain"]


def importances(evaluation, position=0):
    return {
        one["feature"]: one for one in evaluation["result"]["analyses"]["importance"]["models"][position]["features"]
    }


@pytest.mark.full
def test_shuffling_a_column_costs_a_linear_model_twice_its_part_of_the_variance(api):
    table = rare(3000).assign(kind=np.tile(["p", "q"], 1500))
    table["y"] = 2 * table.a + table.b + 3 * (table.kind == "p") + table.pop("d") / 10
    mine = {
        "class": "Pipeline",
        "params": {
            "steps": [
                [
                    "columns",
                    {
                        "class": "ColumnTransformer",
                        "params": {
                            "remainder": "passthrough",
                            "transformers": [["kind", {"class": "OneHotEncoder"}, ["kind"]]],
                        },
                    },
                ],
                ["model", {"class": "Ridge"}],
            ]
        },
    }
    models = [model("Ridge"), {"name": "mine", "pipeline": mine}, model("DummyRegressor")]

    for method, share in (("permutation", 2), ("drop", 1)):
        evaluation = api.evaluate(
            table, "y", models=models, metrics=["mse"], analyses={"importance": {"method": method}}, cv={"repeats": 2}
        )
        for position in (0, 1):
            found = importances(evaluation, position)
            expected = {"a": 4 * share, "kind": 2.25 * share, "b": share, "c": 0}
            assert list(found) == list(expected)
            assert {name: one["importance"] for name, one in found.items()} == pytest.approx(
                expected, rel=0.1, abs=1e-3
            )
    assert "Which columns matter" in api.get(f"/v1/evaluations/{evaluation['id']}/report").text


def test_dropping_a_column_is_the_difference_from_a_model_without_it_and_twins_are_named(api):
    table = rare().assign(twin=lambda frame: frame.a + frame.b / 9)
    models = [LINEAR, LINEAR | {"name": "without", "exclude": ["a"]}]
    evaluation = api.evaluate(table, "y", models=models, analyses={"importance": {"method": "drop"}}, cv={"repeats": 3})

    (difference,) = evaluation["result"]["comparisons"]
    found = importances(evaluation)["a"]
    assert [found["importance"], *found["interval"]] == pytest.approx(
        [difference["difference"], *difference["interval"]]
    )
    assert [set(one["evidence"]["columns"]) for one in findings(evaluation, "correlated_features")] == [{"a", "twin"}]


@pytest.mark.full
@pytest.mark.parametrize("method", ["permutation", "drop"])
def test_intervals_of_useless_columns_seldom_exclude_zero(api, method):
    excluded = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(200, 8))).add_prefix("x").assign(y=rng.integers(0, 2, 200))
        models = [LINEAR, model("DecisionTreeClassifier", max_depth=3)]
        evaluation = api.evaluate(
            table, "y", models=models, analyses={"importance": {"method": method}}, cv={"repeats": 3}
        )
        excluded += [
            not low <= 0 <= high
            for at in (0, 1)
            for low, high in (one["interval"] for one in importances(evaluation, at).values())
        ]

    assert len(excluded) == 240 and np.mean(excluded) <= 0.07, np.mean(excluded)


def test_costs_that_rest_on_a_guessed_positive_label_say_so(api):
    table = rare().assign(y=lambda frame: frame.y.map(["good", "bad"].__getitem__))
    evaluation = api.evaluate(table, "y", models=[LINEAR], costs=COSTS, cv=QUICK)

    assert "assumed to be 'good'" in evaluation["result"]["summary"] and findings(evaluation, "positive_label_guessed")
