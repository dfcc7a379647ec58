"""Models whose predictions are columns of the table."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit, softmax
from sklearn import metrics

from tests.support import offline
from tests.support.api import findings, model, score
from tests.support.predictions_tables import OLD_AND_NEW, from_columns, wide_table

TABLE = wide_table()


def three_classes():
    rng = np.random.default_rng(1)
    y = rng.integers(3, size=90)
    probability = softmax(np.eye(3)[y] + rng.normal(size=(90, 3)), axis=1)
    return pd.DataFrame(probability, columns=["pa", "pb", "pc"]).assign(y=np.array(list("abc"))[y])


def with_cells(table, column, rows, value):
    cells = table[column].astype(object)
    cells[rows] = value
    return table.assign(**{column: cells})


@pytest.mark.parametrize("weight", [None, "w"])
def test_probabilities_are_scored_as_scikit_learn_scores_them_and_nothing_is_trained(weight):
    evaluation = offline.evaluate(TABLE, models=OLD_AND_NEW, weight=weight)

    options = {"sample_weight": TABLE[weight] if weight else None}
    expected = {
        "roc_auc": metrics.roc_auc_score(TABLE.y, TABLE.new, **options),
        "accuracy": metrics.accuracy_score(TABLE.y, TABLE.new > 0.5, **options),
        "log_loss": metrics.log_loss(TABLE.y, TABLE.new, **options),
    }
    for metric, value in expected.items():
        found = score(evaluation, metric, 1)
        assert found["mean"] == pytest.approx(value) and found["interval"][0] < value < found["interval"][1]
        assert found["fold_sd"] is None and found["reasons"]["fold_sd"]["code"] == "no_folds"

    request = evaluation["request"]
    assert (request["cv"]["scheme"], request["compare"]["test"], request["features"]) == ("test_set", "paired_rows", [])
    assert evaluation["plan"]["train_size"] == {"min": 0, "mean": 0, "max": 0}
    assert [found.could_be_best for found in evaluation.result.models] == [False, True]
    assert evaluation.result.comparisons[0].verdict == "b_better" and not evaluation.result.findings


def test_the_echoed_request_can_be_sent_again():
    first = offline.evaluate(TABLE.assign(id=TABLE.index), models=OLD_AND_NEW, key="id", group="speaker")
    echoed = {name: value for name, value in first["request"].items() if name not in ("dataset_id", "target")}

    assert offline.evaluate(TABLE.assign(id=TABLE.index), **echoed)["result"] == first["result"]


def test_the_default_metrics_are_those_that_every_model_can_give():
    table = TABLE.assign(label=(TABLE.old > 0.5).astype(float))

    evaluation = offline.evaluate(table, models=[from_columns(prediction="label"), OLD_AND_NEW[1]])

    assert evaluation["request"]["metrics"] == ["accuracy"]
    assert score(evaluation)["mean"] == pytest.approx(metrics.accuracy_score(table.y, table.label))


@pytest.mark.parametrize("columns", [{"probability": "new"}, {"score": "logit"}, {"probability": {"stays": "rest"}}])
def test_a_column_is_about_the_positive_label_even_where_that_sorts_first(columns):
    table = TABLE.assign(y=np.where(TABLE.y, "leaves", "stays"), logit=logit(TABLE.new), rest=1 - TABLE.new)

    evaluation = offline.evaluate(table, models=[from_columns(**columns)], positive_label="leaves")

    assert score(evaluation, "roc_auc")["mean"] == pytest.approx(metrics.roc_auc_score(TABLE.y, TABLE.new))


def test_probabilities_of_the_wrong_label_get_two_warnings():
    evaluation = offline.evaluate(TABLE.assign(y=np.where(TABLE.y, "leaves", "stays")), models=OLD_AND_NEW)

    assert findings(evaluation, "positive_label_guessed") and findings(evaluation, "no_better_than_baseline")


def test_a_model_that_leads_guessing_only_by_luck_gets_a_warning():
    table = TABLE.assign(noise=np.random.default_rng(1).normal(size=len(TABLE)))
    if metrics.roc_auc_score(table.y, table.noise) < 0.5:
        table["noise"] *= -1

    evaluation = offline.evaluate(table, models=[from_columns("noise", score="noise"), OLD_AND_NEW[0]])

    [finding] = findings(evaluation, "no_better_than_baseline")
    assert finding["models"] == ["noise"] and finding["evidence"]["difference"] > 0


def test_a_ranking_score_is_never_made_into_labels():
    models = [from_columns(score="new")]

    evaluation = offline.evaluate(TABLE, models=models)

    assert evaluation["request"]["metrics"] == ["roc_auc"]
    assert offline.frame(evaluation, "predictions").prediction.isna().all()
    assert "needs predicted labels" in offline.refusal(TABLE, models=models, metrics=["f1"]).message


def test_a_threshold_makes_the_labels():
    evaluation = offline.evaluate(TABLE, models=[OLD_AND_NEW[1] | {"threshold": 0.7}], metrics=["f1"])

    assert score(evaluation)["mean"] == pytest.approx(metrics.f1_score(TABLE.y, TABLE.new >= 0.7))


def test_each_of_three_labels_has_its_own_column_in_any_order():
    table = three_classes()

    evaluation = offline.evaluate(table, models=[from_columns(probability={"c": "pc", "a": "pa", "b": "pb"})])

    expected = metrics.log_loss(table.y, table[["pa", "pb", "pc"]])
    assert score(evaluation, "log_loss")["mean"] == pytest.approx(expected)


def test_rows_without_a_target_are_left_out_with_their_predictions():
    table = TABLE.assign(y=TABLE.new.where(TABLE.index > 9), old=TABLE.old.where(TABLE.index > 4))

    evaluation = offline.evaluate(table, models=[from_columns(prediction="old")])

    expected = metrics.root_mean_squared_error(table.y[10:], table.old[10:])
    assert score(evaluation)["mean"] == pytest.approx(expected) and findings(evaluation, "rows_without_target")


def test_booleans_match_however_they_are_spelled():
    table = TABLE.assign(y=TABLE.y == 1, label=np.where(TABLE.new > 0.5, "TRUE", "FALSE"))

    evaluation = offline.evaluate(table, models=[from_columns(prediction="label")])

    assert score(evaluation)["mean"] == pytest.approx(metrics.accuracy_score(TABLE.y, TABLE.new > 0.5))


BY_LABEL = from_columns(probability={"a": "pa", "b": "pb", "c": "pc"})
LABELLED = TABLE.assign(label=TABLE.y)
NEW = OLD_AND_NEW[1]


@pytest.mark.parametrize(
    ("table", "faulty", "words"),
    [
        (with_cells(TABLE, "new", [7, 90], 1.2), NEW, "'new' holds a probability outside 0 to 1 in rows 7 and 90."),
        (with_cells(TABLE, "new", [3], -0.1), NEW, "'new' holds a probability outside 0 to 1 in row 3."),
        (with_cells(TABLE, "new", range(2, 10), None), NEW, "'new' is empty in rows 2, 3, 4, 5, 6 and 3 more."),
        (with_cells(TABLE, "new", [5], "failed"), NEW, "'new' holds something other than a finite number in row 5."),
        (with_cells(TABLE, "new", [5], np.inf), from_columns(score="new"), "other than a finite number in row 5."),
        (with_cells(three_classes(), "pb", [11], 0.999), BY_LABEL, "'pa', 'pb', 'pc' do not sum to one in row 11."),
        (with_cells(LABELLED, "label", [8], 2), from_columns(prediction="label"), "lacks, such as '2', in row 8."),
        (with_cells(LABELLED, "label", [8], None), from_columns(prediction="label"), "'label' is empty in row 8."),
    ],
)
def test_a_cell_that_cannot_be_scored_is_refused_with_its_column_and_rows(table, faulty, words):
    # Row numbers are those of the file, though a row without a target comes first.
    refusal = offline.refusal(with_cells(table, "y", [0], None), models=[faulty])

    assert refusal.code == "invalid_predictions" and words in refusal.message


def test_the_faults_of_all_models_come_in_one_refusal():
    table = with_cells(with_cells(TABLE, "old", [1], None), "new", [2], 7)

    message = offline.refusal(table, models=OLD_AND_NEW).message

    assert "'old' is empty in row 1." in message and "'new' holds a probability outside 0 to 1 in row 2." in message


@pytest.mark.parametrize(
    ("fields", "code", "field"),
    [
        ({"models": [NEW, model("GaussianNB")]}, "conflicting_fields", "models.1"),
        ({"models": [NEW | {"estimator": "GaussianNB"}]}, "conflicting_fields", "models.0"),
        ({"models": [NEW | {"external": True}]}, "conflicting_fields", "models.0"),
        ({"models": [NEW | {"threshold": {"metric": "f1"}}]}, "not_applicable", "models.0.threshold"),
        ({"models": [from_columns(score="new") | {"threshold": 0.5}]}, "conflicting_fields", "models.0.threshold"),
        ({"models": [from_columns()]}, "missing_field", "models.0.columns"),
        ({"models": [from_columns(probability="nwe")]}, "unknown_column", "models.0.columns"),
        ({"models": [from_columns(prediction="y")]}, "target_reused", "models.0.columns"),
        ({"models": [from_columns(probability={"2": "new"})]}, "unknown_label", "models.0.columns.probability"),
        ({"models": [from_columns("a", score="new"), from_columns(prediction="w")]}, "metric_not_available", "models"),
        ({"models": None, "cv": {"scheme": "test_set"}}, "conflicting_fields", "cv.scheme"),
        ({"task": "regression"}, "not_applicable", "models.0.columns.probability"),
        ({"model_column": "region"}, "conflicting_fields", "model_column"),
        ({"features": ["w"]}, "not_applicable", "features"),
        ({"cv": {"folds": 5}}, "not_applicable", "cv.folds"),
        ({"cv": {"race": True}}, "not_applicable", "cv.race"),
        ({"analyses": {"learning_curve": {}}}, "not_applicable", "analyses.learning_curve"),
        ({"analyses": {"permutation_test": {}}}, "not_applicable", "analyses.permutation_test"),
        ({"analyses": {"steps_ahead": {}}}, "not_applicable", "analyses.steps_ahead"),
    ],
)
def test_what_cannot_apply_is_refused_by_its_field(fields, code, field):
    refusal = offline.refusal(TABLE[:40], **{"models": [NEW]} | fields)

    assert (refusal.code, refusal.field) == (code, field)


@pytest.mark.parametrize("probability", ["pa", {"a": "pa", "b": "pb"}])
def test_three_labels_need_three_columns(probability):
    refusal = offline.refusal(three_classes(), models=[from_columns(probability=probability)])

    assert refusal.code == "missing_field" and "'c'" in refusal.message + refusal.remedy


def test_segments_the_gate_and_the_winners_luck_work_on_groups_in_time():
    gate = {"champion": "old", "challenger": "new", "rules": [{"metric": "brier", "require": "better"}]}
    analyses = {"segments": {"columns": ["region"]}, "selection_bias": {"bootstraps": 10}}

    evaluation = offline.evaluate(
        TABLE, models=OLD_AND_NEW, group="speaker", time="speaker", gate=gate, analyses=analyses
    )

    result = evaluation.result
    north = result.analyses.segments.segments[0]
    in_north = TABLE[TABLE.region == "north"]
    assert north.scores["new"] == pytest.approx(metrics.roc_auc_score(in_north.y, in_north.new))
    [pair] = north.comparisons
    assert pair.difference == pytest.approx(metrics.roc_auc_score(in_north.y, in_north.old) - north.scores["new"])
    assert pair.test == "paired_rows" and pair.interval[1] < 0
    assert result.gate.passed and result.analyses.selection_bias.winner == "new"
