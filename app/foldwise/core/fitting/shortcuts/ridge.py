"""Ridge and least squares from centred sums of products.

Applies to `Ridge` with its default solver and to `LinearRegression`, both with an intercept and no sign constraint.
Steps aside where the normal equations are ill conditioned.
"""

import numpy as np

from foldwise.core.data.arrays import Bools, Floats
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs

MAX_COLUMNS = 300
# Keeps the error of a solve near 1e-11.
MAX_CONDITION = 1e5
# LinearRegression discards directions below a millionth of the largest, which uneven units can cause.
MAX_UNIT_RATIO = 1e3


def penalty_of(candidate: ModelSpec) -> float | None:
    """The model's alpha, or None where the shortcut does not apply."""
    params = candidate.model.params
    if not params.get("fit_intercept", True) or params.get("positive"):
        return None
    if candidate.estimator.name == "LinearRegression" and "tol" not in params:
        return 0.0
    if candidate.estimator.name == "Ridge" and params.get("solver", "auto") in ("auto", "cholesky"):
        alpha = params.get("alpha", 1.0)
        return None if isinstance(alpha, list) else float(alpha)
    return None


def varies(spec: ModelSpec) -> str | None:
    return None if penalty_of(spec) is None else "alpha"


def solve(products: Floats, units: Floats, alphas: Floats) -> tuple[Floats, Bools]:
    """Coefficients by problem, alpha and column, and which of those solutions can be trusted.

    `products` holds each problem's centred products, with the target last. `units` is the square of what each
    column would be divided by before the fit.
    """
    gram, moments = products[:, :-1, :-1], products[:, :-1, -1]
    width = gram.shape[-1]
    systems = gram[:, None] + (alphas[:, None] * units[:, None])[..., None] * np.eye(width)
    with np.errstate(all="ignore"):
        size = np.sqrt(np.diagonal(systems, axis1=-2, axis2=-1))
        systems /= size[..., :, None] * size[..., None, :]
        try:
            inverses = np.linalg.inv(systems)
        except np.linalg.LinAlgError:
            return np.zeros(size.shape), np.zeros(size.shape[:2], dtype=bool)
        condition = np.abs(systems).sum(axis=-1).max(axis=-1) * np.abs(inverses).sum(axis=-1).max(axis=-1)
        coefficients = (inverses @ (moments[:, None] / size)[..., None])[..., 0] / size
        seen = size / np.sqrt(units[:, None])
        even = (alphas > 0) | (seen.max(axis=-1) < MAX_UNIT_RATIO * seen.min(axis=-1))
    return coefficients, (condition < MAX_CONDITION) & even


def centred(split: Split, matrix: Floats) -> tuple[Floats, Floats]:
    """The training rows and their target, less the means and times the root of the weights; and those means."""
    joined = np.column_stack([matrix, split.y])
    weight = np.ones(len(joined)) if split.weight is None else split.weight
    mean = weight @ joined / weight.sum()
    joined -= mean
    if split.weight is not None:
        joined *= np.sqrt(weight)[:, None]
    return joined, mean


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    """Every alpha from one pass over the prepared fold."""
    alphas = [penalty_of(candidate) for candidate in candidates]
    prepared = split.prepared(candidates[0])
    if prepared.train.shape[1] > min(MAX_COLUMNS, len(split.train)):
        return [None] * len(candidates)
    joined, mean = centred(split, prepared.train)
    coefficients, trusted = solve((joined.T @ joined)[None], np.ones((1, len(mean) - 1)), np.array(alphas))
    predictions = coefficients[0] @ (prepared.test - mean[:-1]).T + mean[-1]
    return [Outputs(prediction) if sound else None for prediction, sound in zip(predictions, trusted[0], strict=True)]
