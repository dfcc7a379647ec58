"""Default preprocessing keeps what the table declared, reads text in any script, and says what it changed."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.support import objects, offline, referee
from tests.support.api import findings, model

NOISE = np.random.default_rng(0).normal(size=(3, 120))
NUMBERS = pd.DataFrame({"a": NOISE[0], "b": NOISE[1], "y": (NOISE[0] + NOISE[2] > 0).astype(int)})


@pytest.mark.parametrize(
    ("filler", "good", "poor", "space"),
    [
        ("这家店的东西我们今天买了还有一些", "很好", "太差", ""),
        ("このみせのしなものをきょうかいました", "最高", "残念", ""),
        (["यह", "सामान", "आज", "मिला", "दुकान", "से", "हमें"], "दिल", "दाल", " "),
    ],
    ids=["Chinese", "Japanese", "Hindi"],
)
def test_the_words_of_any_script_are_learned(filler, good, poor, space):
    rng = np.random.default_rng(0)
    reviews = []
    for is_good in NUMBERS.y:
        before, after = rng.choice(list(filler), (2, 4))
        reviews.append(space.join([*before, good if is_good else poor, *after]))
    table = pd.DataFrame({"review": reviews, "y": NUMBERS.y})

    evaluation = offline.evaluate(table, text="review", models=[model("LogisticRegression")], cv=objects.QUICK)

    assert min(offline.scores(evaluation, "roc_auc")) > 0.98
    assert objects.at_home(objects.taken_away(evaluation), table, evaluation, "roc_auc").min() > 0.98


@pytest.mark.parametrize(("frequency", "per_year"), [("M", 12), ("Q", 4)])
def test_months_and_quarters_have_seasons_like_any_date(frequency, per_year):
    periods = pd.period_range("2015-01", periods=120, freq=frequency).astype(str)
    season = 10 * np.sin(np.arange(120) * 2 * np.pi / per_year)
    table = pd.DataFrame({"period": periods, "y": season + NOISE[0]})
    seasonal = model("Ridge") | {"preprocessing": {"dates": "parts"}}

    evaluation = offline.evaluate(table, models=[seasonal], metrics=["r2"], cv=objects.QUICK)

    assert min(offline.scores(evaluation)) > 0.9
    assert not findings(evaluation, "identifier_column")
    taken_away = objects.taken_away(evaluation)
    assert objects.at_home(taken_away, table, evaluation, "r2") == pytest.approx(offline.scores(evaluation), abs=1e-6)


def test_ordinal_encoding_follows_the_order_that_a_category_declares():
    levels = ["low", "medium", "high"]
    ranks = np.arange(120) % 3
    table = pd.DataFrame({"size": pd.Categorical.from_codes(ranks, levels, ordered=True), "y": 5 * ranks + NOISE[0]})
    by_rank = model("Ridge") | {"preprocessing": {"encode": "ordinal", "scale": "none"}}

    evaluation = offline.evaluate(table, typed=True, models=[by_rank], metrics=["r2"], cv=objects.QUICK)

    home = make_pipeline(make_column_transformer((OrdinalEncoder(categories=[levels]), ["size"])), Ridge())
    assert offline.scores(evaluation) == pytest.approx(objects.at_home(home, table, evaluation, "r2"))


def test_a_bare_estimator_gets_default_preprocessing_and_one_finding_says_so():
    models = [LogisticRegression(), SVC(), DecisionTreeClassifier(), make_pipeline(LogisticRegression())]

    evaluation = objects.evaluate(NUMBERS, models, metrics=["roc_auc"])

    home = make_pipeline(StandardScaler(), LogisticRegression())
    assert offline.scores(evaluation) == pytest.approx(objects.at_home(home, NUMBERS, evaluation, "roc_auc"))
    [finding] = findings(evaluation, "default_preprocessing")
    assert finding["evidence"]["changes"] == {name: ["scaled the numbers"] for name in ("LogisticRegression", "SVC")}


def test_a_plain_value_for_a_parameter_that_could_hold_an_object_keeps_the_estimator_bare():
    table = NUMBERS.assign(colour=np.where(NOISE[1] > 0, "red", "blue"))
    booster = GradientBoostingClassifier(n_estimators=3, init="zero", random_state=0)

    evaluation = objects.evaluate(table, [booster], metrics=["accuracy"])

    home = referee.pipeline(table.drop(columns="y"), booster, scale=False)
    assert offline.scores(evaluation) == pytest.approx(objects.at_home(home, table, evaluation, "accuracy"))


def test_a_table_of_a_date_and_a_value_is_told_why_it_has_no_features():
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=120), "y": NOISE[0]})

    refusal = offline.refusal(table, time="day", models=[{"estimator": "Ridge"}])

    assert "'day' is the time" in refusal.message
    assert "`features` to ['day']" in refusal.remedy
    assert offline.preview(table, time="day", features=["day"])["request"]["features"] == ["day"]
