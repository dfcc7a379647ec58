"""A long grid of `alpha` for lasso or elastic net along one path, each solution starting from the one before.

The answers agree with separate fits within the solver's tolerance. Steps aside unless all of them converge.
"""

import numpy as np
from sklearn.linear_model import enet_path

from foldwise.core.fitting.shortcuts.ridge import MAX_COLUMNS, centred
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs

# Fewer candidates gain little, and keep every bit of scikit-learn's answer.
SHORTEST_PATH = 6


def varies(spec: ModelSpec) -> str | None:
    params = spec.params
    applies = spec.estimator.name in ("Lasso", "ElasticNet") and params["fit_intercept"] and params["alpha"] > 0
    return "alpha" if applies and params["selection"] == "cyclic" else None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    params, prepared = candidates[0].params, split.prepared(candidates[0])
    if (
        len(candidates) < SHORTEST_PATH
        or not prepared.is_finite_matrix
        or prepared.train.shape[1] > min(MAX_COLUMNS, len(split.train))
    ):
        return [None] * len(candidates)
    alphas, place = np.unique([-float(spec.params["alpha"]) for spec in candidates], return_inverse=True)
    joined, mean = centred(split, prepared.train)
    products = joined.T @ joined
    _, coefficients, _, iterations = enet_path(
        joined[:, :-1],
        np.ascontiguousarray(joined[:, -1]),
        l1_ratio=params.get("l1_ratio", 1.0),
        alphas=-alphas * (1 if split.weight is None else split.weight.mean()),
        precompute=np.ascontiguousarray(products[:-1, :-1]),
        Xy=np.ascontiguousarray(products[:-1, -1]),
        check_input=False,
        return_n_iter=True,
        **{name: params[name] for name in ("positive", "tol", "max_iter")},
    )
    if max(iterations) >= params["max_iter"]:
        return [None] * len(candidates)
    predictions = coefficients.T @ (prepared.test - mean[:-1]).T + mean[-1]
    return [Outputs(predictions[one]) for one in place]
