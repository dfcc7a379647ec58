"""Computes the statistic and p-value of each test between two models. `significance.py` says where each is valid.

Each test gives None when the differences between the models have no variance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, fdtrc
from scipy.stats import rankdata

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.inference.estimate import Estimate
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.paired_rows import difference_estimate, score_estimate
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.row_errors import difference_from_rows
from foldwise.core.inference.standard_errors import ROUNDING, conservative, corrected, half_sample
from foldwise.core.scoring.labels import hits

# Estimates the mean of one model's scores, or of the differences between two models'.
Estimator = Callable[[FoldScores, Resampling], Estimate]


@dataclass(frozen=True)
class TestResult:
    statistic: float
    p_value: float
    estimate: Estimate | None = None
    """The difference with its standard error. Only a test that has one gives an interval or can show equivalence."""


def corrected_estimate(evidence: FoldScores, resampling: Resampling) -> Estimate:
    return corrected(evidence.scores, test_to_train=resampling.test_to_train, groups=resampling.most_independent_scores)


def half_sample_estimate(evidence: FoldScores, resampling: Resampling) -> Estimate:
    assert evidence.halves is not None
    return half_sample(float(evidence.scores.mean()), evidence.halves)


def conservative_estimate(evidence: FoldScores, resampling: Resampling) -> Estimate:
    assert evidence.halves is not None
    return conservative(float(evidence.scores.mean()), evidence.halves)


def sample_estimate(evidence: FoldScores, resampling: Resampling) -> Estimate:
    assert evidence.sample is not None
    estimate = score_estimate(evidence.sample)
    assert isinstance(estimate, Estimate)
    return estimate


def paired_rows(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
    """Test two fitted models on the rows of one test set."""
    assert a.sample is not None and b.sample is not None
    estimate = difference_estimate(a.sample, b.sample)
    if not isinstance(estimate, Estimate) or not estimate.is_uncertain:
        return None
    return TestResult(estimate.statistic(0), estimate.p_value(), estimate)


def row_t(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
    """Test the mean difference with the error that the rows' out-of-fold losses give."""
    return _two_sided(difference_from_rows(a, b, resampling), a, b)


def t_test(estimator: Estimator, a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
    """Test the mean difference against zero, with the standard error that `estimator` gives."""
    estimate = estimator(a.minus(b), resampling)
    return _two_sided(estimate, a, b)


def five_by_two_t(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
    """Run Dietterich's t test. Its statistic rests on the first fold alone, so it estimates no mean difference."""
    differences, summed_variance = _five_by_two(a, b)
    if math.sqrt(summed_variance) <= _rounding_noise(a, b):
        return None
    first_fold = Estimate(differences[0, 0], math.sqrt(summed_variance / 5), freedom=5)
    return TestResult(first_fold.statistic(0), first_fold.p_value())


def five_by_two_f(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
    """Run Alpaydin's combined F test."""
    differences, summed_variance = _five_by_two(a, b)
    if math.sqrt(summed_variance) <= _rounding_noise(a, b):
        return None
    sum_of_squares = float(np.sum(differences**2))
    statistic = sum_of_squares / (2 * summed_variance)
    return TestResult(statistic, float(fdtrc(10, 5, statistic)))


def mcnemar(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult:
    """Run McNemar's test. The p-value is exact, and the statistic is chi-squared with the continuity correction."""
    assert a.predicted is not None and b.predicted is not None
    differences = hits(a.predicted) - hits(b.predicted)
    only_a_right = int((differences > 0).sum())
    only_b_right = int((differences < 0).sum())
    disagreements = only_a_right + only_b_right

    corrected_gap = max(abs(only_a_right - only_b_right) - 1, 0)
    statistic = corrected_gap**2 / max(disagreements, 1)
    one_tail = float(bdtr(min(only_a_right, only_b_right), disagreements, 0.5))
    return TestResult(statistic, min(1.0, 2 * one_tail))


def delong(a: FoldScores, b: FoldScores, resampling: Resampling) -> TestResult | None:
    """Run DeLong's test of two areas under the ROC curve. It needs two rows of each class."""
    assert a.predicted is not None and b.predicted is not None
    is_positive = a.predicted.is_positive

    variance = 0.0
    for in_class in (is_positive, ~is_positive):
        if in_class.sum() < 2:
            return None
        placements_a = _placements(a.predicted.positive_score, in_class)
        placements_b = _placements(b.predicted.positive_score, in_class)
        variance += np.var(placements_a - placements_b, ddof=1) / in_class.sum()

    difference = float(a.scores[0] - b.scores[0])
    return _two_sided(Estimate(difference, math.sqrt(variance), freedom=math.inf), a, b)


def _placements(scores: Floats, in_class: Array) -> Floats:
    """Give each row of one class the share of the other class that scores below it.

    It uses midranks (Sun and Xu, 2014), so that no matrix of positives by negatives is built.
    """
    rank_among_all = rankdata(scores)[in_class]
    rank_in_class = rankdata(scores[in_class])
    others_below = rank_among_all - rank_in_class
    others = (~in_class).sum()
    return np.asarray(others_below / others)


def _five_by_two(a: FoldScores, b: FoldScores) -> tuple[Floats, float]:
    """Give the differences by repeat and fold, and the sum of the five repeats' variances."""
    differences = (a.scores - b.scores).reshape(5, 2)
    gaps_between_folds = np.diff(differences)
    return differences, float(np.sum(gaps_between_folds**2) / 2)


def _two_sided(estimate: Estimate, a: FoldScores, b: FoldScores) -> TestResult | None:
    if estimate.error > _rounding_noise(a, b):
        return TestResult(estimate.statistic(0), estimate.p_value(), estimate)
    return None


def _rounding_noise(a: FoldScores, b: FoldScores) -> float:
    return ROUNDING * max(a.scale, b.scale)
