"""Two real jobs, each finished by one request once the table says what the outcome is."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn import metrics

pytestmark = pytest.mark.full

NET_BENEFIT = "net_benefit(threshold=0.3)"
HEART_REQUEST = {
    "exclude": ["id"],
    "group": "dataset",
    "cv": {"scheme": "leave_one_out"},
    "models": [{"name": "logistic", "estimator": "LogisticRegression", "params": {"max_iter": 1000}}],
    "metrics": ["roc_auc", "calibration_slope", "calibration_intercept", NET_BENEFIT],
    "analyses": {
        "heterogeneity": {"column": "dataset"},
        "segments": {"columns": ["sex", ["dataset", "sex"]], "metrics": ["roc_auc", "recall"]},
    },
}
LOANS_REQUEST = {
    "features": ["interest_rate", "term", "annual_income", "debt_to_income", "loan_amount", "homeownership"],
    "time": "issue_month",
    "cv": {"folds": 1},
    "costs": {"false_negative": {"column": "loan_amount"}, "false_positive": {"column": "loan_amount", "times": 0.03}},
    "metrics": ["cost", "roc_auc"],
    "models": [
        {"name": "lend to all", "estimator": "DummyClassifier"},
        {"name": "scorecard", "estimator": "LogisticRegression", "threshold": {"metric": "cost"}},
    ],
    "gate": {
        "champion": "lend to all",
        "challenger": "scorecard",
        "rules": [
            {"metric": "cost", "require": "not_worse", "margin": 100, "in_each": "homeownership"},
            {"metric": "roc_auc", "require": "at_least", "value": 0.55, "in_each": "homeownership"},
        ],
    },
}


def heart_table(folder):
    table = pd.read_csv(folder / "heart_four_hospitals.csv")
    return table.assign(HeartDisease=(table.HeartDisease > 0).astype(int))


def loans_table(folder):
    table = pd.read_csv(folder / "loans.csv")
    return table.assign(late=~table.loan_status.isin(["Current", "Fully Paid"]))


def test_a_heart_model_is_validated_by_hospital_and_by_sex(client, shared_data):
    evaluation = client.evaluate(client.upload(heart_table(shared_data)), "HeartDisease", **HEART_REQUEST)

    rows = client.predictions(evaluation, columns=["dataset", "sex"], typed=True)
    rows["risk"] = rows.probability_1
    by_site = client.sites(evaluation).pivot(index="site", columns="metric", values="value")
    assert len(by_site) == 4 and rows.groupby("dataset").fold.nunique().eq(1).all()
    for hospital, patients in rows.groupby("dataset"):
        log_odds = logit(patients.risk)
        intercept = sm.Logit(patients.actual, np.ones(len(patients)), offset=log_odds).fit(disp=False).params.iloc[0]
        slope = sm.Logit(patients.actual, sm.add_constant(log_odds)).fit(disp=False).params.iloc[1]
        treated = patients.actual[patients.risk >= 0.3]
        net_benefit = (treated.sum() - (1 - treated).sum() * 0.3 / 0.7) / len(patients)
        expected = [metrics.roc_auc_score(patients.actual, patients.risk), slope, intercept, net_benefit]
        assert by_site.loc[hospital, HEART_REQUEST["metrics"]].tolist() == pytest.approx(expected, abs=1e-5)

    [far_off] = [finding for finding in evaluation.result.findings if finding.code == "site_far_off"]
    assert far_off.evidence["site"] == "Switzerland" and far_off.evidence["scores"]["calibration_intercept"] > 2.5
    assert all(pooled.prediction_interval for pooled in evaluation.result.analyses.heterogeneity.models)

    recalls = rows[rows.actual == 1].groupby("sex").prediction.mean()
    [gap] = [gap for gap in evaluation.result.analyses.segments.gaps if (gap.column, gap.metric) == ("sex", "recall")]
    assert (gap.highest, gap.lowest) == ("Male", "Female") and gap.interval
    assert gap.difference == pytest.approx(recalls.Male - recalls.Female)
    assert "Forest plot of the calibration_intercept" in client.report(evaluation)


def test_loans_are_judged_out_of_time_by_their_amounts_in_each_kind_of_home_ownership(client, shared_data):
    evaluation = client.evaluate(client.upload(loans_table(shared_data)), "late", **LOANS_REQUEST)

    columns = ["issue_month", "homeownership", "loan_amount"]
    loans = client.predictions(evaluation, model="scorecard", columns=columns, typed=True)
    assert set(pd.to_datetime(loans.issue_month, format="mixed").dt.month) == {3}
    lost = loans.loan_amount * (loans.actual & ~loans.prediction)
    forgone = 0.03 * loans.loan_amount * (~loans.actual & loans.prediction)
    assert evaluation.result.models[1].scores["cost"].mean == pytest.approx((lost + forgone).mean())

    sizes = loans.homeownership.value_counts().to_dict()
    for rule in evaluation.result.gate.rules:
        assert {ruling.segment: ruling.rows for ruling in rule.segments} == sizes
        assert [ruling.segment for ruling in rule.segments if ruling.passed] == ["MORTGAGE", "RENT"]
        assert rule.lacking_evidence == ["OWN"] and "Evidence is lacking in 'OWN'" in rule.summary
    assert not evaluation.passed
