"""Faults that people have reported in other cross-validation tools, each with a small input and its right result."""

import numpy as np
import pytest

from tests.support import offline
from tests.support.api import findings, model, score

PLAIN = {"shuffle": False}
LOGISTIC, LINEAR = [model("LogisticRegression")], [model("LinearRegression")]
MAJORITY, MEAN = [model("DummyClassifier")], [model("DummyRegressor")]
RARE = ["a"] * 10 + ["b"] * 10 + ["c"] * 2


def counted(labels, **columns):
    return {"x": range(len(labels)), **columns, "y": labels}


def run(labels, models, metrics, *, cv=PLAIN, **more):
    return offline.evaluate(
        labels if isinstance(labels, dict) else counted(labels), "y", cv=cv, models=models, metrics=metrics, **more
    )


def test_a_class_rarer_than_k_is_named_and_keeps_its_rows():
    evaluation = run(RARE, LOGISTIC, ["accuracy"])

    for answer in (evaluation, offline.preview(counted(RARE), "y", cv=PLAIN)):
        assert findings(answer, "rare_class")[0]["evidence"] == {"classes": {"c": 2}, "folds": 5, "largest_folds": 2}
    assert sum(fold["test_size"] for fold in offline.folds(evaluation)) == 22


def test_auc_on_one_class_is_null_and_the_mean_says_what_it_covers():
    evaluation = run([0] * 17 + [1] * 3, LOGISTIC, ["roc_auc"])

    assert offline.scores(evaluation) == [None, None, 1, 1, 1]
    assert offline.folds(evaluation)[0]["reasons"]["roc_auc"]["code"] == "one_class"
    assert (score(evaluation)["mean"], score(evaluation)["folds_scored"], score(evaluation)["interval"]) == (1, 3, None)


def test_log_loss_is_defined_when_a_test_fold_lacks_a_class():
    evaluation = run(RARE, MAJORITY, ["log_loss"])

    with_c, without_c = -(4 * np.log(8 / 17) + np.log(1 / 17)) / 5, -np.log(8 / 18)
    assert offline.scores(evaluation) == pytest.approx([with_c] * 2 + [without_c] * 3)


def test_a_failure_is_never_a_score():
    models = [model("KNeighborsClassifier", n_neighbors=17), *LOGISTIC]

    failed, other = run([0, 1] * 10, models, ["accuracy"])["result"]["models"]

    assert (failed["status"], failed["scores"], failed["rank"], other["rank"]) == ("failed", {}, None, 1)
    assert "n_neighbors" in failed["error"]["message"]


def test_precision_with_nothing_predicted_positive_is_null():
    folds = offline.folds(run([0] * 15 + [1] * 5, MAJORITY, ["precision", "f1"]))

    assert [fold["scores"] for fold in folds] == [{"precision": None, "f1": 0}] * 5
    assert {fold["reasons"]["precision"]["code"] for fold in folds} == {"class_never_predicted"}


def test_r2_under_leave_one_out_is_only_pooled():
    evaluation = run([3, 1, 4, 1, 5, 9, 2, 6], LINEAR, ["r2"], cv={"scheme": "leave_one_out"}, task="regression")

    assert offline.scores(evaluation) == [None] * 8
    assert (score(evaluation)["mean"], score(evaluation)["pooled"]) == (None, pytest.approx(-0.250, abs=5e-4))


def test_pooled_auc_under_leave_one_out_comes_with_a_warning():
    evaluation = run([0, 1] * 10, MAJORITY, ["roc_auc"], cv={"scheme": "leave_one_out"})

    assert (score(evaluation)["mean"], score(evaluation)["pooled"]) == (None, 0)
    assert findings(evaluation, "pooled_ranks_biased")[0]["severity"] == "warning"


def test_mape_with_a_zero_target_is_undefined():
    first, second, *_ = offline.folds(run(range(10), MEAN, ["mape"], task="regression"))

    assert first["scores"]["mape"] is None and first["reasons"]["mape"]["message"].startswith("1 test row")
    assert second["scores"]["mape"] == pytest.approx((3 / 2 + 2 / 3) / 2)


def test_the_positive_label_is_stated_checked_and_used():
    always_yes, labels = [model("DummyClassifier", strategy="constant", constant="yes")], ["no", "yes"] * 10

    default, chosen = (run(labels, always_yes, ["f1"], positive_label=label) for label in (None, "no"))

    assert (default["request"]["positive_label"], score(default)["mean"]) == ("yes", pytest.approx(2 / 3))
    assert (chosen["request"]["positive_label"], score(chosen)["mean"]) == ("no", 0)
    assert offline.preview(counted([2, 10] * 10), "y")["request"]["positive_label"] == "10"
    assert "'yes'" in offline.refusal(counted(labels), "y", positive_label="Yes").remedy


def test_errors_are_positive():
    found = score(run([0, 2] * 5, MEAN, ["mae"], task="regression"))

    assert (found["mean"], found["higher_is_better"]) == (1, False)


def test_weights_reach_both_the_fit_and_the_score():
    table = counted([0, 1] * 10, w=[1, 9] * 10)

    evaluation = run(table, MAJORITY, ["accuracy"], weight="w")

    assert (score(evaluation)["mean"], evaluation["request"]["features"]) == (pytest.approx(0.9), ["x"])
    refusal = offline.refusal(table, "y", weight="w", models=[model("KNeighborsClassifier")])
    assert refusal.code == "weights_not_supported"


def test_whole_number_prices_are_amounts():
    prices = [100_000 + 1000 * step for step in range(30)]
    selecting = [LINEAR[0] | {"preprocessing": {"steps": [{"transformer": "SelectKBest", "params": {"k": 1}}]}}]

    evaluation = run(counted(prices, noise=np.sin(prices)) | {"x": np.arange(30) ** 1.01}, selecting, ["r2"])

    assert (evaluation["request"]["task"], score(evaluation)["mean"]) == ("regression", pytest.approx(1, abs=0.02))


def test_the_spread_divides_by_k():
    evaluation = run([1, 1, 1, 0, 1, 1], MAJORITY, ["accuracy"], cv={"scheme": "kfold", "folds": 3, **PLAIN})

    assert offline.scores(evaluation) == [1, 0.5, 1]
    assert score(evaluation)["fold_sd"] == pytest.approx(np.sqrt(1 / 18))


def test_a_level_seen_only_in_the_test_fold_is_all_zeros():
    table = {"colour": [*["red", "blue"] * 9, "red", "green"], "y": [0, 1] * 10}

    evaluation = run(table, LOGISTIC, ["accuracy"])

    assert offline.scores(evaluation)[:4] == [1] * 4 and offline.scores(evaluation)[4] is not None
    assert offline.frame(evaluation, "predictions").probability_1.iloc[-1] == pytest.approx(0.5, abs=1e-3)


def test_punctuation_in_column_names_reaches_no_model():
    table = {"dose [mg]": [0, 5] * 20, "a:b, <c>": range(40), "y": [0, 1] * 20}
    models = [model("LGBMClassifier", n_estimators=5, min_child_samples=2), model("XGBClassifier", n_estimators=5)]

    evaluation = run(table, models, ["accuracy"])

    assert evaluation["request"]["features"] == ["dose [mg]", "a:b, <c>"]
    assert [score(evaluation, position=one)["mean"] for one in (0, 1)] == [1, 1]


def test_a_sorted_file_is_shuffled_by_default_and_warned_of_otherwise():
    table, tree = {"x": np.repeat([0, 1, 2], 10), "y": np.repeat(list("abc"), 10)}, [model("DecisionTreeClassifier")]

    unshuffled = run(table, tree, ["accuracy"], cv={"scheme": "kfold", "folds": 3, **PLAIN})
    default = run(table, tree, ["accuracy"], cv={"folds": 3, "repeats": 2})

    assert (score(unshuffled)["mean"], score(default)["mean"], default["request"]["cv"]["seed"]) == (0, 1, 0)
    assert findings(unshuffled, "lopsided_folds")


@pytest.mark.full
def test_features_are_selected_inside_the_folds():
    noise = np.random.default_rng(0).normal(size=(40, 2000))
    table = {f"x{one}": column for one, column in enumerate(noise.T)} | {"y": [0, 1] * 20}
    selecting = {"scale": "none", "steps": [{"transformer": "SelectKBest", "params": {"k": 10}}]}

    evaluation = run(table, [LOGISTIC[0] | {"preprocessing": selecting}], ["accuracy"])

    assert score(evaluation)["mean"] == pytest.approx(0.425)


def test_copies_of_rows_are_counted_and_groups_keep_them_together():
    table, nearest = (
        {"x": np.repeat(range(20), 2), "y": np.repeat([0, 1] * 10, 2)},
        [model("KNeighborsClassifier", n_neighbors=1)],
    )

    apart = run(table, nearest, ["accuracy"], cv={"scheme": "kfold", "repeats": 1})
    together = run(table, nearest, ["accuracy"], cv={"scheme": "leave_one_out"}, group="x", features=["x"])

    assert (score(apart)["mean"], score(together)["mean"]) == (pytest.approx(0.85), 0)
    assert findings(apart, "duplicate_rows")[0]["evidence"]["rows"] == 20


@pytest.mark.parametrize("test", ["5x2_t", "5x2_f", "corrected_t"])
def test_a_model_against_itself_shows_no_difference(test):
    evaluation = run([0, 1] * 10, LOGISTIC * 2, ["accuracy"], cv={"scheme": "5x2"}, compare={"test": test})

    (comparison,) = evaluation["result"]["comparisons"]
    assert (comparison["verdict"], comparison["p_value"], comparison["statistic"]) == ("inconclusive", 1, None)
    assert comparison["summary"].startswith("No difference seen")
    assert [one["rank"] for one in evaluation["result"]["models"]] == [1, 1]
