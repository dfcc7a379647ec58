"""Predict for a long grid of `C` in logistic regression, by solving for one value after another.

scikit-learn's solver stops near the solution, once its gradient is below `tol`. Where that can leave it far away, or
where it may run out of iterations first, its answer is not the solution. Such a candidate is left to scikit-learn.
"""

import math

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.fitting.fit import classified
from foldwise.core.fitting.shortcuts.lasso_path import SHORTEST_PATH
from foldwise.core.fitting.shortcuts.logistic_newton import Solution, Solver, probabilities_of
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

# These minimise the same objective, and stop by the same rule.
SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky")
MOST_COEFFICIENTS = 300
# How far scikit-learn's log-odds may be expected to lie from the solution's.
LARGEST_GAP = 0.1
# L-BFGS is taken to converge if the root of the condition number is at most this many times `max_iter`. Found by trial.
CONDITION_PER_ITERATION = 4


def varies(spec: ModelSpec) -> str | None:
    """Name the parameter in which candidates may differ, or give None if the shortcut does not apply."""
    if spec.estimator.name != "LogisticRegression":
        return None
    params = spec.params
    has_l2_penalty = params.get("penalty", "deprecated") in ("deprecated", "l2") and not params["l1_ratio"]
    has_plain_weights = params["class_weight"] in (None, "balanced")
    is_plain = params["solver"] in SOLVERS and params["fit_intercept"] and not params["dual"]
    return "C" if has_l2_penalty and has_plain_weights and is_plain else None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    """Predict the test rows for each candidate. A candidate that gets None must be fitted by itself."""
    outputs: list[Outputs | None] = [None] * len(candidates)
    if len(candidates) < SHORTEST_PATH:
        return outputs

    prepared = split.prepared(candidates[0])
    params = candidates[0].params
    classes = len(split.classes)
    coefficients_per_column = 1 if classes == 2 else classes
    coefficient_count = prepared.train.shape[1] * coefficients_per_column
    weight = _row_weights(split, is_balanced=params["class_weight"] == "balanced")
    if coefficient_count > MOST_COEFFICIENTS or weight is None:
        return outputs

    solver = Solver(prepared.train, split.y, classes, weight)
    # A small C is a strong penalty, whose solution is near the start.
    values = [float(spec.params["C"]) for spec in candidates]
    order = np.argsort(values)
    solutions = []
    for position in order:
        solution = solver.solve(values[position], params["tol"])
        if solution is None:
            break
        solutions.append(solution)

    # The weakest penalty is the hardest for the library. If it reaches one solution, it reaches those before it.
    while solutions and not _library_would_reach(solutions[-1], params["tol"], params["max_iter"]):
        solutions.pop()
    for position, solution in zip(order, solutions, strict=False):
        outputs[position] = _predict(split, prepared.test, solution.coefficients)
    return outputs


def _row_weights(split: Split, *, is_balanced: bool) -> Floats | None:
    """Give each training row's weight in the loss, or None if a class has no weight at all."""
    weight = np.ones(len(split.train)) if split.weight is None else split.weight
    class_weights = np.bincount(split.y, weights=weight)
    if not class_weights.all():
        return None
    if is_balanced:
        return np.asarray(weight * (class_weights.mean() / class_weights)[split.y])
    return weight


def _library_would_reach(solution: Solution, tol: float, max_iter: int) -> bool:
    """Judge from the Hessian whether scikit-learn's solver would stop near this solution."""
    try:
        inverse = np.linalg.inv(solution.hessian + np.diag(solution.penalties))
    except np.linalg.LinAlgError:
        return False

    # A gradient g leaves the coefficients off by inverse @ g. This sums the squares of what that does to the log-odds.
    # It is about one over the least curvature that the predictions depend on.
    flatness = float(np.sum((inverse @ solution.hessian) * inverse))
    if not (flatness > 0 and solution.mean_curvature > 0):
        return False
    expected_gap = tol * math.sqrt(flatness / solution.mean_curvature)

    condition_number = float(np.trace(solution.hessian)) * flatness
    converges_in_time = math.sqrt(condition_number) <= CONDITION_PER_ITERATION * max_iter
    return converges_in_time and expected_gap <= LARGEST_GAP


def _predict(split: Split, matrix: Floats, coefficients: Floats) -> Outputs:
    slopes = coefficients[:, :-1]
    intercepts = coefficients[:, -1:]
    log_odds = slopes @ matrix.T + intercepts
    probabilities = probabilities_of(log_odds)
    if len(coefficients) > 1:
        return classified(split, probabilities.T)

    (score,) = log_odds
    (later_class,) = probabilities
    return classified(split, np.column_stack([1 - later_class, later_class]), score, (score > 0).astype(int))
