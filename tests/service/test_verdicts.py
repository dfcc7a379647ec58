"""The test from row losses, the models that could be best, and findings that concern several models."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.forecasts import verdicts
from foldwise.core.inference.best import could_be_best
from foldwise.core.inference.comparisons import TestOptions as Options
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.scoring.catalog import METRICS
from tests.support import offline
from tests.support.api import findings, model, ok, score
from tests.support.predicted import resampling_of
from tests.support.tables import mixed_table

AMOUNTS = mixed_table(2, 200, classes=0).assign(shop=np.arange(200) // 5, w=np.arange(200) % 3 + 1)
PAIR = [model("Ridge", "a"), model("DecisionTreeRegressor", "b", max_depth=3)]
ROW_T = {"metrics": ["mae"], "compare": {"test": "row_t"}, "features": ["a", "b", "colour"]}


def errors_by_model(api, evaluation):
    """Each model's absolute errors, by row and repeat."""
    found = api.frame(evaluation, "predictions")
    found["error"] = (found.prediction - AMOUNTS.y[found.row].to_numpy()).abs()
    return [own.pivot(index="row", columns="repeat", values="error") for _, own in found.groupby("model")]


@pytest.mark.parametrize("roles", [{}, {"group": "shop"}, {"weight": "w"}], ids=["rows", "groups", "weights"])
def test_row_t_is_the_formula_of_the_manual(api, roles):
    evaluation = api.evaluate(AMOUNTS, "y", models=PAIR, cv={"repeats": 4}, **ROW_T, **roles)
    a, b = errors_by_model(api, evaluation)
    weight = AMOUNTS.w if "weight" in roles else pd.Series(np.ones(200))

    def error_of(losses, scores):
        repeat_means = np.reshape(scores, (4, 5)).mean(axis=1)
        shares = (losses - np.average(losses, axis=0, weights=weight)).mul(weight / weight.sum(), axis=0)
        shares = shares.groupby(AMOUNTS.shop).sum() if "group" in roles else shares
        testing = shares.mean(axis=1).var() * len(shares)
        testing *= max(np.var(scores, ddof=1) / (5 * shares.var().mean() * len(shares)), 1)
        training = max(shares.var(axis=1).sum(), np.var(repeat_means, ddof=1))
        return np.sqrt(testing * (1 + np.cbrt(training / testing))), len(shares) - 1

    (found,), means = evaluation["result"]["comparisons"], [api.scores(evaluation, model=name) for name in "ab"]
    error, freedom = error_of(a - b, np.subtract(*means))
    assert found["standard_error"] == pytest.approx(error)
    assert found["p_value"] == pytest.approx(2 * stats.t.sf(abs(found["difference"]) / error, freedom))
    assert score(evaluation)["standard_error"] == pytest.approx(error_of(a, means[0])[0])
    sides = {side: {"evaluation_id": evaluation["id"], "model": side} for side in "ab"}
    assert ok(api.post("/v1/comparisons", json=sides | {"test": "row_t"}), 201)["p_value"] == found["p_value"]


def test_on_one_repeat_row_t_takes_all_of_the_rows_variance_to_move_with_training(api):
    evaluation = api.evaluate(AMOUNTS, "y", models=PAIR, cv={"folds": 4, "repeats": 1}, **ROW_T)
    a, b = errors_by_model(api, evaluation)
    fold_differences = np.subtract(*(api.scores(evaluation, model=name) for name in "ab"))

    testing = max(stats.sem((a - b)[0]), stats.sem(fold_differences)) ** 2
    error = np.sqrt(testing * (1 + np.cbrt(3 / 4)))

    (found,) = evaluation["result"]["comparisons"]
    assert found["standard_error"] == pytest.approx(error)
    assert found["p_value"] == pytest.approx(2 * stats.t.sf(abs(found["difference"]) / error, 199))


@pytest.mark.parametrize(
    "asked",
    [
        {"cv": {"shuffle": False, "repeats": 1}},
        {"cv": {"scheme": "leave_one_out"}},
        {"cv": {"scheme": "holdout"}},
        {"metrics": ["max_error"]},
    ],
)
def test_row_t_is_refused_where_the_rows_cannot_give_it(asked):
    assert offline.refusal(AMOUNTS, "y", models=PAIR, **ROW_T | asked).code == "test_not_valid"


def test_with_too_few_groups_row_t_gives_a_reason_and_no_verdict():
    table = AMOUNTS.assign(shop=np.arange(200) % 8)

    result = offline.evaluate(table, "y", models=PAIR, group="shop", **ROW_T)["result"]

    assert result["comparisons"][0]["reasons"]["p_value"]["code"] == "too_few_rows"
    assert [one["reasons"]["could_be_best"]["code"] for one in result["models"]] == ["too_few_rows"] * 2


def test_on_folds_in_time_row_t_holds_its_level_and_has_more_power():
    false, found = (
        np.mean([verdicts(seed, 400, 0.8, 1, weaker=weaker) for seed in range(80)], axis=0) for weaker in (1, 0.5)
    )

    assert false[1] <= 0.1 and found[1] > found[0] + 0.15


def test_the_best_model_is_kept_at_the_stated_confidence_and_a_poor_one_is_not():
    """With no overlap to correct for, the corrected t is the exact paired t."""
    options = Options(METRICS["accuracy"], resampling_of("kfold", 30, 1, 0, 1000), alpha=0.2)
    means, rng = np.array([0] * 8 + [-1.5])[:, None], np.random.default_rng(0)

    kept = np.mean(
        [could_be_best([FoldScores("", one) for one in means + rng.normal(size=(9, 30))], options) for _ in range(300)],
        axis=0,
    )

    # Bonferroni's bound would keep 93%.
    assert kept[:8].mean() == pytest.approx(0.9, abs=0.02) and kept[8] == 0


def test_the_summary_leads_with_the_models_that_could_be_best():
    slow = model("MLPRegressor", "slow", hidden_layer_sizes=[4], solver="lbfgs", alpha=3)
    models = [model("DummyRegressor", "dummy"), model("Ridge", "quick"), slow]

    result = offline.evaluate(AMOUNTS, "y", models=models, features=["a", "b"], cv={"repeats": 2})["result"]
    alone = offline.evaluate(AMOUNTS, "y", models=models[:2], cv={"repeats": 2})["result"]

    assert [one["could_be_best"] for one in result["models"]] == [False, True, True]
    assert " could each be best, and quick is the fastest of them. " in result["summary"]
    assert "(adjusted p" in result["summary"] and "adjusted" not in alone["summary"]
    assert alone["summary"].startswith("Only quick could be best. quick ranks first")


def test_a_finding_is_said_once_for_all_its_models_and_the_worst_comes_first():
    table = mixed_table().assign(copy=lambda frame: frame.y)
    stopped = [model("LogisticRegression", name, max_iter=most) for name, most in (("fine", 500), ("all", 1))]
    models = [*stopped, model("LogisticRegression", "too", max_iter=2), model("KNeighborsClassifier")]

    evaluation = offline.evaluate(table, "y", models=models, cv={"repeats": 2})

    [unconverged] = findings(evaluation, "not_converged")
    assert (unconverged["model"], unconverged["models"]) == ("all", ["all", "too"])
    assert unconverged["message"].endswith("This also concerns too.")
    assert unconverged["evidence"]["by_model"] == {"all": {"folds": 10}, "too": {"folds": 10}}
    assert evaluation["result"]["findings"][0]["code"] == "possible_leak"
