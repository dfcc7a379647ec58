"""The sentences that say what to do with a result, and what a race says of its losers."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from foldwise.core.experiment.identity import versions
from foldwise.report.code_spans import pieces_of
from foldwise_client.decision import decision_of
from foldwise_client.digits import Digits
from tests.support import offline
from tests.support.api import model

ONCE = {"folds": 3, "repeats": 1}
LINEAR = model("LogisticRegression", "linear")
FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=list("abcd"))
TABLE = FEATURES.assign(y=np.where(FEATURES.sum(axis=1) > 0, "yes", "no"), loan=np.arange(300.0) + 1)


def decision(**request):
    evaluation = offline.evaluate(TABLE, cv=ONCE, **request)
    return decision_of(SimpleNamespace(request=evaluation["request"], result=evaluation.result))


def test_a_plain_comparison_has_no_decision():
    assert decision(models=[LINEAR]) is None


def test_costs_from_a_column_are_named_and_a_negative_cost_is_a_gain():
    costs = {
        "false_negative": {"column": "loan"},
        "false_positive": 0,
        "true_negative": {"column": "loan", "times": -2},
    }

    rule, price, named_costs = decision(models=[LINEAR | {"threshold": {"metric": "cost"}}], costs=costs).lines

    assert "no one threshold" in rule and price.endswith("which is a gain.")
    assert named_costs == "Here a missed 'yes' costs the row's 'loan'; a row rightly left alone costs -2 times 'loan'."


def test_a_recommendation_points_to_a_warning():
    ship = {"models": [LINEAR], "analyses": {"final_fit": {}}}
    leaking = offline.evaluate(TABLE.assign(copy=TABLE.y), cv=ONCE, **ship)

    assert decision(features=["a", "b"], **ship).advice == "The model to ship is linear."
    assert (
        "but read the warning" in decision_of(SimpleNamespace(request=leaking["request"], result=leaking.result)).advice
    )


def test_a_model_to_ship_that_does_not_rank_first_is_given_its_own_score():
    models = [LINEAR | {"name": f"without {column}", "exclude": [column]} for column in "ab"]
    asked = {"models": models, "features": ["a", "b"], "metrics": ["brier"], "cv": ONCE}
    first, second = sorted(offline.evaluate(TABLE, **asked).result.models, key=lambda one: one.rank)

    def sentences(shipped):
        evaluation = offline.evaluate(TABLE, **asked, analyses={"final_fit": {"model": shipped.name}})
        return decision_of(SimpleNamespace(request=evaluation["request"], result=evaluation.result)).sentences

    (sentence,) = sentences(second)
    assert sentence.startswith(f"Its brier is {second.scores['brier'].mean:.3f} (on new data, ")
    assert sentences(first) == []


def test_a_model_that_failed_the_gate_is_not_recommended():
    gate = {"challenger": "dummy", "rules": [{"metric": "accuracy", "require": "at_least", "value": 0.9}]}

    lines = decision(models=[model("DummyClassifier", "dummy")], gate=gate, analyses={"final_fit": {}}).lines

    assert lines == ["The final fit is of dummy, which failed the gate."]


@pytest.mark.parametrize(("metric", "sign"), [("accuracy", 1), ("brier", -1)])
def test_a_dropped_model_is_measured_against_the_leader_on_its_own_folds(metric, sign):
    models = [LINEAR, model("DummyClassifier", "dummy"), model("DecisionTreeClassifier", "stump", max_depth=1)]

    raced = offline.evaluate(TABLE, models=models, metrics=[metric], cv={"race": True, "repeats": 2})

    assert raced.result.summary.startswith("linear won the race.")
    for loser in raced.result.models[1:]:
        leaders_mean = np.mean(offline.scores(raced, model="linear")[: loser.dropped_after])
        own_mean = np.mean(offline.scores(raced, model=loser.name))
        assert loser.lost_to.model == "linear" and loser.lost_to.mean == pytest.approx(leaders_mean)
        assert loser.lost_to.by == pytest.approx(sign * (leaders_mean - own_mean))


def test_a_model_of_our_own_leaves_the_version_of_foldwise_known():
    series = pd.DataFrame({"day": range(60), "y": np.arange(60) % 7 + 0.5})

    _, experiment = offline.experiment_of(series, time="day", features=["day"], models=[model("SeasonalNaive")])

    assert versions(experiment)["foldwise"][0].isdigit()


def test_small_importances_are_plain_decimals():
    digits = Digits.of_largest([0.2, 9.4e-5])

    assert [digits(0.2), digits(9.4e-3), digits(-9.4e-5)] == ["0.200", "0.009", "0.000"]


def test_only_the_services_own_backticks_are_code():
    message = "a`b`'s column '`x`' isn't in `features`, nor in the models' `exclude`."

    pieces = list(pieces_of(message, names=["a`b`"]))

    assert [piece.text for piece in pieces if piece.is_code] == ["features", "exclude"]
    assert pieces[0].text == "a`b`'s column '`x`' isn't in "
