"""Fits a shipped ensemble with sample weights. The script holds a copy of this function's source."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import LabelEncoder


def fit_with_weights(model: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    """Fit an ensemble with sample weights. A vote cannot pass them to pipelines, so its members are fitted first."""
    # A threshold, or a decision by cost, is a wrapper round the vote.
    vote = getattr(model, "estimator", model)
    y_of_members = LabelEncoder().fit_transform(y) if is_classifier(vote) else y

    fitted_members = []
    for name, member in vote.estimators:
        member.fit(X, y_of_members, model__sample_weight=sample_weight)
        fitted_members.append((name, FrozenEstimator(member)))
    vote.estimators = fitted_members
    return model.fit(X, y)
