"""Solve logistic regression with an L2 penalty by Newton's method, for one penalty after another.

The objective is scikit-learn's: the weighted mean of the log loss, plus penalty / 2 times the squared coefficients.
The intercept is not penalised.

The Hessian of the log loss costs as much as many gradients, and changes slowly. So it is kept from step to step and
from penalty to penalty, corrected by what each step reveals (BFGS), and computed again only if progress slows.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from foldwise.core.data.arrays import Floats, Ints

MOST_STEPS = 60
# The Hessian is computed again after a step that leaves more than this share of the distance to the solution.
SLOW_PROGRESS = 0.4
# Newton's method can overshoot from afar. No step is longer than this, as measured by Newton's decrement.
LONGEST_STEP = 1.0
# With three or more classes, adding one number to every intercept changes nothing. This makes the Hessian invertible.
INTERCEPT_CURVATURE = 1e-6


@dataclass(frozen=True)
class Solution:
    """Two classes have one row of coefficients, and more have one for each class. The intercept comes last."""

    coefficients: Floats
    hessian: Floats
    """That of the log loss alone, near the solution."""
    penalties: Floats
    """What the penalty adds to the Hessian's diagonal."""
    mean_curvature: float
    """The weighted mean of p(1 - p) over the rows. It is tiny if the classes are nearly separable."""


def probabilities_of(log_odds: Floats) -> Floats:
    """Turn log-odds, with a row for each row of coefficients, into probabilities of the same shape."""
    if len(log_odds) > 1:
        return np.asarray(softmax(log_odds, axis=0))
    # This is several times as fast as scipy's `expit`. An overflow gives the right answer, which is zero.
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


class Solver:
    """Holds the training rows, and the last solution, from which the next one starts."""

    def __init__(self, matrix: Floats, y: Ints, classes: int, weight: Floats) -> None:
        # This has a row for each column of the matrix, and a last row of ones for the intercept.
        self._columns = np.column_stack([matrix, np.ones(len(matrix))]).T
        self._total_weight = float(weight.sum())
        self._share = weight / self._total_weight

        modelled_classes = np.array([1]) if classes == 2 else np.arange(classes)
        self._is_class = (y == modelled_classes[:, np.newaxis]).astype(float)

        # Start from the best model that has no features.
        class_shares = np.bincount(y, weights=self._share)
        start = np.zeros((len(modelled_classes), len(self._columns)))
        start[:, -1] = np.log(class_shares[modelled_classes] / class_shares[0])
        self._shape = start.shape
        self._is_intercept = np.zeros(start.shape, dtype=bool)
        self._is_intercept[:, -1] = True

        self._move_to(start.ravel())
        self._hessian = self._exact_hessian()

    def solve(self, c: float, tolerance: float) -> Solution | None:
        """Find the solution for scikit-learn's `C`, or give None if the steps do not reach it."""
        penalties = np.where(self._is_intercept, 0, 1 / (c * self._total_weight)).ravel()
        diagonal = penalties + INTERCEPT_CURVATURE * self._is_intercept.ravel() * (self._shape[0] > 1)

        last_distance = math.inf
        for _ in range(MOST_STEPS):
            step, distance = self._newton_step(penalties, diagonal)
            if distance > SLOW_PROGRESS * last_distance:
                self._hessian = self._exact_hessian()
                step, distance = self._newton_step(penalties, diagonal)

            if not math.isfinite(distance):
                return None
            if distance < tolerance:
                coefficients = (self._coefficients + step).reshape(self._shape)
                return Solution(coefficients, self._hessian, diagonal, self._mean_curvature())

            self._take(step * min(LONGEST_STEP / distance, 1))
            last_distance = distance
        return None

    def _newton_step(self, penalties: Floats, diagonal: Floats) -> tuple[Floats, float]:
        """Give the step, and Newton's decrement, which measures the distance to the solution."""
        gradient = self._gradient + penalties * self._coefficients
        _, step, failure = lapack.dposv(self._hessian + np.diag(diagonal), -gradient)
        if failure:
            return step, math.inf
        return step, math.sqrt(abs(gradient @ step))

    def _take(self, step: Floats) -> None:
        """Move by the step, and make the Hessian agree with how the gradient changed along it."""
        gradient_before = self._gradient
        self._move_to(self._coefficients + step)

        seen_change = self._gradient - gradient_before
        expected_change = self._hessian @ step
        seen_curvature = seen_change @ step
        expected_curvature = expected_change @ step
        if seen_curvature > 0 and expected_curvature > 0:
            seen = np.outer(seen_change, seen_change / seen_curvature)
            expected = np.outer(expected_change, expected_change / expected_curvature)
            self._hessian = self._hessian + seen - expected

    def _move_to(self, coefficients: Floats) -> None:
        self._coefficients = coefficients
        self._probabilities = probabilities_of(coefficients.reshape(self._shape) @ self._columns)
        residuals = (self._probabilities - self._is_class) * self._share
        self._gradient = (residuals @ self._columns.T).ravel()

    def _exact_hessian(self) -> Floats:
        """Compute the Hessian of the log loss, which has a block for each pair of classes."""
        classes, width = self._shape
        blocks = np.empty((classes, width, classes, width))
        for first, probability in enumerate(self._probabilities):
            blocks[first, :, first] = self._weighted_products(probability * (1 - probability))
            for second in range(first):
                block = -self._weighted_products(probability * self._probabilities[second])
                blocks[first, :, second] = block
                blocks[second, :, first] = block
        return blocks.reshape(classes * width, classes * width)

    def _weighted_products(self, curvature: Floats) -> Floats:
        # A matrix times its own transpose takes half the work of any other product.
        scaled = self._columns * np.sqrt(curvature * self._share)
        return np.asarray(scaled @ scaled.T)

    def _mean_curvature(self) -> float:
        curvatures = self._probabilities * (1 - self._probabilities)
        return float((curvatures @ self._share).sum())
