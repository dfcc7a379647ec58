"""Costs, thresholds and importance."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import offline
from tests.support.api import findings, model, score
from tests.support.tables import rare_class_table

COSTS = {"false_negative": 5, "false_positive": 1}
QUICK = {"folds": 3, "repeats": 1}
LINEAR = model("LogisticRegression", "linear")
CHOSEN = LINEAR | {"threshold": {"metric": "cost"}}


def importances(evaluation, position=0):
    return {
        one["feature"]: one for one in evaluation["result"]["analyses"]["importance"]["models"][position]["features"]
    }


def mean_cost(y, flagged):
    return np.mean(5 * (y & ~flagged) + (~y & flagged))


def test_a_threshold_is_the_best_on_the_inner_folds_and_is_then_applied_to_the_test_fold():
    table = rare_class_table()
    fixed = LINEAR | {"name": "fixed", "threshold": 0.2}
    evaluation = offline.evaluate(table, "y", models=[CHOSEN, fixed], costs=COSTS, cv=QUICK)

    x, y, plain = (
        table.drop(columns="y"),
        table.y.to_numpy() == 1,
        make_pipeline(StandardScaler(), LogisticRegression()),
    )
    folds, at_fixed = offline.folds(evaluation, model="linear"), offline.scores(evaluation, model="fixed")
    for (train, test), fold, fixed_cost in zip(offline.splits(evaluation), folds, at_fixed, strict=True):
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


def test_on_noise_a_chosen_threshold_is_no_better_than_the_best_constant_decision():
    gains = []
    for seed in range(8):
        table = rare_class_table(200, seed, signal=0)
        evaluation = offline.evaluate(
            table, "y", models=[model("GaussianNB") | {"threshold": {"metric": "cost"}}], costs=COSTS, cv=QUICK
        )
        gains.append(min(5 * table.y.mean(), 1 - table.y.mean()) - score(evaluation)["mean"])

    assert np.mean(gains) < 0


def test_dropping_a_column_is_the_difference_from_a_model_without_it_and_twins_are_named():
    table = rare_class_table().assign(twin=lambda frame: frame.a + frame.b / 9)
    models = [LINEAR, LINEAR | {"name": "without", "exclude": ["a"]}]
    evaluation = offline.evaluate(
        table, "y", models=models, analyses={"importance": {"method": "drop"}}, cv={"folds": 3, "repeats": 2}
    )

    (difference,) = evaluation["result"]["comparisons"]
    found = importances(evaluation)["a"]
    assert [found["importance"], *found["interval"]] == pytest.approx(
        [difference["difference"], *difference["interval"]]
    )
    assert [set(one["evidence"]["columns"]) for one in findings(evaluation, "correlated_features")] == [{"a", "twin"}]


def test_costs_that_rest_on_a_guessed_positive_label_say_so():
    table = rare_class_table().assign(y=lambda frame: frame.y.map(["good", "bad"].__getitem__))
    evaluation = offline.evaluate(table, "y", models=[LINEAR], costs=COSTS, cv=QUICK)

    assert "assumed to be 'good'" in evaluation["result"]["summary"] and findings(evaluation, "positive_label_guessed")
