"""Strict tests, adaptive repeats, analyses and rankings, through HTTP."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score

from tests.support.api import findings, model, ok, refused, score
from tests.support.tables import mixed_table

STRONG, WEAK = model("GaussianNB", "strong"), model("GaussianNB", "weak") | {"features": ["count"]}
PAIR = {"models": [STRONG, WEAK], "cv": {"repeats": 2}}
TABLE = mixed_table(rows=400)


@pytest.mark.parametrize(
    ("test", "cv", "metric", "fits"),
    [
        ("half_sample_t", {"folds": 3, "repeats": 2}, "accuracy", 6 + 20 * 3),
        ("conservative_z", {"scheme": "holdout", "repeats": 3}, "roc_auc", 21 * 3),
        (None, {"scheme": "5x2"}, "roc_auc", 10),
        ("mcnemar", {"scheme": "holdout", "repeats": 1, "test_fraction": 0.5}, "accuracy", 1),
        ("delong", {"scheme": "holdout", "repeats": 1, "test_fraction": 0.5}, "roc_auc", 1),
    ],
)
def test_each_test_finds_a_clear_winner_on_its_own_plan(api, test, cv, metric, fits):
    evaluation = api.evaluate(TABLE, "y", models=[STRONG, WEAK], cv=cv, metrics=[metric], compare={"test": test})

    (found,) = evaluation["result"]["comparisons"]
    assert (found["test"], found["verdict"]) == (test or "5x2_f", "a_better")
    assert evaluation["progress"]["fits_done"] == 2 * fits


def test_one_split_gives_a_score_and_no_default_verdict(api):
    evaluation = api.evaluate(TABLE, "y", models=[STRONG, WEAK], cv={"scheme": "holdout", "repeats": 1})

    (found,) = evaluation["result"]["comparisons"]
    assert (found["verdict"], found["reasons"]["p_value"]["code"]) == ("inconclusive", "single_split")
    assert found["difference"] > 0.1 and score(evaluation)["interval"] is None


def test_a_baseline_narrows_the_family(api):
    models = [STRONG, WEAK, model("LogisticRegression", "linear")]

    found = api.evaluate(TABLE, "y", **PAIR | {"models": models}, compare={"baseline": "weak"})["result"]["comparisons"]

    assert [(one["a"], one["b"], one["verdict"]) for one in found] == [
        ("strong", "weak", "a_better"),
        ("weak", "linear", "b_better"),
    ]
    assert min(one["p_adjusted"] for one in found) == pytest.approx(2 * min(one["p_value"] for one in found))


def test_until_adds_repeats_to_the_margin_and_keeps_the_first(both):
    request = {"models": [STRONG], "metrics": ["accuracy"], "reuse": False}
    fixed = both.evaluate(mixed_table(), "y", cv={"folds": 2}, **request)
    margin = 0.7 * score(fixed)["partition_margin"]

    adaptive = both.evaluate(mixed_table(), "y", cv={"folds": 2, "until": {"margin": margin}}, **request)

    scores, repeats = both.scores(adaptive), adaptive["plan"]["distinct_partitions"]
    means = np.reshape(scores, (repeats, 2)).mean(axis=1)
    assert 10 < repeats < 100 and scores[:20] == both.scores(fixed)
    assert stats.t.ppf(0.975, repeats - 1) * stats.sem(means) == pytest.approx(score(adaptive)["partition_margin"])
    assert score(adaptive)["partition_margin"] <= margin
    assert adaptive["progress"]["fits_done"] == adaptive["progress"]["fits_total"] == len(both.splits(adaptive))


def test_a_learning_curve_shows_what_fewer_rows_cost(both):
    points = np.random.default_rng(0).normal(size=(150, 21))
    frame = pd.DataFrame(points[:, 1:]).add_prefix("x").assign(y=points.sum(axis=1))

    evaluation = both.evaluate(
        frame, "y", models=[model("Ridge")], analyses={"learning_curve": {"fractions": [0.3, 0.6, 1]}}
    )

    (curve,) = evaluation["result"]["analyses"]["learning_curve"]["models"]
    means = [point["mean"] for point in curve["points"]]
    assert [point["train_size"] for point in curve["points"]] == pytest.approx([36, 72, 120])
    assert means == sorted(means, reverse=True) and means[2] == pytest.approx(np.mean(both.scores(evaluation)[:15]))
    assert 0 < curve["missing_rows_cost"] < means[1] - means[2]


def test_permuted_labels_tell_signal_from_none(api):
    asked = {"permutation_test": {"permutations": 19}}

    evaluation = api.evaluate(TABLE, "y", models=[STRONG, WEAK], cv={"folds": 2, "repeats": 1}, analyses=asked)

    strong, weak = evaluation["result"]["analyses"]["permutation_test"]["models"]
    assert (strong["p_value"], strong["observed"]) == (1 / 20, pytest.approx(score(evaluation)["mean"]))
    assert strong["permuted_mean"] == pytest.approx(0.5, abs=0.03) and weak["p_value"] > 0.1


def test_the_corrected_winner_stands_beside_the_picked_one(api):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 12))).add_prefix("x").assign(y=[0, 1] * 40)
    models = [model("GaussianNB", name) | {"features": [name]} for name in frame.columns[:-1]]

    result = api.evaluate(
        frame, "y", models=models, cv={"repeats": 1}, analyses={"selection_bias": {"bootstraps": 100}}
    )["result"]

    found = result["analyses"]["selection_bias"]
    assert found["winner"] == next(one["name"] for one in result["models"] if one["rank"] == 1)
    assert (
        found["corrected_score"] == pytest.approx(found["winner_score"] - found["optimism"])
        and found["optimism"] > 0.03
    )


def test_a_challenger_that_wins_overall_is_seen_to_lose_in_one_region(api):
    rng = np.random.default_rng(0)
    region = np.repeat(["north", "south", "island"], [700, 190, 10])
    old, new = rng.normal(size=(2, 900))
    frame = pd.DataFrame(
        {"old": old, "new": new, "region": region, "y": (np.where(region == "south", old, new) > 0) * 1}
    )
    request = {
        "models": [model("GaussianNB", name) | {"features": [name]} for name in ("old", "new")],
        "metrics": ["accuracy"],
    }

    evaluation, harmless = (
        api.evaluate(frame.assign(parity=frame.index % 2), "y", **request, analyses={"segments": {"columns": [column]}})
        for column in ("region", "parity")
    )

    island, north, south = evaluation["result"]["analyses"]["segments"]["segments"]
    assert evaluation["result"]["comparisons"][0]["verdict"] == north["comparisons"][0]["verdict"] == "b_better"
    assert (south["value"], south["rows"], south["comparisons"][0]["verdict"]) == ("south", 190, "a_better")
    assert (island["too_small"], island["comparisons"]) == (True, [])
    p_values = [(one["comparisons"][0]["p_value"], one["comparisons"][0]["p_adjusted"]) for one in (north, south)]
    assert min(p_values)[1] == 2 * min(p_values)[0]
    rows = api.frame(evaluation, "predictions", model="new").query("700 <= row < 890")
    assert south["scores"]["new"] == pytest.approx(accuracy_score(rows.actual, rows.prediction))
    assert findings(evaluation, "segment_reversal")[0]["evidence"]["value"] == "south"
    assert not findings(harmless, "segment_reversal")


def test_models_are_ranked_across_datasets(both):
    extra = [model("DummyClassifier", "once")]
    ids = [
        both.evaluate(mixed_table(seed), "y", models=[STRONG, WEAK, *extra * (seed == 0)], cv={"repeats": 1})["id"]
        for seed in range(6)
    ]

    ranking, short = (ok(both.post("/v1/rankings", json={"evaluation_ids": chosen}), 201) for chosen in (ids, ids[1:]))

    assert [(one["name"], one["mean_rank"]) for one in ranking["models"]] == [("strong", 1), ("weak", 2)]
    assert (ranking["comparisons"][0]["p_value"], ranking["comparisons"][0]["verdict"]) == (2 / 2**6, "a_better")
    assert [[one["code"] for one in answer["findings"]] for answer in (ranking, short)] == [
        ["models_left_out"],
        ["few_datasets"],
    ]
    assert ok(both.get(f"/v1/rankings/{ranking['id']}")) == ranking
    assert refused(both.post("/v1/rankings", json={"evaluation_ids": [ids[0], *ids]}))["code"] == "same_dataset"


def test_a_model_without_scores_in_a_segment_does_not_silence_the_others(api):
    models, asked = [STRONG, model("LogisticRegression"), model("DummyClassifier")], {"segments": {"columns": ["half"]}}

    evaluation = api.evaluate(
        TABLE.assign(half=TABLE.index % 2), "y", **PAIR | {"models": models}, metrics=["mcc"], analyses=asked
    )

    for segment in evaluation["result"]["analyses"]["segments"]["segments"]:
        assert [one["p_value"] is not None for one in segment["comparisons"]] == [True, False, False]


@pytest.mark.parametrize("roles", [{"group": "g"}, {"weight": "w"}])
def test_a_perfect_score_on_few_independent_rows_has_a_wide_interval(api, roles):
    row = np.arange(1800)
    frame = pd.DataFrame({"x": row // 150 % 2, "y": row // 150 % 2, "g": row // 150, "w": 1.0 * (row % 50 == 0)})
    request = {"features": ["x"], "models": [model("DecisionTreeClassifier")], "metrics": ["accuracy"]}

    low, high = score(api.evaluate(frame, "y", cv={"folds": 2}, **request, **roles))["interval"]

    size, freedom = (12, 11) if "group" in roles else (36, 19)
    assert (low, high) == pytest.approx((size / (size + stats.t.ppf(0.975, freedom) ** 2), 1))
