"""Estimators of survival. The exported script holds a copy of this file, which needs only `survival_curves.py`.

Their `y` is a record array of the event and then the duration. `predict` gives a risk, and `predict_survival` the
probability of lasting beyond some times.
"""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from foldwise.core.data.survival_curves import StepCurve, kaplan_meier


def survival_target(duration: Any, event: Any) -> Any:
    """Make the `y` that these estimators are fitted on."""
    return np.rec.fromarrays([event, duration], dtype=[("event", bool), ("duration", float)])


def survival_of(model: Any, X: Any, times: Any) -> Any:
    """Give each row's probability of lasting beyond each time, from a fitted estimator or pipeline."""
    while hasattr(model, "steps"):
        if len(model) > 1:
            X = model[:-1].transform(X)
        model = model[-1]
    return model.predict_survival(X, times)


class KaplanMeier(BaseEstimator):  # type: ignore[misc]
    """Predicts one curve, and one risk, for every row. It is the baseline to beat."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.curve_ = kaplan_meier(y["duration"], y["event"], sample_weight)
        return self

    def predict(self, X: Any) -> Any:
        return np.zeros(X.shape[0])

    def predict_survival(self, X: Any, times: Any) -> Any:
        return np.tile(self.curve_.at(times), (X.shape[0], 1))


class ProportionalHazards(BaseEstimator):  # type: ignore[misc]
    """A model whose risk is the logarithm of a row's hazard, over that of the average training row."""

    def predict_survival(self, X: Any, times: Any) -> Any:
        log_hazard = np.add.outer(self.predict(X), self.log_baseline_.at(times))
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(log_hazard))

    def _fit_baseline(self, X: Any, y: Any, weight: Any = None) -> None:
        """Make Breslow's estimate of the cumulative hazard at a risk of 0. In logarithms, no risk can overflow."""
        weight = np.ones(len(y)) if weight is None else np.asarray(weight, dtype=float)
        order = np.argsort(y["duration"])
        duration = y["duration"][order]
        event = y["event"][order]
        risk = self.predict(X)[order]
        weight = weight[order]
        with np.errstate(divide="ignore"):
            log_weight = np.log(weight)

        # Each event adds a step: its weight, over the summed hazard of the rows that are still at risk.
        log_hazard = risk + log_weight
        log_hazard_from_here_on = np.logaddexp.accumulate(log_hazard[::-1])[::-1]
        event_rows = np.flatnonzero(event & (weight > 0))
        event_times = duration[event_rows]
        first_at_risk = np.searchsorted(duration, event_times)
        log_steps = log_weight[event_rows] - log_hazard_from_here_on[first_at_risk]

        log_cumulative_hazard = np.logaddexp.accumulate(np.append(-np.inf, log_steps))
        self.log_baseline_ = StepCurve(event_times, log_cumulative_hazard)


class CoxPH(ProportionalHazards):
    """Cox's proportional hazards model, by statsmodels.

    `alpha` times half the sum of the squared coefficients is taken from the partial log-likelihood. The default is
    just enough to settle columns that depend on each other, as one-hot columns do.
    """

    def __init__(self, alpha: float = 1e-4, ties: str = "breslow", max_iter: int = 100) -> None:
        self.alpha = alpha
        self.ties = ties
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any) -> Self:
        X = np.asarray(X, dtype=float)
        if not np.isfinite(X).all():
            raise ValueError("CoxPH cannot take missing or infinite values.")
        self.mean_ = X.mean(axis=0)
        self.coef_ = np.zeros(X.shape[1])

        varies = np.ptp(X, axis=0) > 0
        if varies.any() and y["event"].any():
            # The solver needs columns of one scale. The penalty stays that of the columns as they were given.
            scale = X[:, varies].std(axis=0)
            standardised = (X - self.mean_)[:, varies] / scale
            penalty = self.alpha / scale**2
            standardised_coef = self._solve(standardised, y, penalty)
            self.coef_[varies] = standardised_coef / scale
        self._fit_baseline(X, y)
        return self

    def predict(self, X: Any) -> Any:
        return (np.asarray(X, dtype=float) - self.mean_) @ self.coef_

    def _solve(self, X: Any, y: Any, penalty: Any) -> Any:
        """Maximise the penalised likelihood. statsmodels' own `fit` has no penalty, and fails on dependent columns."""
        from scipy.optimize import minimize
        from statsmodels.duration.hazard_regression import PHReg

        cox = PHReg(y["duration"], X, status=y["event"].astype(int), ties=self.ties)

        # A step that goes too far underflows. It gets an infinite loss, and the solver then takes a shorter one.
        def loss(coef: Any) -> Any:
            value = penalty @ coef**2 / 2 - cox.loglike(coef)
            return value if np.isfinite(value) else np.inf

        def gradient(coef: Any) -> Any:
            return np.nan_to_num(penalty * coef - cox.score(coef), posinf=0, neginf=0)

        def hessian(coef: Any) -> Any:
            return np.diag(penalty) - np.nan_to_num(cox.hessian(coef), posinf=0, neginf=0)

        options = {"maxiter": self.max_iter, "gtol": 1e-6 * y["event"].sum()}
        with np.errstate(all="ignore"):
            start = np.zeros(X.shape[1])
            solution = minimize(loss, start, jac=gradient, hess=hessian, method="trust-exact", options=options)
        if not solution.success:
            warnings.warn("CoxPH did not converge. Raise alpha or max_iter.", ConvergenceWarning, stacklevel=2)
        return solution.x


class XGBSurvival(ProportionalHazards):
    """XGBoost's trees on Cox's partial likelihood. The defaults are gentler than XGBoost's, as events are few."""

    def __init__(
        self,
        n_estimators: int = 200,
        learning_rate: float = 0.05,
        max_depth: int = 3,
        min_child_weight: float = 5,
        subsample: float = 1,
        colsample_bytree: float = 1,
        gamma: float = 0,
        reg_alpha: float = 0,
        reg_lambda: float = 1,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_child_weight = min_child_weight
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.gamma = gamma
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from xgboost import XGBRegressor

        # XGBoost marks a censored row by a minus sign, which a duration of 0 cannot have. Only their order matters.
        _, rank = np.unique(y["duration"], return_inverse=True)
        signed_rank = np.where(y["event"], 1, -1) * (rank + 1)
        self.booster_ = XGBRegressor(objective="survival:cox", base_score=1, n_jobs=1, verbosity=0, **self.get_params())
        self.booster_.fit(X, signed_rank, sample_weight=sample_weight)

        self.mean_margin_ = self._margin(X).mean()
        self._fit_baseline(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Any:
        return self._margin(X) - self.mean_margin_

    def _margin(self, X: Any) -> Any:
        return self.booster_.predict(X, output_margin=True).astype(float)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
