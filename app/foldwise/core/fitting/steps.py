"""The transformers that `preprocessing.steps` may name."""

from functools import partial
from typing import Any

from sklearn import feature_selection
from sklearn.utils._param_validation import StrOptions

from foldwise.core.fitting.estimator import Estimator

SCORE_FUNCTIONS = {
    "classification": ("f_classif", "mutual_info_classif", "chi2"),
    "regression": ("f_regression", "mutual_info_regression"),
}


def _selector(name: str) -> Estimator:
    declared = getattr(feature_selection, name)._parameter_constraints
    named = [StrOptions({function for functions in SCORE_FUNCTIONS.values() for function in functions})]
    return Estimator(name, "sklearn.feature_selection", "step", constraints={**declared, "score_func": named})


STEPS = {
    step.name: step
    for step in [
        _selector("SelectKBest"),
        _selector("SelectPercentile"),
        Estimator("VarianceThreshold", "sklearn.feature_selection", "step"),
        Estimator("PCA", "sklearn.decomposition", "step"),
        *(
            Estimator(name, "sklearn.preprocessing", "step")
            for name in ("PolynomialFeatures", "PowerTransformer", "QuantileTransformer", "StandardScaler")
        ),
    ]
}


def build_step(name: str, params: dict[str, Any], classes: int, seed: int) -> Any:
    step = STEPS[name]
    if "random_state" in step.parameters and params.get("random_state") is None:
        params = {**params, "random_state": seed}
    if "score_func" in step.parameters:
        # scikit-learn's default is for classes even when the target is a number.
        chosen = params.get("score_func", "f_classif" if classes else "f_regression")
        function = getattr(feature_selection, chosen)
        params = {**params, "score_func": partial(function, random_state=seed) if "mutual" in chosen else function}
    return step.build(params)
