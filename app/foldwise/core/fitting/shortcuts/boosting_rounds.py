"""A grid of boosting rounds from the longest run, whose early stages are the shorter runs.

Applies to scikit-learn's gradient and histogram boosting, and to LightGBM and XGBoost.
Steps aside for early stopping in those two libraries, for DART, which reweights old trees, and for AdaBoost.
"""

from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.fitting.candidates import Candidate
from foldwise.core.fitting.fit import classified, fit
from foldwise.core.fitting.fold import Fold
from foldwise.core.scoring.batch import Outputs


def boosting_rounds(fold: Fold, candidates: list[Candidate]) -> list[Outputs | None]:
    estimator, params = candidates[0].estimator, candidates[0].params
    if estimator.name.startswith("Ada") or params.get("early_stopping_rounds") or params.get("boosting_type") == "dart":
        return [None] * len(candidates)
    name = "max_iter" if estimator.family == "histogram_boosting" else "n_estimators"
    sizes = [candidate.params[name] for candidate in candidates]
    longest = candidates[int(np.argmax(sizes))]
    model, matrix = fit(fold, longest), fold.prepared(longest.recipe).test
    classes = fold.problem.sample.classes

    if estimator.native:
        limits = [
            {"num_iteration": n} if estimator.family == "lightgbm" else {"iteration_range": (0, n)} for n in sizes
        ]
        if classes:
            scored = classes == 2 and hasattr(model, "decision_function")
            return [
                classified(
                    fold, model.predict_proba(matrix, **one), model.decision_function(matrix, **one) if scored else None
                )
                for one in limits
            ]
        return [Outputs(model.predict(matrix, **limit).astype(float)) for limit in limits]

    if not classes:
        return [Outputs(stage) for stage in _stages(model.staged_predict(matrix), sizes)]
    labels = _stages(model.staged_predict(matrix), sizes)
    probabilities = _stages(model.staged_predict_proba(matrix), sizes)
    scores = _stages(model.staged_decision_function(matrix), sizes)
    return [
        classified(fold, probability, score.ravel() if classes == 2 else None, label)
        for label, probability, score in zip(labels, probabilities, scores, strict=True)
    ]


def _stages(stages: Any, sizes: list[int]) -> list[Floats]:
    """A run that stopped early would have stopped there under any larger limit too."""
    kept, last = {}, np.empty(0)
    for size, last in enumerate(stages, start=1):
        if size in sizes:
            kept[size] = last.copy()
    return [kept.get(size, last) for size in sizes]
