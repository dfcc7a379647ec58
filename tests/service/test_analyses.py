"""Strict tests, adaptive repeats, learning curves and rankings, which take several stages or evaluations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support.api import model, ok, refused, score
from tests.support.tables import mixed_table

STRONG, WEAK = model("GaussianNB", "strong"), model("GaussianNB", "weak") | {"features": ["count"]}
TABLE = mixed_table(rows=400)


@pytest.mark.parametrize(
    ("test", "cv", "metric", "fits"),
    [
        ("half_sample_t", {"folds": 2, "repeats": 2}, "accuracy", 4 + 20 * 2),
        ("conservative_z", {"scheme": "holdout", "repeats": 2}, "roc_auc", 21 * 2),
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
        frame,
        "y",
        models=[model("Ridge")],
        cv={"repeats": 4},
        analyses={"learning_curve": {"fractions": [0.3, 0.6, 1]}},
    )

    (curve,) = evaluation["result"]["analyses"]["learning_curve"]["models"]
    means = [point["mean"] for point in curve["points"]]
    assert [point["train_size"] for point in curve["points"]] == pytest.approx([36, 72, 120])
    assert means == sorted(means, reverse=True) and means[2] == pytest.approx(np.mean(both.scores(evaluation)[:15]))
    assert 0 < curve["missing_rows_cost"] < means[1] - means[2]


def test_models_are_ranked_across_datasets(both):
    extra = [model("DummyClassifier", "once")]
    quick = {"cv": {"folds": 2, "repeats": 1}, "metrics": ["roc_auc"]}
    ids = [
        both.evaluate(mixed_table(seed), "y", models=[STRONG, WEAK, *extra * (seed == 0)], **quick)["id"]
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
