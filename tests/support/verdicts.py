"""Holds what the service makes of one random object against what its library makes of it."""

import warnings
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold

from foldwise.core.models.libraries.catalog import estimators
from foldwise_client.errors import FoldwiseError
from tests.support import objects, offline, referee
from tests.support.random_models import draw

TOLERANCE = 1e-6
FOLDS = 2


@dataclass
class Verdict:
    outcome: str
    """`equal`, `refused`, `different`, or `unfit` if the library itself cannot fit the object."""
    detail: str = ""


def judge(seed):
    with warnings.catch_warnings(action="ignore"):
        try:
            drawn = draw(seed)
            x, y = drawn.table.drop(columns="y"), drawn.table.y
            home = drawn.model
            if drawn.is_bare and not estimators()[type(home).__name__].native:
                home = referee.pipeline(x, home, scale=estimators()[type(home).__name__].scaled)
            classifies = is_classifier(home)
            splitter = (StratifiedKFold if classifies else KFold)(FOLDS, shuffle=True, random_state=0)
            splits = list(splitter.split(x, y))
            expected = fold_scores(home, x[drawn.text] if drawn.text else x, y, splits)
            is_search = hasattr(home, "refit") and hasattr(home, "error_score")
            on_all_rows = clone(home).fit(x, y.to_numpy()).predict(x) if is_search else None
        except Exception as error:
            return Verdict("unfit", repr(error))
        if not all(np.isfinite(scores).all() for scores in expected.values()):
            return Verdict("unfit", "Its predictions are not finite.")

        request = {
            "task": "classification" if classifies else "regression",
            "cv": {"scheme": "stratified_kfold" if classifies else "kfold", "folds": FOLDS, "repeats": 1},
            "metrics": list(expected),
        }
        try:
            final_fit = {"final_fit": {}} if is_search else {}
            evaluation = objects.evaluate(drawn.table, [drawn.model], status=None, analyses=final_fit, **request)
        except FoldwiseError as refusal:
            return Verdict("refused", f"{refusal.code}: {refusal.message}")
        assert all(map(np.array_equal, (test for _, test in offline.splits(evaluation)), (test for _, test in splits)))

        try:
            require_equal("the service", service_scores(evaluation), expected)
            shipped = objects.taken_away(evaluation)
            if is_search:
                require_same_predictions(clone(shipped).fit(x, y).predict(x), on_all_rows, classifies)
                expected = fold_scores(shipped, x, y, splits, expected)
            else:
                require_equal("the model taken away", fold_scores(shipped, x, y, splits, expected), expected)
            sent_back = objects.evaluate(drawn.table, [shipped], status=None, **request)
            require_equal("the model sent back", service_scores(sent_back), expected)
        except Exception as error:
            return Verdict("different", f"{type(error).__name__}: {error}")
        return Verdict("equal")


def fold_scores(model, x, y, splits, only=None):
    """Accuracy and the Brier score, or the mean absolute error, from plain fits and plain arithmetic."""
    scores = {}
    for train, test in splits:
        # An array, as in the service. Temperature calibration reads `y[0]`, which a slice of a Series may lack.
        fitted = clone(model).fit(x.iloc[train], y.iloc[train].to_numpy())
        # A step may draw anew at each call, so every metric gets the first call, as it would in a run of its own.
        actual, predicted = y.iloc[test].to_numpy(), np.ravel(deepcopy(fitted).predict(x.iloc[test]))
        if not is_classifier(model):
            scores.setdefault("mae", []).append(np.abs(actual.astype(float) - predicted).mean())
            continue

        scores.setdefault("accuracy", []).append(np.mean(as_text(predicted) == as_text(actual)))
        if gives_probabilities(model) and "brier" in (only or ["brier"]):
            labels = np.unique(as_text(y))
            probability = dict(zip(as_text(fitted.classes_), fitted.predict_proba(x.iloc[test]).T, strict=False))
            errors = [(probability.get(label, 0) - (as_text(actual) == label)).astype(float) ** 2 for label in labels]
            scores.setdefault("brier", []).append(np.sum(errors, axis=0).mean() / (2 if len(labels) == 2 else 1))
    return scores


def gives_probabilities(model):
    # The candidates of a search may differ in that.
    return not hasattr(model, "error_score") and hasattr(model, "predict_proba")


def as_text(labels):
    """XGBoost predicts 1 for True and for 1.0, and CatBoost "True"."""
    same = {"True": "1", "False": "0"}
    return np.array([same.get(str(label), str(label).removesuffix(".0")) for label in labels])


def service_scores(evaluation):
    error = evaluation["result"]["models"][0]["error"]
    assert error is None, error["message"]
    return {metric: offline.scores(evaluation, metric) for metric in evaluation["request"]["metrics"]}


def require_equal(what, found, expected):
    for metric, scores in expected.items():
        assert np.allclose(found[metric], scores, rtol=TOLERANCE, atol=TOLERANCE), (
            f"{metric} of {what}: {found[metric]}, not {scores}"
        )


def require_same_predictions(found, expected, classifies):
    found, expected = np.ravel(found), np.ravel(expected)
    is_same = (
        np.array_equal(as_text(found), as_text(expected))
        if classifies
        else np.allclose(found, expected, atol=TOLERANCE)
    )
    assert is_same, "The model taken away is not the search's best on all rows."
