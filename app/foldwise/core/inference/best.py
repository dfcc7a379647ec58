"""Finds which models could be best, by multiple comparisons with the best (after Gupta and Hsu).

A model is ruled out if some rival is shown to beat it. Only the truly best model's own comparisons can rule it out by
mistake, so the test allows for that many comparisons, and not for every pair.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.comparisons import TestOptions, run_test
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.standard_errors import ROUNDING

DRAWS = 4000
# With fewer folds than this, it cannot be told how rivals move together.
FEWEST_FOLDS = 10


def could_be_best(models: Sequence[FoldScores], options: TestOptions, *, dropped: int = 0) -> list[bool]:
    """Say for each model whether it could be the best. The test must be valid for all of them.

    `dropped` is the number of models that a race dropped. They were rivals too, and are allowed for.
    """
    # By model and split, and signed so that higher is better.
    merits = options.metric.sign * np.array([model.scores for model in models])
    means = merits.mean(axis=1)
    best_first = np.argsort(-means, kind="stable")
    scale = float(np.abs(merits).max())
    rival_count = len(models) - 1 + dropped
    # Half of alpha, so that between two models this agrees with the verdict.
    level = options.alpha / 2

    def is_beaten(position: int) -> bool:
        smallest_p = 1.0
        rivals_ahead = best_first[means[best_first] > means[position]]
        for rival in rivals_ahead:
            result = run_test(models[rival], models[position], options, scale=scale)
            if result is not None:
                one_sided_p = result.p_value / 2
                smallest_p = min(smallest_p, one_sided_p)
            # Bonferroni's bound is cruder than the simulation below, but often settles it at once.
            if smallest_p * rival_count < level:
                return True

        if smallest_p >= level:
            return False
        chance = _chance_of_any(smallest_p, merits - merits[position])
        return chance + smallest_p * dropped < level

    return [not is_beaten(position) for position in range(len(models))]


def _chance_of_any(p_value: float, gaps: Floats) -> float:
    """Estimate the chance that some rival reaches the p-value by luck. Rivals that move together count for less.

    `gaps` holds each model's lead over the judged one, by split. That model's own row is all zeros.
    """
    models = len(gaps)
    splits = gaps.shape[1]
    bonferroni_bound = p_value * (models - 1)
    if splits < FEWEST_FOLDS:
        return bonferroni_bound

    centred = gaps - gaps.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1)
    varies = lengths > ROUNDING * lengths.max()
    if not varies.any():
        return bonferroni_bound

    # Draw test statistics that are correlated as the rivals' gaps are.
    directions = centred[varies] / lengths[varies, None]
    correlation_root = np.linalg.qr(directions.T, mode="r")
    independent_draws = np.random.default_rng(0).normal(size=(DRAWS, len(correlation_root)))
    statistics = independent_draws @ correlation_root
    lucky_rivals = (statistics > -ndtri(p_value)).sum(axis=1)
    if not lucky_rivals.any():
        return p_value * models

    # The expected number of lucky rivals is known. Only how they cluster comes from the draws, which is steadier.
    expected_lucky_rivals = p_value * varies.sum()
    draws_with_any = (lucky_rivals > 0).sum()
    return float(expected_lucky_rivals * draws_with_any / lucky_rivals.sum())
