"""The tests of models over several datasets: Wilcoxon's for a pair, Friedman's for all, and Nemenyi's difference."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from foldwise.core.data.arrays import Floats
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.rankings import Friedman

# Up to this many datasets, Wilcoxon's p-value is exact.
EXACT_WILCOXON_DATASETS = 25
# Up to this many datasets, Friedman's p-value comes from permutations.
PERMUTED_FRIEDMAN_DATASETS = 10
PERMUTATIONS = 19_999

PERFECT_AGREEMENT = Reason(code="perfect_agreement", message="Every dataset ranks the models alike, so F is infinite.")


class Wilcoxon(NamedTuple):
    rank_sum_for: float
    """The summed ranks of the positive differences, and half those of the zeros."""
    rank_sum_against: float
    p_value: float
    """Two-sided."""


def wilcoxon(differences: Floats) -> Wilcoxon:
    """Run Wilcoxon's signed-rank test. Zeros are ranked too, and their ranks are split evenly."""
    ranks = stats.rankdata(np.abs(differences))
    positive_sum = ranks[differences > 0].sum()
    negative_sum = ranks[differences < 0].sum()
    signed_ranks = ranks[differences != 0]

    if len(differences) <= EXACT_WILCOXON_DATASETS:
        one_tail = _exact_tail(signed_ranks, min(positive_sum, negative_sum))
    else:
        variance = max((signed_ranks**2).sum(), 1)
        statistic = abs(positive_sum - negative_sum) / math.sqrt(variance)
        one_tail = float(stats.norm.sf(statistic))

    half_of_zeros = ranks[differences == 0].sum() / 2
    return Wilcoxon(
        rank_sum_for=float(positive_sum + half_of_zeros),
        rank_sum_against=float(negative_sum + half_of_zeros),
        p_value=min(2 * one_tail, 1.0),
    )


def _exact_tail(ranks: Floats, rank_sum: float) -> float:
    """Give the chance of a rank sum this small or smaller, over all ways to flip the signs."""
    # Doubled ranks are whole numbers even with ties, so they can index the chance of each sum.
    chances = np.ones(1)
    for doubled_rank in (2 * ranks).astype(int):
        without_it = np.pad(chances, (0, doubled_rank))
        with_it = np.pad(chances, (doubled_rank, 0))
        chances = (without_it + with_it) / 2
    doubled_sum = round(2 * rank_sum)
    as_small = chances[: doubled_sum + 1]
    return float(as_small.sum())


def friedman(ranks: Floats, alpha: float) -> Friedman:
    """Run Friedman's test, in Iman and Davenport's form. `ranks` has a row for each dataset."""
    datasets, models = ranks.shape
    centred = ranks - (models + 1) / 2
    rank_sums = centred.sum(axis=0)
    # These are sums of squares, as in an analysis of variance.
    between_models = float((rank_sums**2).sum())
    total = float((centred**2).sum())

    chi_square = 12 * between_models / (datasets * models * (models + 1))
    freedom = models - 1
    tie_corrected = 0.0 if total == 0 else freedom * between_models / total

    disagreement = datasets * freedom - tie_corrected
    f_statistic = None
    if disagreement > 1e-9:
        f_statistic = (datasets - 1) * tie_corrected / disagreement

    if f_statistic is None or datasets <= PERMUTED_FRIEDMAN_DATASETS:
        p_value = _permutation_p_value(centred, between_models)
    else:
        p_value = stats.f.sf(f_statistic, freedom, freedom * (datasets - 1))

    return Friedman(
        chi_square=chi_square,
        chi_square_tie_corrected=tie_corrected,
        p_chi_square=stats.chi2.sf(tie_corrected, freedom),
        iman_davenport_f=f_statistic,
        p_value=p_value,
        significant=bool(p_value < alpha),
        reasons={"iman_davenport_f": PERFECT_AGREEMENT} if f_statistic is None else {},
    )


def _permutation_p_value(centred_ranks: Floats, observed: float) -> float:
    """Shuffle each dataset's ranks many times, and see how often the models' rank sums differ as much."""
    rng = np.random.default_rng(0)
    rank_sums = np.zeros((PERMUTATIONS, centred_ranks.shape[1]))
    for dataset_ranks in centred_ranks:
        copies = np.tile(dataset_ranks, (PERMUTATIONS, 1))
        rank_sums += rng.permuted(copies, axis=1)

    between_models = (rank_sums**2).sum(axis=1)
    as_extreme = int((between_models >= observed).sum())
    return (1 + as_extreme) / (PERMUTATIONS + 1)


def critical_difference(models: int, datasets: int, alpha: float) -> float:
    """Give Nemenyi's critical difference between two mean ranks."""
    quantile = stats.studentized_range.ppf(1 - alpha, models, np.inf) / math.sqrt(2)
    standard_error = math.sqrt(models * (models + 1) / (6 * datasets))
    return float(quantile * standard_error)
