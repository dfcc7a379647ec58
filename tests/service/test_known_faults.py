"""Faults that people have reported in other tools' lists of splits and predictions. The rest are tested in core."""

import numpy as np

from tests.support.api import findings, model

MAJORITY = [model("DummyClassifier")]
PLAIN = {"shuffle": False}
LOGISTIC, LINEAR = [model("LogisticRegression")], [model("LinearRegression")]


def counted(labels, **columns):
    return {"x": range(len(labels)), **columns, "y": labels}


def run(api, labels, models, metrics, *, cv=PLAIN, **more):
    return api.evaluate(
        labels if isinstance(labels, dict) else counted(labels), "y", cv=cv, models=models, metrics=metrics, **more
    )


def test_rows_without_a_target_are_counted_and_the_rest_keep_their_numbers(api):
    evaluation = run(api, [None] + ["a", "b"] * 9 + [None], LOGISTIC, ["accuracy"])

    assert findings(evaluation, "rows_without_target")[0]["evidence"] == {"rows": 2, "first_rows": [0, 19]}
    assert evaluation["plan"]["labels"] == ["a", "b"]
    assert sorted(api.frame(evaluation, "predictions").row) == list(range(1, 19))


def test_groups_reach_the_inner_folds(api):
    table, tuned = counted([0, 1] * 20, g=np.repeat(range(10), 4)), LOGISTIC[0] | {"tune": {"grid": {"C": [0.1, 1]}}}

    splits = api.frame(run(api, table, [tuned], ["accuracy"], group="g"), "splits", inner=True)

    sides = splits.fillna({"inner_fold": -1}).groupby(["fold", splits.row // 4])[["role", "inner_fold"]].nunique()
    assert len(sides) == 50 and (sides == 1).all(axis=None)
    assert set(splits.inner_fold.dropna()) == set(range(5))


def test_predictions_are_listed_for_forward_and_repeated_splits(api):
    forward = run(api, np.arange(12) / 7, LINEAR, ["mae"], cv={"scheme": "time_series", "folds": 3})
    repeated = run(api, np.arange(12) / 7, LINEAR, ["mae"], cv={"folds": 3, "repeats": 2})

    assert list(api.frame(forward, "predictions").row) == list(range(3, 12))
    assert forward["plan"]["rows_never_tested"] == 3
    by_repeat = api.frame(repeated, "predictions").groupby("repeat").row
    assert [sorted(rows) for _, rows in by_repeat] == [list(range(12))] * 2


def test_models_share_their_folds(api):
    evaluation = run(api, [0, 1] * 10, LOGISTIC + MAJORITY, ["accuracy"], cv={"repeats": 2})

    places = [
        rows[["repeat", "fold", "row"]].to_numpy().tolist()
        for _, rows in api.frame(evaluation, "predictions").groupby("model")
    ]

    assert places[0] == places[1] == api.frame(evaluation, "splits")[["repeat", "fold", "row"]].to_numpy().tolist()
