"""Fits one model spec on a split's training rows, and predicts its test rows."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import _safe_indexing

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.fitting.early_stopping import validation_rows
from foldwise.core.fitting.split import Split
from foldwise.core.models.libraries.tree import build
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

# On fewer rows, threads cost more than they save.
THREADED_ROWS = 2000
# The log-odds at which scikit-learn's log loss clips.
CERTAIN = -np.log(np.finfo(float).eps)


def fit_and_predict(split: Split, spec: ModelSpec) -> Outputs:
    # Most estimators refuse to fit one class.
    if len(split.classes) == 1:
        certainty = np.ones((len(split.test), 1))
        return classified(split, certainty)
    model = split.fitted(spec, partial(fit, split, spec))
    return predict_with(split, spec, model)


def threads_for(split: Split, spec: ModelSpec) -> int:
    is_worth_threads = spec.estimator.adapter.uses_threads and len(split.train) >= THREADED_ROWS
    return split.context.threads(is_worth_threads)


def fit(split: Split, spec: ModelSpec) -> Any:
    """Fit the spec's last step on the prepared training rows, and return it."""
    adapter = spec.estimator.adapter
    prepared = split.prepared(spec)
    matrix = prepared.train
    y = split.target.given if prepared.y is None else prepared.y
    weight = split.weight

    training = split.training(spec)
    model = build(spec.model, training)
    arguments = build(dict(spec.fit_params), training)

    early_stopping = validation_rows(split, spec)
    if early_stopping:
        kept, watched = early_stopping
        watched_matrix = _safe_indexing(matrix, watched)
        watched_weight = None if weight is None else weight[watched]
        arguments |= adapter.validation_arguments(model, watched_matrix, y[watched], watched_weight)

        matrix = _safe_indexing(matrix, kept)
        y = y[kept]
        weight = None if weight is None else weight[kept]
    if weight is not None:
        arguments["sample_weight"] = weight

    threads = threads_for(split, spec)
    takes_threads = adapter.uses_threads and "n_jobs" in spec.params
    if takes_threads:
        model.n_jobs = threads

    # A caller's own object is fitted by its own `fit`.
    can_share_bins = split.context.shortcuts and not spec.as_written and isinstance(matrix, np.ndarray)
    if can_share_bins and not early_stopping:
        model = adapter.fit_on_bins(model, matrix, y, arguments, partial(split.bins, spec))
    else:
        model.fit(matrix, y, **arguments)

    if takes_threads:
        # A forest's threads would add up the trees' votes in another order each time.
        model.n_jobs = 1
    return model


def predict_with(split: Split, spec: ModelSpec, model: Any) -> Outputs:
    """Predict the test rows with a fitted model. Every kind of output is kept, so a later metric needs no new fit."""
    matrix = split.prepared(spec).test
    task = split.context.targets.task
    if task.predicts_survival:
        return Outputs(model.predict(matrix), survival=model.predict_survival(matrix, task.predicted_times))
    if not task.predicts_classes:
        return Outputs(np.asarray(model.predict(matrix), dtype=float).ravel())

    # A sampler may have removed a class, so the model's own `classes_` say what its columns are.
    columns = columns_of(split, model)
    derives = spec.estimator.derives if split.context.shortcuts else "nothing"

    score = None
    if task.is_binary and len(columns) == 2 and hasattr(model, "decision_function"):
        score = model.decision_function(matrix)
    if derives == "probability" and score is not None:
        later_class = expit(score)
        both_classes = np.column_stack([1 - later_class, later_class])
        predicted_column = (score > 0).astype(int)
        return classified(split, both_classes, score, columns[predicted_column], columns=columns)

    probability = model.predict_proba(matrix) if hasattr(model, "predict_proba") else None
    label = None
    if derives == "nothing" or len(columns) == 1:
        label = split.target.positions_of(model.predict(matrix))
    return classified(split, probability, score, label, columns=columns)


def columns_of(split: Split, model: Any) -> Ints:
    """Find the class that each column of a fitted model's probabilities stands for, as a position in `classes`."""
    return split.target.positions_of(getattr(model, "classes_", split.target.known_as))


def classified(
    split: Split,
    probability: Array | None,
    score: Array | None = None,
    label: Array | None = None,
    *,
    columns: Ints | None = None,
) -> Outputs:
    """Turn a classifier's answers into outputs by the target's classes. One that it never saw gets probability 0.

    `label` and `columns` are positions in `split.classes`. Left out, the label is the likeliest class, and the
    columns of `probability` are all those classes in order.
    """
    targets = split.context.targets
    model_classes = split.classes if columns is None else split.classes[columns]
    if label is not None:
        prediction = split.classes[np.ravel(label)]
    else:
        assert probability is not None
        prediction = model_classes[probability.argmax(axis=1)]

    by_target_class = None
    if probability is not None:
        by_target_class = np.zeros((len(prediction), targets.classes))
        # Some libraries give two columns even for one class, which is certain whatever they hold.
        by_target_class[:, model_classes] = probability if len(model_classes) > 1 else 1

    if targets.task.is_binary and len(model_classes) == 1:
        score = np.full(len(prediction), CERTAIN)
    if score is not None:
        # A model's score rises toward its own last class, and a stored one toward the target's.
        direction = 1 if model_classes[-1] == 1 else -1
        score = direction * score.ravel().astype(float)
    return Outputs(prediction.astype(np.int32), probability=by_target_class, score=score)
