"""Costs, thresholds and importance, as the service shows them. What they come to is tested in core."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise
from tests.support.api import findings, model, ok, refused, score
from tests.support.scripts import assert_reproduced
from tests.support.tables import rare_class_table

COSTS = {"false_negative": 5, "false_positive": 1}
QUICK = {"folds": 3, "repeats": 1}
LINEAR = model("LogisticRegression", "linear")
CHOSEN = LINEAR | {"threshold": {"metric": "cost"}}


@pytest.mark.full
def test_the_script_repeats_a_search_whose_candidates_each_have_a_threshold(api, run_here):
    searched = {"tune": {"grid": {"C": [0.001, 1]}, "folds": 5}}
    models = [CHOSEN | searched, LINEAR | searched | {"name": "fixed", "threshold": 0.3}]
    table = rare_class_table(150).assign(
        y=lambda frame: frame.y.map(["stays", "leaves"].__getitem__), w=np.arange(150) % 3
    )
    evaluation = api.evaluate(table, "y", models=models, costs=COSTS, cv=QUICK, weight="w", positive_label="leaves")

    assert_reproduced(api, evaluation, run_here(evaluation).out)


def test_the_folds_and_the_report_show_the_chosen_thresholds(api):
    evaluation = api.evaluate(rare_class_table(), "y", models=[CHOSEN], costs=COSTS, cv=QUICK)

    chosen = [fold["threshold"] for fold in api.folds(evaluation)]
    assert evaluation["result"]["models"][0]["threshold"]["mean"] == pytest.approx(np.mean(chosen))
    page = api.get(f"/v1/evaluations/{evaluation['id']}/report").text
    assert all(title in page for title in ("Cost against threshold", "Precision and recall", "Which thresholds"))


def test_other_costs_share_neither_a_chosen_threshold_nor_a_leaderboard(api):
    dataset = api.upload(rare_class_table(seed=5))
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
        rare_class_table(),
        "y",
        models=models,
        costs=COSTS,
        metrics=["cost", "precision_at(k=10)"],
        gate={"challenger": "outside", "rules": rules},
        analyses={"segments": {"columns": ["b"]}},
        cv={"folds": 3, "repeats": 2},
    )

    inside, outside = ({name: one.mean for name, one in model.scores.items()} for model in evaluation.result.models)
    assert inside == pytest.approx(outside) and len(inside) == 3 and evaluation.passed
    assert all(
        one.scores["inside"] == one.scores["outside"] > 0 for one in evaluation.result.analyses.segments.segments
    )


@pytest.fixture(scope="module")
def dataset(embedded):
    return embedded.api.upload(rare_class_table())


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
def test_what_cannot_be_decided_is_refused(api, dataset, request_, code):
    assert refused(api.submit(dataset, "y", **request_))["code"] == code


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
    table = rare_class_table(3000).assign(kind=np.tile(["p", "q"], 1500))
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
