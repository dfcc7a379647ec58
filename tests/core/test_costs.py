"""Costs from a column, gains, decisions by expected cost, and thresholds under a constraint."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise.core.experiment.identity import identity_of
from foldwise.core.experiment.to_ship import tree_to_ship
from foldwise.core.fitting.thresholds import THRESHOLDS
from foldwise_client.errors import Conflict
from tests.support import offline
from tests.support.api import findings, model
from tests.support.tables import loan_table

QUICK = {"folds": 2, "repeats": 1}
LINEAR = model("LogisticRegression", "linear")
BY_COST = LINEAR | {"threshold": {"metric": "cost"}}
# A missed default loses 60% of the loan, a good loan earns a tenth of itself, and turning one down costs 20.
COSTS = {
    "false_negative": {"column": "amount", "times": 0.6},
    "true_negative": {"column": "amount", "times": -0.1},
    "false_positive": 20,
    "true_positive": -5,
}
TABLE = loan_table()
X = TABLE[["risk", "amount"]]
Y = TABLE.y.to_numpy() == 1


@pytest.fixture(scope="module")
def loans():
    return offline.upload(TABLE)


def plain_model():
    return make_pipeline(StandardScaler(), LogisticRegression())


def mean_cost(rows, refused):
    amount = TABLE.amount.to_numpy()[rows]
    if_granted = np.where(Y[rows], 0.6 * amount, -0.1 * amount)
    if_refused = np.where(Y[rows], -5, 20)
    return np.where(refused, if_refused, if_granted).mean()


def cheaper_to_refuse(probability, amount):
    return -5 * probability + 20 * (1 - probability) < 0.6 * amount * probability - 0.1 * amount * (1 - probability)


def inner_probabilities(train):
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_predict(plain_model(), X.iloc[train], Y[train], cv=cv, method="predict_proba")[:, 1]


def test_each_row_is_decided_by_its_own_costs_which_never_weight_the_fit(loans):
    new = loan_table(seed=1)
    final_fit = {"model": "linear", "test_dataset_id": offline.upload(new.drop(columns="y"))["id"]}
    models = [BY_COST, LINEAR | {"name": "half"}]

    evaluation = offline.evaluate(loans, models=models, costs=COSTS, cv=QUICK, analyses={"final_fit": final_fit})

    for fold, (train, test) in enumerate(offline.splits(evaluation)):
        probability = plain_model().fit(X.iloc[train], Y[train]).predict_proba(X.iloc[test])[:, 1]
        refused = cheaper_to_refuse(probability, TABLE.amount.to_numpy()[test])
        assert offline.scores(evaluation, model="linear")[fold] == pytest.approx(mean_cost(test, refused))
        assert offline.scores(evaluation, model="half")[fold] == pytest.approx(mean_cost(test, probability > 0.5))
    probability = plain_model().fit(X, Y).predict_proba(new[X.columns])[:, 1]
    assert evaluation.final.outputs.prediction.tolist() == cheaper_to_refuse(probability, new.amount).tolist()

    assert evaluation["request"]["models"][0]["threshold"]["by_expected_cost"] is True
    assert evaluation.result.models[0].reasons["threshold"].code == "by_expected_cost"
    assert not findings(evaluation, "cost_reveals_target")
    with pytest.raises(Conflict, match="linear predicts each row's label of least expected cost"):
        tree_to_ship(evaluation.table, evaluation.predictions, [])


def test_probabilities_in_a_column_are_decided_by_each_rows_costs_too():
    table = TABLE.assign(p=plain_model().fit(X, Y).predict_proba(X)[:, 1])
    from_column = {"columns": {"probability": "p"}, "threshold": {"metric": "cost"}}

    score = offline.evaluate(table, models=[from_column], costs=COSTS).result.models[0].scores["cost"]

    assert score.mean == pytest.approx(mean_cost(table.index, cheaper_to_refuse(table.p, table.amount)))
    assert score.interval[0] < score.mean < score.interval[1]


def test_one_threshold_for_all_rows_is_the_cheapest_by_their_own_costs(loans):
    one_threshold = LINEAR | {"threshold": {"metric": "cost", "by_expected_cost": False}}

    evaluation = offline.evaluate(loans, models=[one_threshold], costs=COSTS, cv=QUICK)

    for (train, _), fold in zip(offline.splits(evaluation), offline.folds(evaluation), strict=True):
        inner = inner_probabilities(train)
        least = min(mean_cost(train, inner >= threshold) for threshold in THRESHOLDS)
        assert mean_cost(train, inner >= fold["threshold"]) == pytest.approx(least)


def test_several_classes_get_the_label_of_least_expected_cost():
    table = TABLE.assign(y=np.digitize(TABLE.risk + Y, [0, 1]))
    matrix = np.array([[-1, 1, 2], [4, 0, 1], [20, 5, 0]])
    costs = {"matrix": {str(a): {str(b): int(matrix[a, b]) for b in range(3)} for a in range(3)}}

    evaluation = offline.evaluate(table, models=[BY_COST], costs=costs, cv=QUICK)

    for (train, test), cost in zip(offline.splits(evaluation), offline.scores(evaluation), strict=True):
        probability = plain_model().fit(X.iloc[train], table.y[train]).predict_proba(X.iloc[test])
        cheapest = (probability @ matrix).argmin(axis=1)
        assert (cheapest != probability.argmax(axis=1)).any()
        assert cost == pytest.approx(matrix[table.y[test], cheapest].mean())


def test_a_constrained_threshold_is_the_best_of_those_that_meet_it_on_the_inner_folds(loans):
    rule = {"metric": "precision", "at_least": {"recall": 0.8}, "at_most": {"selection_rate": 0.9}}

    evaluation = offline.evaluate(loans, models=[LINEAR | {"threshold": rule}], cv=QUICK)

    for (train, _), fold in zip(offline.splits(evaluation), offline.folds(evaluation), strict=True):
        inner = inner_probabilities(train)
        flagged = [inner >= threshold for threshold in THRESHOLDS]
        allowed = [rows for rows in flagged if rows[Y[train]].mean() >= 0.8 and rows.mean() <= 0.9]
        chosen = inner >= fold["threshold"]
        assert recall_score(Y[train], chosen) >= 0.8
        assert precision_score(Y[train], chosen) == pytest.approx(max(Y[train][rows].mean() for rows in allowed))
    assert evaluation["request"]["metrics"][-3:] == ["precision", "recall", "selection_rate"]
    assert evaluation.result.models[0].threshold.constraint == "recall at least 0.8 and selection_rate at most 0.9"


def test_a_constraint_that_no_threshold_meets_fails_that_model_by_name_and_a_search_passes_over_it(loans):
    rule = {"metric": "f1", "at_least": {"recall": 0.5, "specificity": 0.5}}
    grid = {"var_smoothing": [1e30, 1e-9]}
    models = [
        model("DummyClassifier") | {"threshold": {"metric": "f1", "at_least": {"recall": 0.9, "specificity": 0.9}}},
        model("GaussianNB") | {"threshold": rule, "tune": {"grid": grid, "folds": 2, "metric": "specificity"}},
    ]

    dummy, searched = offline.evaluate(loans, models=models, cv=QUICK).result.models

    assert dummy.error.code == "no_threshold"
    assert "recall at least 0.9 and specificity at least 0.9" in dummy.error.message
    assert [choice.params for choice in searched.tuning.choices] == [{"var_smoothing": 1e-9}]


def with_threshold(**rule):
    return {"models": [LINEAR | {"threshold": rule}]}


def with_cost_column(name):
    return {"costs": COSTS | {"false_negative": {"column": name}}}


@pytest.mark.parametrize(
    ("request_fields", "code", "named"),
    [
        (with_cost_column("amont"), "unknown_column", "amont"),
        (with_cost_column("gappy"), "gap_in_role_column", "'gappy' is used as costs but is empty in row 7"),
        (with_cost_column("text"), "wrong_column_type", "text"),
        (with_cost_column("y"), "target_reused", "cost"),
        ({"costs": {"true_positive": -1, "false_positive": 1}}, "conflicting_fields", "false_negative"),
        (with_threshold(metric="precision", at_least={"recall": 90}), "invalid_rule", "recall at least 90"),
        (with_threshold(metric="precision", at_least={"roc_auc": 0.9}), "metric_not_suited", "roc_auc"),
        (with_threshold(metric="recall", at_most={"cost": 1}), "missing_field", "costs"),
        (with_threshold(metric="f1", by_expected_cost=True), "conflicting_fields", "by_expected_cost"),
    ],
)
def test_bad_costs_and_constraints_are_refused_by_name(request_fields, code, named):
    table = TABLE.assign(gappy=TABLE.amount.mask(TABLE.index == 7), text="high")

    refusal = offline.refusal(table, **request_fields)

    assert refusal.code == code and named in refusal.message


def test_a_test_table_needs_every_cost_that_decides(loans):
    gappy = offline.upload(X.assign(amount=X.amount.mask(X.index == 3)))

    refusal = offline.refusal(
        loans, models=[BY_COST], costs=COSTS, analyses={"final_fit": {"test_dataset_id": gappy["id"]}}
    )

    assert refusal.message.startswith("In the test table: Column 'amount'")


def test_no_two_ways_to_decide_share_their_fits():
    other_column = COSTS | {"false_negative": {"column": "risk", "times": 0.6}}
    requests = [
        with_threshold(metric="cost"),
        with_threshold(metric="cost") | {"costs": other_column},
        with_threshold(metric="cost", by_expected_cost=False),
        with_threshold(metric="cost", at_least={"recall": 0.5}),
        with_threshold(metric="cost", at_least={"recall": 0.6}),
        with_threshold(metric="recall", at_most={"cost": 50}),
        with_threshold(metric="recall", at_most={"cost": 50}) | {"costs": other_column},
    ]

    experiments = [offline.experiment_of(TABLE, **{"costs": COSTS} | request)[1] for request in requests]

    assert len({identity_of("", one, one.request.models[0]).fit_key for one in experiments}) == len(requests)
