"""Models trained by the caller, and the gate."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.support import offline, referee
from tests.support.api import WAIT, findings, model, ok, refused
from tests.support.inprocess import in_process
from tests.support.servers import wait_until
from tests.support.tables import mixed_table

TABLE = mixed_table(rows=200)
OUTSIDE, INSIDE = {"name": "out/side", "external": True}, model("LogisticRegression", "inside")
CV = {"folds": 3, "repeats": 2}


def put(api, evaluation, predictions, name="out/side"):
    content = predictions if isinstance(predictions, bytes) else predictions.to_csv(index=False).encode()
    return api.put(f"/v1/evaluations/{evaluation['id']}/models/{name}/predictions", content=content, headers=WAIT)


def waiting(api, table=TABLE, models=(OUTSIDE, INSIDE), **request):
    return api.evaluate(table, "y", status="awaiting_predictions", models=list(models), cv=CV, **request)


def test_the_same_model_trained_outside_gets_the_same_scores(both):
    evaluation, features, pieces = waiting(both), TABLE.drop(columns="y"), []
    assert evaluation["awaiting"] == ["out/side"] and evaluation["expires_at"]
    for index, (train, test) in enumerate(both.splits(evaluation)):
        own = referee.pipeline(features, LogisticRegression(), scale=True).fit(features.iloc[train], TABLE.y[train])
        piece = pd.DataFrame(own.predict_proba(features.iloc[test]), columns=["probability_no", "probability_yes"])
        pieces.append(
            piece.assign(row=test, repeat=index // 3, fold=index % 3, prediction=own.predict(features.iloc[test]))
        )
    shuffled = pd.concat(pieces).sample(frac=1, random_state=0).to_parquet(index=False)

    finished = ok(put(both, evaluation, shuffled))

    assert finished["status"] == "succeeded"
    for metric in finished["request"]["metrics"]:
        assert both.scores(finished, metric, "out/side") == pytest.approx(
            both.scores(finished, metric, "inside"), abs=1e-9
        )
    assert [one["external"] for one in finished["result"]["models"]] == [True, False]
    assert [one["model"] for one in findings(finished, "supplied_predictions")] == ["out/side"]
    assert ok(put(both, evaluation, shuffled)) == finished
    assert refused(put(both, evaluation, pd.concat(pieces)), 409)["code"] == "not_awaiting_predictions"


@pytest.mark.parametrize(
    ("table", "inside"),
    [
        (TABLE.assign(y=(TABLE.y == "yes") * 1), INSIDE),
        (TABLE.assign(y=np.where(TABLE.y == "yes", "=1", "None")), INSIDE),
        (mixed_table(classes=3), INSIDE),
        (mixed_table(classes=0), model("Ridge", "inside")),
    ],
)
def test_downloaded_predictions_can_be_supplied_as_they_are(api, table, inside):
    evaluation = waiting(api, table, [OUTSIDE, inside])

    result = ok(put(api, evaluation, api.get(f"/v1/evaluations/{evaluation['id']}/predictions").content))["result"]

    assert result["models"][0]["scores"] == result["models"][1]["scores"]
    assert result["comparisons"][0]["reasons"]["statistic"]["code"] == "identical_scores"


def test_predictions_can_be_replaced_while_another_model_is_awaited(both):
    good = both.frame(both.evaluate(TABLE, "y", models=[INSIDE], cv=CV), "predictions")
    evaluation = waiting(both, models=[OUTSIDE, {"name": "second", "external": True}], metrics=["accuracy"])

    first = ok(put(both, evaluation, good.assign(prediction="no")))
    ok(put(both, evaluation, good.assign(prediction=good.actual)))
    finished = ok(put(both, evaluation, good[["row", "repeat", "fold", "prediction"]], "second"))

    assert (first["status"], first["awaiting"]) == ("awaiting_predictions", ["second"])
    assert both.scores(finished) == [1] * 6


@pytest.fixture(scope="module")
def parked(embedded):
    evaluation = waiting(embedded.api)
    return evaluation, embedded.api.frame(evaluation, "predictions").drop(columns="score")


def changed(column, value):
    return lambda rows: rows.assign(**{column: rows[column].astype(object).mask(rows.index == 4, value)})


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda rows: rows.drop(index=[4, 9]), "2 missing (first: row {row}, repeat 0, fold 0;"),
        (lambda rows: pd.concat([rows, rows[4:5]]), "1 given more than once (first: row {row},"),
        (changed("fold", 2), "1 extra, which the splits do not test there (first: row {row}, repeat 0, fold 2)"),
        (changed("row", 1e30), "1 extra"),
        (changed("prediction", "Yes"), "1 with a label that is not one of ['no', 'yes'] (first: row {row},"),
        (
            changed("probability_yes", np.inf),
            "1 with a value that is missing or not a finite number (first: row {row},",
        ),
        (changed("probability_yes", None), "1 with a value that is missing"),
        (lambda rows: rows.assign(probability_no=rows.probability_no / 2), "400 with probabilities"),
        (lambda rows: rows.drop(columns=["probability_no", "probability_yes"]), "'probability_no'"),
        (lambda rows: rows.drop(columns="prediction"), "'prediction'"),
    ],
)
def test_bad_predictions_are_counted_and_change_nothing(api, parked, spoil, told):
    evaluation, rows = parked

    problem = refused(put(api, evaluation, spoil(rows)))

    assert problem["code"] == "invalid_predictions" and told.format(row=rows.row[4]) in problem["detail"]
    assert api.wait(evaluation) == evaluation and api.folds(evaluation, model="out/side") == []


def rule(metric, require, **bound):
    return {"metric": metric, "require": require, **bound}


GOOD, TWIN = model("LogisticRegression", "good"), model("LogisticRegression", "twin", C=0.9)
POOR, BROKEN = GOOD | {"name": "poor", "features": ["count"]}, model("LogisticRegression", "broken", dual=True)


@pytest.mark.parametrize(
    ("champion", "challenger", "rules", "passed"),
    [
        (
            POOR,
            GOOD,
            [rule("roc_auc", "better"), rule("log_loss", "better"), rule("brier", "not_worse", margin=0.01)],
            [1, 1, 1],
        ),
        (
            GOOD,
            POOR,
            [
                rule("log_loss", "better"),
                rule("log_loss", "not_worse", margin=0.02),
                rule("roc_auc", "at_most", value=0.7),
            ],
            [0, 0, 1],
        ),
        (GOOD, TWIN, [rule("log_loss", "better"), rule("log_loss", "not_worse", margin=0.02)], [0, 1]),
        (GOOD, GOOD | {"name": "same"}, [rule("log_loss", "not_worse", margin=0.5)], [0]),
        (BROKEN, GOOD, [rule("roc_auc", "better"), rule("roc_auc", "at_least", value=0.6)], [0, 1]),
        (GOOD, BROKEN, [rule("roc_auc", "at_least", value=0)], [0]),
    ],
)
def test_a_gate_passes_only_if_every_rule_has_its_evidence(champion, challenger, rules, passed):
    gate = {"champion": champion["name"], "challenger": challenger["name"], "rules": rules}

    for models in ([champion, challenger], [challenger, champion]):
        found = offline.evaluate(TABLE, "y", models=models, cv={"repeats": 2}, gate=gate)["result"]["gate"]

        assert ([one["passed"] for one in found["rules"]], found["passed"]) == (passed, all(passed))
        assert all(one["summary"] for one in found["rules"])


def test_a_bound_is_judged_on_the_interval_not_the_mean():
    request = {"models": [GOOD], "cv": {"repeats": 2}}
    low, _ = offline.evaluate(TABLE, "y", **request)["result"]["models"][0]["scores"]["roc_auc"]["interval"]
    rules = [rule("roc_auc", "at_least", value=low + step) for step in (-1e-6, 1e-6)]

    gate = offline.evaluate(TABLE, "y", **request, gate={"challenger": "good", "rules": rules})["result"]["gate"]

    assert [one["passed"] for one in gate["rules"]] == [True, False]


def test_a_win_inside_the_margin_is_not_better():
    gate = {"champion": "poor", "challenger": "good", "rules": [rule("roc_auc", "better")]}
    request = {"models": [POOR, GOOD], "cv": {"repeats": 2}, "compare": {"margin": 0.9}}

    result = offline.evaluate(TABLE, "y", **request, gate=gate)["result"]

    assert result["comparisons"][0]["significant"] and not result["gate"]["passed"]


def test_waiting_for_predictions_ends_when_it_expires(tmp_path):
    with in_process(tmp_path, max_awaiting_seconds=0.2, lease_seconds=0.4) as service:
        path = f"/v1/evaluations/{ok(service.api.submit(TABLE, 'y', models=[OUTSIDE]), 202)['id']}"

        ended = wait_until(lambda: (found := ok(service.api.get(path)))["status"] == "failed" and found)

        assert ended["error"]["code"] == "predictions_expired" and "out/side" in ended["error"]["message"]
        assert refused(put(service.api, ended, b"row,repeat,fold,prediction\n"), 409)
