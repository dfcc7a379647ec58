"""Finds which models could be best, by multiple comparisons with the best (after Gupta and Hsu).

A model is ruled out if some rival is shown to beat it. Only the truly best model's own comparisons can rule it out by
mistake, so the test allows for that many comparisons, and not for every pair.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.comparisons import TestOptions, run_test
from foldwise.core.inference.fold_scores import FoldScores, paired
from foldwise.core.inference.standard_errors import ROUNDING, is_steady_gap

DRAWS = 4000
# With fewer folds than this, it cannot be told how rivals move together.
FEWEST_FOLDS = 10
# The rows of a test set are summed into this many pools, which is plenty to show that.
MOST_POOLS = 1000


def could_be_best(models: Sequence[FoldScores], options: TestOptions, *, dropped: int = 0) -> list[bool]:
    """Say for each model whether it could be the best. The test must be valid for all of them.

    `dropped` is the number of models that a race dropped. They were rivals too, and are allowed for.
    """
    sign = options.metric.sign
    merits = sign * np.array([model.scores.mean() for model in models])
    best_first = np.argsort(-merits, kind="stable")
    scale = max(model.scale for model in models)
    movements = _movements(models)
    rival_count = len(models) - 1 + dropped
    # Half of alpha, so that between two models this agrees with the verdict.
    level = options.alpha / 2

    def p_of_lead(rival: FoldScores, model: FoldScores) -> float:
        """Give the one-sided p-value of a rival's lead over the model."""
        rival, model = paired(rival, model)
        lead = sign * (rival.scores.mean() - model.scores.mean())
        if lead <= 0:
            return 1.0
        if is_steady_gap(rival.scores - model.scores, scale):
            return 0.0
        result = run_test(rival, model, options, scale=scale)
        return 1.0 if result is None else result.p_value / 2

    def is_beaten(position: int) -> bool:
        model = models[position]
        smallest_p = 1.0
        for rival in best_first:
            # On the rows that two models share, the one with the lower mean can be ahead.
            rows_differ = model.lacks_rows or models[rival].lacks_rows
            if rows_differ or merits[rival] > merits[position]:
                smallest_p = min(smallest_p, p_of_lead(models[rival], model))
            # Bonferroni's bound is cruder than the simulation below, but often settles it at once.
            if smallest_p * rival_count < level:
                return True

        if smallest_p >= level:
            return False
        gaps = sign * (movements - movements[position])
        chance = _chance_of_any(smallest_p, gaps)
        return chance + smallest_p * dropped < level

    return [not is_beaten(position) for position in range(len(models))]


def _movements(models: Sequence[FoldScores]) -> Floats:
    """Tabulate how the models (rows) move together: by their fold scores, or on one test set by their influences."""
    by_model = []
    for model in models:
        sample = model.sample
        if sample is None or not sample.is_whole or sample.influences is None:
            return np.array([model.scores for model in models])

        by_unit = sample.divisions[-1].sum(sample.influences)
        pool_of_unit = np.arange(len(by_unit)) % MOST_POOLS
        by_model.append(np.bincount(pool_of_unit, weights=by_unit))
    return np.array(by_model)


def _chance_of_any(p_value: float, gaps: Floats) -> float:
    """Estimate the chance that some rival reaches the p-value by luck. Rivals that move together count for less.

    `gaps` holds each model's lead over the judged one, by split or pool. That model's own row is all zeros.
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
    critical_value = -ndtri(p_value)
    lucky_rivals = (statistics > critical_value).sum(axis=1)
    if not lucky_rivals.any():
        return p_value * models

    # The expected number of lucky rivals is known. Only how they cluster comes from the draws, which is steadier.
    expected_lucky_rivals = p_value * varies.sum()
    draws_with_any = (lucky_rivals > 0).sum()
    return float(expected_lucky_rivals * draws_with_any / lucky_rivals.sum())
