"""Predict for a long grid of `alpha` in lasso or elastic net from one regularisation path.

The path goes from the strongest penalty to the weakest. Each solution starts from the one before, so it needs few
iterations. The answers agree with separate fits within the solver's tolerance. They are used only if all converged.
"""

import numpy as np

from foldwise.core.fitting.shortcuts.ridge import centred, is_too_wide
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

# Fewer candidates would gain little. Fitted one by one, they keep every bit of scikit-learn's answer.
SHORTEST_PATH = 6


def varies(spec: ModelSpec) -> str | None:
    """Name the parameter in which candidates may differ, or give None if the shortcut does not apply."""
    if spec.estimator.name not in ("Lasso", "ElasticNet"):
        return None
    params = spec.params
    if params["fit_intercept"] and params["alpha"] > 0 and params["selection"] == "cyclic":
        return "alpha"
    return None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    """Predict the test rows for each candidate. A candidate that gets None must be fitted by itself."""
    from sklearn.linear_model import enet_path

    params = candidates[0].params
    prepared = split.prepared(candidates[0])
    if len(candidates) < SHORTEST_PATH or not prepared.is_finite_matrix or is_too_wide(prepared.train):
        return [None] * len(candidates)

    alphas = [float(spec.params["alpha"]) for spec in candidates]
    path_alphas = sorted(set(alphas), reverse=True)
    # An estimator rescales the weights to a mean of one. Scaling the penalty by their mean has the same effect.
    mean_weight = 1 if split.weight is None else split.weight.mean()

    # The target is the last column of `table`, and the last entry of `means`.
    table, means = centred(split, prepared.train)
    products = table.T @ table
    _, coefficients, _, iterations = enet_path(
        X=table[:, :-1],
        y=np.ascontiguousarray(table[:, -1]),
        l1_ratio=params.get("l1_ratio", 1.0),
        alphas=np.array(path_alphas) * mean_weight,
        precompute=np.ascontiguousarray(products[:-1, :-1]),
        Xy=np.ascontiguousarray(products[:-1, -1]),
        positive=params["positive"],
        tol=params["tol"],
        max_iter=params["max_iter"],
        check_input=False,
        return_n_iter=True,
    )
    if max(iterations) >= params["max_iter"]:
        return [None] * len(candidates)

    centred_test = prepared.test - means[:-1]
    predictions = coefficients.T @ centred_test.T + means[-1]
    prediction_by_alpha = dict(zip(path_alphas, predictions, strict=True))
    return [Outputs(prediction_by_alpha[alpha]) for alpha in alphas]
