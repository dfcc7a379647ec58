"""Fits one candidate on one fold's training rows, and predicts its test rows."""

from typing import Any

import numpy as np
from scipy.special import expit

from foldwise.core.arrays import Array, Floats
from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.early_stopping import fit_arguments
from foldwise.core.fitting.fold import Fold
from foldwise.core.fitting.recipe import Prepared
from foldwise.core.scoring.batch import Outputs
from foldwise.schemas.requests import spell_label

# On fewer rows, threads cost more than they save.
THREADED_ROWS = 2000


def fit_and_predict(fold: Fold, candidate: Candidate) -> Outputs:
    if fold.problem.sample.classes and len(fold.present) == 1:
        return _only_class(fold)
    return predict(fold, candidate, fit(fold, candidate))


def fit(fold: Fold, candidate: Candidate) -> Any:
    prepared = fold.prepared(candidate.recipe)
    params, arguments = _native(candidate, prepared)
    model = candidate.estimator.build(_own_params(fold, candidate) | params)
    matrix, target, more = fit_arguments(fold, candidate, model, prepared.train)
    model.fit(matrix, target, **arguments, **more)
    if candidate.estimator.family == "forest":
        # Threads would add up the trees' votes in another order each time.
        model.n_jobs = 1
    return model


def predict(fold: Fold, candidate: Candidate, model: Any) -> Outputs:
    """Every kind of output that the model has is kept, so that a later metric needs no new fit."""
    matrix = fold.prepared(candidate.recipe).test
    classes = fold.problem.sample.classes
    if not classes:
        return Outputs(np.asarray(model.predict(matrix), dtype=float).ravel())

    derives = candidate.estimator.derives if fold.problem.shortcuts else "nothing"
    score = model.decision_function(matrix) if classes == 2 and hasattr(model, "decision_function") else None
    if derives == "probability" and score is not None:
        return from_score(fold, score)
    probability = model.predict_proba(matrix) if hasattr(model, "predict_proba") else None
    return classified(fold, probability, score, None if derives != "nothing" else model.predict(matrix))


def from_score(fold: Fold, score: Floats) -> Outputs:
    later = expit(score)
    return classified(fold, np.column_stack([1 - later, later]), score, (score > 0).astype(int))


def classified(
    fold: Fold, probability: Array | None, score: Array | None = None, label: Array | None = None
) -> Outputs:
    """From the fold's class numbers to the target's. A class that training never saw gets probability 0."""
    if label is None:
        assert probability is not None
        label = probability.argmax(axis=1)
    widened = None
    if probability is not None:
        widened = np.zeros((len(probability), fold.problem.sample.classes))
        widened[:, fold.present] = probability
    return Outputs(fold.present[label].astype(np.int32), widened, None if score is None else score.astype(float))


def _only_class(fold: Fold) -> Outputs:
    """Most estimators refuse a single class, and the rest predict it."""
    rows = len(fold.test)
    # The log-odds at which scikit-learn's log loss clips.
    certain = (1 if fold.present[0] else -1) * -np.log(np.finfo(float).eps)
    return classified(fold, np.ones((rows, 1)), np.full(rows, certain) if fold.problem.sample.classes == 2 else None)


def _own_params(fold: Fold, candidate: Candidate) -> dict[str, Any]:
    estimator, params = candidate.estimator, dict(candidate.params)
    if "random_state" in estimator.parameters and params.get("random_state") is None:
        params["random_state"] = fold.seed
    threads = fold.problem.threads()
    if estimator.family in ("forest", "lightgbm", "xgboost"):
        params["n_jobs"] = threads if len(fold.train) >= THREADED_ROWS else 1
    if fold.problem.sample.classes:
        numbers = {fold.problem.sample.labels[code]: number for number, code in enumerate(fold.present)}
        if isinstance(weights := params.get("class_weight"), dict):
            params["class_weight"] = {number: weights.get(label, 1) for label, number in numbers.items()}
        if estimator.family == "dummy" and params.get("constant") is not None:
            params["constant"] = numbers.get(spell_label(params["constant"]), -1)
    return params


def _native(candidate: Candidate, prepared: Prepared) -> tuple[dict[str, Any], dict[str, Any]]:
    """Tells a boosting model which columns are categories: by parameter, or by argument to `fit`."""
    if not prepared.native_categories:
        return {}, {}
    width = prepared.train.shape[1]
    first = width - prepared.native_categories
    if candidate.estimator.family == "xgboost":
        return {"feature_types": ["q"] * first + ["c"] * (width - first), "enable_categorical": True}, {}
    if candidate.estimator.family == "lightgbm":
        return {}, {"categorical_feature": list(range(first, width))}
    return {"categorical_features": list(range(first, width))}, {}
