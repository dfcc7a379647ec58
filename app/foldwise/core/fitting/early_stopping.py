"""Early stopping watches rows cut from the training fold, with groups whole and time in order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.estimator import Estimator
from foldwise.core.fitting.fold import Fold
from foldwise.core.splitting.inner import is_forward, validation_split

VALIDATION_FRACTION = 0.1
# Above this many rows, histogram boosting stops early by default.
AUTOMATIC_ROWS = 10_000


def stops_on_its_own_split(estimator: Estimator, params: Mapping[str, Any]) -> bool:
    """True for the estimators that draw their own validation rows and accept none from outside."""
    if estimator.family == "boosting":
        return params.get("n_iter_no_change") is not None
    return estimator.family in ("neural", "linear") and params.get("early_stopping") is True


def fit_arguments(fold: Fold, candidate: Candidate, model: Any, matrix: Floats) -> tuple[Floats, Array, dict[str, Any]]:
    weight = fold.weight
    if not _needs_our_split(fold, candidate, model):
        return matrix, fold.target, {} if weight is None else {"sample_weight": weight}

    fraction = candidate.params.get("validation_fraction") or VALIDATION_FRACTION
    training = fold.problem.sample.take(fold.train)
    kept, watched = validation_split(training, fold.problem.cv, fraction if fraction < 1 else fraction / training.size)
    if training.classes:
        # A model cannot be watched on a class that it has never seen.
        lost = ~np.isin(fold.target[watched], fold.target[kept])
        moved = np.isin(training.clusters[watched], training.clusters[watched[lost]])
        kept, watched = np.sort(np.concatenate([kept, watched[moved]])), watched[~moved]

    rows, target = matrix[watched], fold.target[watched]
    weights = None if weight is None else [weight[watched]]
    arguments: dict[str, Any]
    if candidate.estimator.family == "histogram_boosting":
        model.early_stopping = True
        arguments = {"X_val": rows, "y_val": target, "sample_weight_val": weights and weights[0]}
    elif candidate.estimator.family == "lightgbm":
        arguments = {"eval_X": rows, "eval_y": target, "eval_sample_weight": weights}
    else:
        arguments = {"eval_set": [(rows, target)], "sample_weight_eval_set": weights, "verbose": False}
    return matrix[kept], fold.target[kept], arguments | {"sample_weight": None if weight is None else weight[kept]}


def _needs_our_split(fold: Fold, candidate: Candidate, model: Any) -> bool:
    if candidate.estimator.family != "histogram_boosting":
        return candidate.estimator.native and candidate.params.get("early_stopping_rounds") is not None
    stops = len(fold.train) > AUTOMATIC_ROWS if model.early_stopping == "auto" else model.early_stopping
    if not stops or model.validation_fraction is None:
        return False
    sample = fold.problem.sample
    # Its own split ignores groups and time, and refuses a class with a single row.
    lone_row = sample.classes > 0 and np.bincount(fold.target).min() < 2
    return bool(sample.group is not None or is_forward(sample, fold.problem.cv) or lone_row)
