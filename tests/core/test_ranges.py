"""No reported number lies outside what its metric can be."""

import math

import numpy as np
import pandas as pd
import pytest

from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.schemes import SCHEMES
from foldwise.core.tasks.outputs import Outputs
from tests.support import offline
from tests.support.predicted import predicted_rows, task_with

ROWS = 72
CLASSES = {"regression": 0, "binary": 2, "multiclass": 3}
REGRESSION_LOSSES = {
    name for name, metric in METRICS.items() if "regression" in metric.kinds and not metric.higher_is_better
}
# Few folds give wide intervals, which are the ones that could leave a range.
FEW_FOLDS = {
    "kfold": {"cv": {"folds": 2, "repeats": 1}},
    "stratified_kfold": {"cv": {"folds": 2, "repeats": 2}, "group": "site"},
    "5x2": {"cv": {}},
    "leave_one_out": {"cv": {}, "group": "site"},
    "holdout": {"cv": {"repeats": 2}},
    "time_series": {"cv": {"folds": 2}, "time": "day"},
    "purged_kfold": {"cv": {"folds": 2}, "time": "day"},
    "predefined": {"cv": {"column": "half"}},
}


def possible(name, classes, costs):
    """Each metric's range by its definition, written apart from the catalogue."""
    if name == "cost":
        return min(costs), max(costs)
    if name == "brier":
        return 0, 1 if classes == 2 else 2
    if name == "log_loss":
        return 0, 52 * math.log(2)
    if name in ("mcc", "kappa", "quadratic_kappa", "gini"):
        return -1, 1
    if name == "lift_at":
        return 0, 10
    if name == "net_benefit":
        return -0.1 / 0.9, 1
    if name in ("calibration_slope", "calibration_intercept"):
        return -math.inf, math.inf
    if name in ("r2", "explained_variance"):
        return -math.inf, 1
    return (0, math.inf) if name in REGRESSION_LOSSES else (0, 1)


def drifting_table(rng, classes):
    """The feature's effect differs by site and by half, so that fold scores differ widely."""
    site = np.arange(ROWS) % 4
    half = np.arange(ROWS) * 2 // ROWS
    x = rng.normal(size=ROWS)
    signal = x * (rng.normal(1, 2, 4)[site] + rng.normal(0, 2, 2)[half]) + rng.normal(0, 0.3, ROWS)
    y = pd.qcut(signal, classes, labels=list("abc")[:classes]) if classes else np.exp(signal / 3)
    return pd.DataFrame({"x": x, "y": y, "site": site, "half": half, "day": np.arange(ROWS)})


def assert_within(interval, low, high, what):
    assert low <= interval[0] <= interval[1] <= high + 1e-14, what


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("scheme", [name for name, scheme in SCHEMES.items() if scheme.trains])
def test_every_interval_lies_within_the_range_of_its_metric(scheme, kind):
    classes = CLASSES[kind]
    rng = np.random.default_rng([list(SCHEMES).index(scheme), classes])
    roles = FEW_FOLDS[scheme]
    names = [name for name, metric in METRICS.items() if kind in metric.kinds]
    names = [name for name in names if "time" in roles or not METRICS[name].needs_one_series]
    names = [name for name in names if scheme == "kfold" or METRICS[name].needs != "interval"]
    metrics = [str(name) for name in rng.permutation(names)]
    metrics.sort(key=lambda name: not METRICS[name].has_direction)
    metrics = ["precision_at(k=3)" if name == "precision_at" else name for name in metrics]

    request = {"metrics": metrics, "features": ["x"], **roles, "cv": {"scheme": scheme, **roles["cv"]}}
    costs = rng.uniform(0.5, 2, (classes, classes))
    if classes:
        labels = "abc"[:classes]
        by_label = [dict(zip(labels, row, strict=True)) for row in costs.tolist()]
        request["costs"] = {"matrix": dict(zip(labels, by_label, strict=True))}
    ending = "Classifier" if classes else "Regressor"
    request["models"] = [{"estimator": f"DecisionTree{ending}"}, {"estimator": f"KNeighbors{ending}"}]
    if scheme == "kfold" and not classes:
        request["models"] = [model | {"prediction_interval": {}} for model in request["models"]]
    request["analyses"] = {"segments": {"columns": ["half"]}, "importance": {}}

    evaluation = offline.evaluate(drifting_table(rng, classes), **request)
    result = evaluation.result
    ranges = {name: possible(name, classes, costs.ravel()) for name in metrics}

    intervals = [(name, score.interval) for model in result.models for name, score in model.scores.items()]
    intervals = [(name, interval) for name, interval in intervals if interval]
    assert len(intervals) >= len(metrics)
    for name, interval in intervals:
        assert_within(interval, *ranges[name], name)

    differences = list(result.comparisons)
    differences += [one for segment in result.analyses.segments.segments for one in segment.comparisons]
    importances = [one for model in result.analyses.importance.models for one in model.features]
    low, high = ranges[metrics[0]]
    for difference in [*differences, *importances]:
        if difference.interval:
            assert_within(difference.interval, low - high, high - low, difference)
    for comparison in differences:
        assert (comparison.detectable_difference or 0) < high - low


@pytest.mark.parametrize("kind", CLASSES)
def test_the_catalogue_gives_each_metric_its_range(kind):
    classes = CLASSES[kind]
    costs = np.arange(1.0, 1 + classes**2).reshape(classes, classes)

    for name, metric in METRICS.items():
        if kind in metric.kinds:
            declared = metric.range(task_with(classes, costs=costs))
            assert (declared.low, declared.high) == pytest.approx(possible(name, classes, costs.ravel())), name


def test_multiclass_brier_reaches_the_two_that_its_range_allows():
    sure_and_wrong = Outputs(np.array([1]), probability=np.array([[0.0, 1.0, 0.0]]))
    rows = predicted_rows([0], sure_and_wrong, np.array([0]), 1, classes=3)

    assert METRICS["brier"].score(rows)[0] == METRICS["brier"].range(rows.task).high == 2


def one_part_reversed(parts):
    """The last part follows the opposite rule, so its fold is far worse than the others."""
    x = np.random.default_rng(0).normal(size=240)
    part = np.arange(240) * parts // 240
    return pd.DataFrame({"x": x, "part": part, "y": np.where((x > 0) != (part == parts - 1), "yes", "no")})


LINEAR_AND_DUMMY = [{"estimator": "LogisticRegression"}, {"estimator": "DummyClassifier"}]


def test_the_calibration_error_of_four_hospitals_is_at_most_one():
    request = {"group": "part", "cv": {"scheme": "leave_one_out"}, "metrics": ["calibration_error"]}
    result = offline.evaluate(one_part_reversed(4), models=LINEAR_AND_DUMMY, **request).result

    score = result.models[0].scores["calibration_error"]
    assert score.mean * math.exp(3.182 * score.standard_error / score.mean) > 1
    assert 0 < score.interval[0] < score.mean < score.interval[1] == 1


@pytest.mark.parametrize("cost", [1, 5])
def test_two_folds_in_time_cost_no_more_than_the_dearest_mistake(cost):
    request = {
        "time": "part",
        "cv": {"folds": 2},
        "costs": {"false_negative": cost, "false_positive": 1},
        "analyses": {"importance": {}},
    }
    result = offline.evaluate(one_part_reversed(3), models=LINEAR_AND_DUMMY, **request).result

    assert result.models[0].scores["cost"].interval[1] == cost
    assert result.analyses.importance.models[0].features[0].interval == [-cost, cost]
    (comparison,) = result.comparisons
    assert comparison.interval == [-cost, cost]
    assert comparison.detectable_difference is None
    assert comparison.reasons["detectable_difference"].code == "too_few_folds"
    assert "too few to show any difference" in comparison.summary


def test_the_interval_on_a_test_table_lies_within_the_range():
    table = one_part_reversed(4).assign(weight=np.random.default_rng(1).uniform(0.1, 3, 240))
    test_table = offline.upload(table[:181].assign(x=table.x * 50))
    metrics = ["accuracy", "roc_auc", "mcc"]
    request = {"features": ["x"], "weight": "weight", "metrics": metrics, "cv": {"repeats": 1}}
    analyses = {"final_fit": {"test_dataset_id": test_table["id"]}}

    result = offline.evaluate(table, models=LINEAR_AND_DUMMY[:1], analyses=analyses, **request).result

    for name, score in result.analyses.final_fit.scores.items():
        low, high = possible(name, 2, None)
        assert score.interval is None or low <= score.interval[0] <= score.interval[1] <= high, name
    accuracy = result.analyses.final_fit.scores["accuracy"]
    # A symmetric interval would pass 1 here.
    assert 2 * accuracy.value - accuracy.interval[0] > 1
