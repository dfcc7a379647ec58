"""The work of a fit is counted at every depth, and a target may be fitted on another scale."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from foldwise.core.experiment.effort import fewest_nested_fits
from tests.support import offline
from tests.support.api import model

ONCE = {"folds": 2, "repeats": 1}
LINEAR = {"class": "LogisticRegression"}


def table(classes=3):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 4)), columns=list("abcd"))
    return frame.assign(y=np.arange(90) % classes)


@pytest.fixture(scope="module")
def dataset():
    return offline.upload(table())


def wrapped(name, inner, **params):
    return {"class": name, "params": {"estimator": inner, **params}}


def calibrated(depth, **params):
    return wrapped("CalibratedClassifierCV", calibrated(depth - 1, **params), **params) if depth else LINEAR


def before_a_tree(step):
    return {"class": "Pipeline", "params": {"steps": [["step", step], ["tree", {"class": "DecisionTreeClassifier"}]]}}


@pytest.mark.parametrize(
    "pipeline",
    [
        wrapped("BaggingClassifier", calibrated(1, cv=2), n_estimators=3),
        calibrated(2, cv=2, ensemble=False),
        wrapped("OneVsOneClassifier", LINEAR),
        before_a_tree(wrapped("RFE", LINEAR, n_features_to_select=1)),
        before_a_tree(wrapped("SequentialFeatureSelector", LINEAR, n_features_to_select=2, cv=2)),
        {"class": "StackingClassifier", "params": {"estimators": [["one", LINEAR]], "cv": 3}},
    ],
    ids=["bagging", "calibration", "pairs", "elimination", "selection", "stacking"],
)
def test_the_count_of_nested_fits_is_that_of_the_calls_that_scikit_learn_makes(pipeline, monkeypatch):
    calls = []
    fit = LogisticRegression.fit
    monkeypatch.setattr(
        LogisticRegression, "fit", lambda self, x, y, sample_weight=None: calls.append(1) or fit(self, x, y)
    )

    experiment, _ = offline.fitted(table(), {"pipeline": pipeline}, cv={"scheme": "holdout", "repeats": 1})

    # The count also has the wrappers' own calls, of which there are at most half as many, and two more.
    assert len(calls) < fewest_nested_fits(experiment, experiment.request.models[0]) <= 1.5 * len(calls) + 2


def test_the_estimate_grows_with_what_wrappers_fit(dataset):
    def estimate(pipeline):
        return offline.preview(dataset, models=[{"pipeline": pipeline}], cv=ONCE)["estimated_seconds"]

    assert estimate(calibrated(4)) / estimate(calibrated(3)) == pytest.approx(5, rel=0.2)


@pytest.mark.parametrize(
    ("pipeline", "setting"),
    [
        (calibrated(12), "MAX_FIT_SECONDS"),
        (calibrated(12, ensemble=False), "MAX_FIT_SECONDS"),
        (wrapped("BaggingClassifier", {"class": "XGBClassifier"}, n_estimators=5000), "MAX_NESTED_ESTIMATORS"),
        (wrapped("BaggingClassifier", {"class": "CatBoostClassifier"}, n_estimators=5000), "MAX_NESTED_ESTIMATORS"),
        (wrapped("BaggingClassifier", {"class": "LGBMClassifier"}, n_estimators=5000), "MAX_ESTIMATORS"),
    ],
)
def test_nesting_beyond_the_limits_is_refused(dataset, pipeline, setting):
    refusal = offline.refusal(dataset, models=[{"pipeline": pipeline}], cv=ONCE)

    assert refusal.code == "over_limit" and f"FOLDWISE_{setting}" in refusal.remedy
    assert refusal.field.startswith("models.0.pipeline")


@pytest.mark.parametrize(
    "pipeline",
    [
        wrapped("BaggingClassifier", {"class": "XGBClassifier"}, n_estimators=500),
        wrapped("CalibratedClassifierCV", wrapped("BaggingClassifier", LINEAR, n_estimators=10_000)),
        calibrated(12, cv=2),
    ],
)
def test_heavy_nesting_that_can_finish_is_still_accepted(dataset, pipeline):
    assert offline.preview(dataset, models=[{"pipeline": pipeline}], cv=ONCE)["estimated_seconds"] > 5


@pytest.mark.parametrize(
    ("scale", "at_home"),
    [("standard", {"transformer": StandardScaler()}), ("arcsinh", {"func": np.arcsinh, "inverse_func": np.sinh})],
)
def test_a_target_on_another_scale_scores_as_in_scikit_learn(scale, at_home):
    frame = table().assign(y=lambda frame: 5000 * frame.a + 900 * frame.b**2)
    svm = model("SVR", tol=1e-9) | {"preprocessing": {"target": scale}}

    evaluation = offline.evaluate(frame, models=[svm], cv=ONCE)

    peer = TransformedTargetRegressor(make_pipeline(StandardScaler(), SVR(tol=1e-9)), **at_home)
    scoring = "neg_root_mean_squared_error"
    expected = -cross_val_score(peer, frame.drop(columns="y"), frame.y, cv=offline.splits(evaluation), scoring=scoring)
    assert offline.scores(evaluation) == pytest.approx(expected, rel=1e-5)
