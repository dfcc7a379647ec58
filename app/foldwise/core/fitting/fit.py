"""Fits one model spec on a split's training rows, and predicts its test rows."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import _safe_indexing

from foldwise.core.data.arrays import Array
from foldwise.core.fitting.early_stopping import validation_rows
from foldwise.core.fitting.split import Split
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

# On fewer rows, threads cost more than they save.
THREADED_ROWS = 2000


def fit_and_predict(split: Split, spec: ModelSpec) -> Outputs:
    if len(split.classes) == 1:
        return _only_class(split)
    return predict_with(split, spec, fit(split, spec))


def threads_for(split: Split, spec: ModelSpec) -> int:
    return split.context.threads(spec.estimator.adapter.uses_threads and len(split.train) >= THREADED_ROWS)


def fit(split: Split, spec: ModelSpec) -> Any:
    prepared = split.prepared(spec)
    matrix, y, weight = prepared.train, split.y if prepared.y is None else prepared.y, split.weight
    model, arguments = build((spec.model, dict(spec.fit_params)), split.training(spec))
    if rows := validation_rows(split, spec):
        kept, watched = rows
        watched_weight, weight = (None, None) if weight is None else (weight[watched], weight[kept])
        arguments |= spec.estimator.adapter.validation_arguments(
            model, _safe_indexing(matrix, watched), y[watched], watched_weight
        )
        matrix, y = _safe_indexing(matrix, kept), y[kept]
    threads = threads_for(split, spec)
    takes_threads = spec.estimator.adapter.uses_threads and "n_jobs" in spec.params
    if takes_threads:
        model.n_jobs = threads
    arguments |= {} if weight is None else {"sample_weight": weight}
    if split.context.shortcuts and not rows and isinstance(matrix, np.ndarray) and not spec.takes_frame:
        model = spec.estimator.adapter.fit_on_bins(model, matrix, y, arguments, partial(split.bins, spec))
    else:
        model.fit(matrix, y, **arguments)
    if takes_threads:
        # A forest's threads would add up the trees' votes in another order each time.
        model.n_jobs = 1
    return model


def predict_with(split: Split, spec: ModelSpec, model: Any) -> Outputs:
    """Predicts the test rows. Every kind of output is kept, so that a later metric needs no new fit."""
    matrix, classes = split.prepared(spec).test, split.context.targets.classes
    if not classes:
        return Outputs(np.asarray(model.predict(matrix), dtype=float).ravel())
    derives = spec.estimator.derives if split.context.shortcuts else "nothing"
    score = model.decision_function(matrix) if classes == 2 and hasattr(model, "decision_function") else None
    if derives == "probability" and score is not None:
        return classified(split, np.column_stack([1 - (later := expit(score)), later]), score, (score > 0).astype(int))
    probability = model.predict_proba(matrix) if hasattr(model, "predict_proba") else None
    return classified(split, probability, score, None if derives != "nothing" else model.predict(matrix))


def classified(
    split: Split, probability: Array | None, score: Array | None = None, label: Array | None = None
) -> Outputs:
    """Turns the model's class numbers into the target's. A class that training never saw gets probability 0."""
    if label is None:
        assert probability is not None
        label = probability.argmax(axis=1)
    widened = None
    if probability is not None:
        widened = np.zeros((len(probability), split.context.targets.classes))
        widened[:, split.classes] = probability
    if score is not None:
        score = score.ravel().astype(float) * (1 if split.classes[-1] else -1)
    return Outputs(split.classes[np.ravel(label)].astype(np.int32), probability=widened, score=score)


def _only_class(split: Split) -> Outputs:
    """Predicts the one class of the training rows, which most estimators would refuse to fit."""
    # The log-odds at which scikit-learn's log loss clips.
    certain = np.full(len(split.test), -np.log(np.finfo(float).eps))
    return classified(split, np.ones((len(certain), 1)), certain if split.context.targets.classes == 2 else None)
