"""Classes that stand in for an operator's own."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin


class Squares(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, x):
        return np.asarray(x) ** 2


class Shrunk(RegressorMixin, BaseEstimator):
    """Predicts a share of the mean. That share has no default."""

    def __init__(self, share):
        self.share = share

    def fit(self, x, y):
        self.value_ = self.share * np.mean(y)
        return self

    def predict(self, x):
        return np.full(len(x), self.value_)


class NoModel:
    pass
