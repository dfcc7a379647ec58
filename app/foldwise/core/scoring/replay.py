"""Calls a scikit-learn scorer on predictions that are known already. The exported script holds a copy of this."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


def score_replayed(scorer: Any, y: Any, out: Any, w: Any, labels: Any, positive: int) -> float:
    """Give the scorer a stand-in for the model. `y` and `out.prediction` are positions in `labels`, if that is given.

    Of two classes the scorer sees 1 for the positive label and 0 for the other. Of more it sees the labels, as numbers
    if they are whole numbers. A loss is given as it is, without the minus sign that scikit-learn puts before it.
    """
    answers = {"predict": out.prediction}
    attributes = {}
    if labels is not None:
        if len(labels) == 2:
            classes = np.array([1 - positive, positive])
        elif all(label.removeprefix("-").isdecimal() for label in labels):
            classes = np.array([int(label) for label in labels])
        else:
            classes = np.array(labels)

        order = np.argsort(classes)
        attributes["classes_"] = classes[order]
        y = classes[y]
        answers["predict"] = classes[out.prediction]
        if out.probability is not None:
            answers["predict_proba"] = out.probability[:, order]
        if getattr(out, "score", None) is not None:
            answers["decision_function"] = out.score if positive == 1 else -out.score

    def method_giving(name: str) -> Any:
        def method(self: Any, features: Any) -> Any:
            return answers[name]

        # A scorer tells the methods apart by their names.
        method.__name__ = name
        return method

    methods = {name: method_giving(name) for name in answers}
    kind = RegressorMixin if labels is None else ClassifierMixin
    model = type("Replayed", (kind, BaseEstimator), methods | attributes)()

    no_features = np.empty((len(y), 0))
    weighting = {} if w is None else {"sample_weight": w}
    signed_score = scorer(model, no_features, y, **weighting)
    sign = getattr(scorer, "_sign", 1)
    return float(sign * signed_score)
