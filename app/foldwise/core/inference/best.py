"""Which models could be best: multiple comparisons with the best, after Gupta and Hsu.

A model is ruled out if some rival is shown to beat it. Only the truly best model's own comparisons can rule it out by
mistake, so the test allows for that many, and not for every pair.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from foldwise.core.inference.comparisons import TestOptions
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.significance import TESTS
from foldwise.core.inference.standard_errors import is_flat

DRAWS = 4000


def could_be_best(models: Sequence[FoldScores], options: TestOptions, *, dropped: int = 0) -> list[bool]:
    """The test must be valid for each. Those that a race `dropped` were rivals too, and are allowed for."""
    merits = options.metric.sign * np.array([one.scores for one in models])
    best_first, means = np.argsort(-merits.mean(axis=1), kind="stable"), merits.mean(axis=1)
    # Half of alpha, so that between two models this agrees with the verdict.
    level, rivals = options.alpha / 2, len(models) - 1 + dropped

    def is_beaten(place: int) -> bool:
        least = 1.0
        for rival in best_first[means[best_first] > means[place]]:
            flat = options.resampling.splits > 1 and is_flat(merits[rival] - merits[place], np.abs(merits).max())
            if outcome := None if flat else TESTS[options.test].run(models[rival], models[place], options.resampling):
                least = min(least, outcome.p_value / 2)
            if least * rivals < level:
                return True
        return least < level and _chance_of_any(least, merits - merits[place]) + least * dropped < level

    return [not is_beaten(place) for place in range(len(models))]


def _chance_of_any(p_value: float, gaps: np.ndarray) -> float:
    """That one of these comparisons reaches the p-value by luck. Rivals that move together count for less."""
    if gaps.shape[1] < 10:
        # Too few folds to tell how they move.
        return p_value * (len(gaps) - 1)
    gaps = gaps - gaps.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(gaps, axis=1)
    if not (varying := sizes > 1e-12 * sizes.max()).any():
        return p_value * (len(gaps) - 1)
    directions = gaps[varying] / sizes[varying, None]
    root = np.linalg.qr(directions.T, mode="r")
    luck = np.random.default_rng(0).normal(size=(DRAWS, len(root))) @ root
    # Each draw counts the rivals that reach it. Their expected number is known, which steadies the estimate.
    reached = (luck > -ndtri(p_value)).sum(axis=1)
    return (
        float(p_value * varying.sum() * (reached > 0).sum() / reached.sum()) if reached.any() else p_value * len(gaps)
    )
