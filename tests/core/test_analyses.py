"""Verdicts, analyses and intervals on tables whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score

from tests.support import offline
from tests.support.api import findings, model, score
from tests.support.tables import mixed_table

STRONG, WEAK = model("GaussianNB", "strong"), model("GaussianNB", "weak") | {"features": ["count"]}
PAIR = {"models": [STRONG, WEAK], "cv": {"repeats": 2}}
TABLE = mixed_table(rows=400)


def test_one_split_gives_a_verdict_from_its_rows_and_no_resolution():
    evaluation = offline.evaluate(TABLE, "y", models=[STRONG, WEAK], cv={"scheme": "holdout", "repeats": 1})

    (found,) = evaluation["result"]["comparisons"]
    assert (found["test"], found["verdict"]) == ("paired_rows", "a_better")
    assert score(evaluation)["reasons"]["partition_sd"]["code"] == "single_repeat"


def test_a_baseline_narrows_the_family():
    models = [STRONG, WEAK, model("LogisticRegression", "linear")]

    found = offline.evaluate(TABLE, "y", **PAIR | {"models": models}, compare={"baseline": "weak"})["result"][
        "comparisons"
    ]

    assert [(one["a"], one["b"], one["verdict"]) for one in found] == [
        ("strong", "weak", "a_better"),
        ("weak", "linear", "b_better"),
    ]
    assert min(one["p_adjusted"] for one in found) == pytest.approx(2 * min(one["p_value"] for one in found))


def test_permuted_labels_tell_signal_from_none():
    asked = {"permutation_test": {"permutations": 19}}

    evaluation = offline.evaluate(
        TABLE, "y", models=[STRONG, WEAK], cv={"folds": 2, "repeats": 1}, metrics=["roc_auc"], analyses=asked
    )

    strong, weak = evaluation["result"]["analyses"]["permutation_test"]["models"]
    assert (strong["p_value"], strong["observed"]) == (1 / 20, pytest.approx(score(evaluation)["mean"]))
    assert strong["permuted_mean"] == pytest.approx(0.5, abs=0.03) and weak["p_value"] > 0.1


def test_the_corrected_winner_stands_beside_the_picked_one():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 12))).add_prefix("x").assign(y=[0, 1] * 40)
    models = [model("GaussianNB", name) | {"features": [name]} for name in frame.columns[:-1]]

    result = offline.evaluate(
        frame,
        "y",
        models=models,
        metrics=["roc_auc"],
        cv={"repeats": 1},
        analyses={"selection_bias": {"bootstraps": 100}},
    )["result"]

    found = result["analyses"]["selection_bias"]
    assert found["winner"] == next(one["name"] for one in result["models"] if one["rank"] == 1)
    assert (
        found["corrected_score"] == pytest.approx(found["winner_score"] - found["optimism"])
        and found["optimism"] > 0.03
    )


def test_a_challenger_that_wins_overall_is_seen_to_lose_in_one_region():
    rng = np.random.default_rng(0)
    region = np.repeat(["north", "south", "island"], [700, 190, 10])
    old, new = rng.normal(size=(2, 900))
    frame = pd.DataFrame(
        {"old": old, "new": new, "region": region, "y": (np.where(region == "south", old, new) > 0) * 1}
    )
    request = {
        "models": [model("GaussianNB", name) | {"features": [name]} for name in ("old", "new")],
        "metrics": ["accuracy"],
        "cv": {"repeats": 2},
    }

    evaluation, harmless = (
        offline.evaluate(
            frame.assign(parity=frame.index % 2), "y", **request, analyses={"segments": {"columns": [column]}}
        )
        for column in ("region", "parity")
    )

    island, north, south = evaluation["result"]["analyses"]["segments"]["segments"]
    assert evaluation["result"]["comparisons"][0]["verdict"] == north["comparisons"][0]["verdict"] == "b_better"
    assert (south["value"], south["rows"], south["comparisons"][0]["verdict"]) == ("south", 190, "a_better")
    assert (island["too_small"], island["comparisons"]) == (True, [])
    p_values = [(one["comparisons"][0]["p_value"], one["comparisons"][0]["p_adjusted"]) for one in (north, south)]
    assert min(p_values)[1] == 2 * min(p_values)[0]
    rows = offline.frame(evaluation, "predictions", model="new").query("700 <= row < 890")
    assert south["scores"]["new"] == pytest.approx(accuracy_score(rows.actual, rows.prediction))
    assert findings(evaluation, "segment_reversal")[0]["evidence"]["value"] == "south"
    assert not findings(harmless, "segment_reversal")


def test_a_model_without_scores_in_a_segment_does_not_silence_the_others():
    models, asked = [STRONG, model("LogisticRegression"), model("DummyClassifier")], {"segments": {"columns": ["half"]}}

    evaluation = offline.evaluate(
        TABLE.assign(half=TABLE.index % 2), "y", **PAIR | {"models": models}, metrics=["mcc"], analyses=asked
    )

    for segment in evaluation["result"]["analyses"]["segments"]["segments"]:
        assert [one["p_value"] is not None for one in segment["comparisons"]] == [True, False, False]


@pytest.mark.parametrize("roles", [{"group": "g"}, {"weight": "w"}])
def test_a_perfect_score_on_few_independent_rows_has_a_wide_interval(roles):
    row = np.arange(1800)
    frame = pd.DataFrame({"x": row // 150 % 2, "y": row // 150 % 2, "g": row // 150, "w": 1.0 * (row % 50 == 0)})
    request = {"features": ["x"], "models": [model("DecisionTreeClassifier")], "metrics": ["accuracy"]}

    low, high = score(offline.evaluate(frame, "y", cv={"folds": 2}, **request, **roles))["interval"]

    size, freedom = (12, 11) if "group" in roles else (36, 19)
    assert (low, high) == pytest.approx((size / (size + stats.t.ppf(0.975, freedom) ** 2), 1))
