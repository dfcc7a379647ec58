"""Real tables through HTTP, against published figures and an independent scikit-learn pipeline."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from tests.support import referee
from tests.support.api import findings, model, ok, score

TREE = [model("DecisionTreeClassifier", max_depth=3)]


def test_pima_plain_folds_give_the_reference_figures(both, shared_data):
    cv = {"scheme": "kfold", "shuffle": False}
    evaluation = both.evaluate(shared_data / "pima_diabetes.csv", "Outcome", cv=cv, models=TREE, metrics=["accuracy"])

    assert both.scores(evaluation) == pytest.approx([0.727273, 0.668831, 0.798701, 0.830065, 0.725490], abs=1e-6)
    assert (score(evaluation)["mean"], score(evaluation)["fold_sd"]) == pytest.approx((0.750072, 0.057425), abs=1e-6)
    shares = [fold["class_shares"]["1"] for fold in both.folds(evaluation)]
    assert shares == pytest.approx([0.351, 0.416, 0.370, 0.255, 0.353], abs=5e-4)


def test_pima_stratified_folds_give_the_reference_figures(both, shared_data):
    cv = {"shuffle": False}
    evaluation = both.evaluate(shared_data / "pima_diabetes.csv", "Outcome", cv=cv, models=TREE, metrics=["accuracy"])

    assert both.scores(evaluation) == pytest.approx([0.727273, 0.720779, 0.740260, 0.712418, 0.745098], abs=1e-6)
    assert score(evaluation)["fold_sd"] == pytest.approx(0.012094, abs=1e-6)


@pytest.mark.parametrize(
    ("file", "target", "positive", "exclude"),
    [
        ("titanic.csv", "survived", 1, ["name", "ticket", "cabin"]),
        ("titanic.csv", "survived", 1, []),
        ("telco_churn.csv", "Churn", "Yes", ["customerID"]),
    ],
)
def test_every_fold_score_equals_an_independent_pipelines(api, shared_data, file, target, positive, exclude):
    metrics = ["roc_auc", "accuracy", "balanced_accuracy", "f1", "log_loss", "brier"]
    peers = {
        "linear": (LogisticRegression, {"max_iter": 1000}, True),
        "tree": (DecisionTreeClassifier, {"max_depth": 4, "random_state": 0}, False),
        "bayes": (GaussianNB, {}, False),
    }
    models = [model(cls.__name__, name, **params) for name, (cls, params, _) in peers.items()]
    cv = {"repeats": 2, "seed": 7}
    evaluation = api.evaluate(shared_data / file, target, exclude=exclude, cv=cv, models=models, metrics=metrics)

    frame = pd.read_csv(shared_data / file, na_values=[" "]).drop(columns=exclude)
    frame = frame.apply(lambda column: column.str.strip() if column.dtype == "str" else column)
    truth, folds = frame.pop(target) == positive, RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=7)
    for name, (cls, params, scale) in peers.items():
        peer = referee.pipeline(frame, cls(**params), scale=scale)
        expected = cross_validate(peer, frame, truth.astype(int), cv=folds, scoring=referee.scoring(metrics))
        for metric in metrics:
            assert np.array(api.scores(evaluation, metric, name)) == pytest.approx(
                referee.fold_scores(expected, metric), abs=1e-6
            )


def test_scikit_learns_four_kernel_example_comes_out(both):
    points, labels = make_moons(100, noise=0.352, random_state=1)
    kernels = {"rbf": {}, "linear": {"kernel": "linear"}} | {
        f"poly{n}": {"kernel": "poly", "degree": n} for n in (3, 2)
    }
    evaluation = both.evaluate(
        {"x1": points[:, 0], "x2": points[:, 1], "y": labels},
        "y",
        cv={"folds": 10, "repeats": 10},
        models=[
            model("SVC", name, **params) | {"preprocessing": {"scale": "none"}} for name, params in kernels.items()
        ],
        metrics=["roc_auc"],
        compare={"margin": 0.01},
    )

    comparisons = evaluation["result"]["comparisons"]
    assert [score(evaluation, position=one)["mean"] for one in range(4)] == pytest.approx([0.94, 0.93, 0.9044, 0.6852])
    assert [one["statistic"] for one in comparisons] == pytest.approx(
        [0.750, 1.657, 4.565, 1.111, 4.276, 3.851], abs=5e-4
    )
    expected = {"a_better": 0.5, "equivalent": 0.432, "b_better": 0.068}
    assert comparisons[0]["probabilities"] == pytest.approx(expected, abs=5e-4)
    first = comparisons[0]
    assert (first["standard_error"], first["p_value"]) == pytest.approx(
        (0.013327776619887861, 0.45484594202673223), abs=1e-9
    )
    assert first["interval"] == pytest.approx([-0.016445200296138617, 0.036445200296138625], abs=1e-9)
    assert (first["p_a_not_worse"], first["p_equivalent"]) == pytest.approx((0.06831754175730033, 0.5), abs=1e-9)
    resolution = [
        first[name] for name in ("partition_sd", "resolution_single_run", "resolution_this_run", "partition_margin")
    ]
    assert resolution == pytest.approx([0.0084852813742, 0.0271458859536, 0.0085842828716, 0.0060700046302], abs=1e-9)
    holm = [0.5381355589603, 0.3019857267495, 0.0000860998910, 0.5381355589603, 0.0002195508649, 0.0008340799904]
    assert [one["p_adjusted"] for one in comparisons] == pytest.approx(holm, abs=1e-9)
    spreads = [score(evaluation, position=one)["fold_sd"] for one in range(4)]
    assert spreads == pytest.approx([0.079297, 0.077846, 0.098776, 0.169106], abs=5e-7)
    sides = [{"evaluation_id": evaluation["id"], "model": name} for name in ("rbf", "linear")]
    wider = ok(both.post("/v1/comparisons", json={"a": sides[0], "b": sides[1], "margin": 0.04, "alpha": 0.25}), 201)
    assert (wider["p_a_not_worse"], wider["p_equivalent"]) == pytest.approx(
        (0.0001481229762, 0.0133003781826), abs=1e-9
    )
    assert wider["interval"] == pytest.approx([-0.005422, 0.025422], abs=5e-7)
    assert wider["verdict"] == "equivalent"
    assert [one["verdict"] == "a_better" for one in comparisons] == [False, False, True, False, True, True]


def test_a_clean_run_on_pima_raises_at_most_two_warnings(api, shared_data):
    result = api.evaluate(shared_data / "pima_diabetes.csv", "Outcome")["result"]

    assert [one["rank"] for one in result["models"] if one["name"] == "baseline"] == [4]
    assert len([finding for finding in result["findings"] if finding["severity"] == "warning"]) <= 2


def test_parkinsons_subjects_are_noticed_and_then_kept_whole(api, shared_data):
    file = shared_data / "parkinsons_updrs.data"
    request = {"models": [model("Ridge")], "cv": {"repeats": 3}}

    ungrouped = api.evaluate(file, "total_UPDRS", **request)
    grouped = api.evaluate(file, "total_UPDRS", group="subject#", exclude=["motor_UPDRS"], **request)

    assert [one["evidence"]["column"] for one in findings(ungrouped, "possible_group")] == ["subject#"]
    assert [one["evidence"]["column"] for one in findings(ungrouped, "possible_leak")] == ["motor_UPDRS"]
    assert not findings(grouped, "possible_group")
    subjects, splits = pd.read_csv(file, sep="\t")["subject#"], api.splits(grouped)
    assert len(splits) == 15
    assert not any(set(subjects[train]) & set(subjects[test]) for train, test in splits)


@pytest.mark.parametrize("time", [["Date", "Hour"], "Date"])
def test_seoul_never_trains_on_the_future(api, shared_data, time):
    file = shared_data / "seoul_bike.csv"
    evaluation = api.evaluate(file, "Rented Bike Count", time=time, models=[model("Ridge")])

    frame = pd.read_csv(file, encoding="cp1252")
    moments = pd.to_datetime(frame.Date, dayfirst=True) + pd.to_timedelta(frame.Hour, unit="h")
    splits = api.splits(evaluation)
    assert len(splits) == 5
    assert all(moments[train].max() < moments[test].min() for train, test in splits)


@pytest.mark.parametrize("position", range(10))
def test_each_real_file_uploads_with_no_options_and_evaluates(api, shared_data, position):
    truth = json.loads((shared_data / "manifest.json").read_text())["files"][position]

    dataset = api.upload(shared_data / truth["file"])
    evaluation = api.evaluate(dataset, truth["target"], cv={"folds": 2, "repeats": 1})

    columns = dataset["columns"]
    assert (dataset["rows"], len(columns)) == (truth["rows"], truth["columns"])
    assert [one["name"] for one in columns if one["type"] == "number"] == truth["numeric_columns"]
    assert {one["name"]: one["missing"] for one in columns if one["missing"]} == truth["missing"]
    assert all(np.isfinite(score(evaluation, position=one)["mean"]) for one in range(4))
    assert evaluation["result"]["models"][0]["rank"] > 1
