"""Ranks models over several datasets, after Demšar (2006). There is one score per dataset: folds are never datasets."""

import math
from itertools import combinations

import numpy as np
from scipy import stats

from foldwise.core.data.arrays import Floats
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.inference.comparisons import holm
from foldwise.core.inference.rank_tests import critical_difference, friedman, wilcoxon
from foldwise.core.scoring.metric import Metric
from foldwise_client.digits import p_text
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.comparisons import Verdict
from foldwise_client.schemas.rankings import Friedman, RankedModel, RankingResult, SignedRanks

# Scores that agree to this many digits are tied.
DIGITS_COMPARED = 10
TWO_MODELS = Reason(code="two_models", message="Two models are compared by Wilcoxon's test alone.")

few_datasets = finding_kind("few_datasets", "warning", "A ranking has too few datasets for any pair to be significant.")
models_left_out = finding_kind("models_left_out", "info", "A ranking skips models that some dataset has no score for.")


def rank_models(names: list[str], scores: Floats, metric: Metric, alpha: float) -> RankingResult:
    """Rank and test the models. `scores` has a row for each dataset and a column for each model."""
    datasets, models = scores.shape
    merits = metric.sign * scores
    scale_of_dataset = np.abs(merits).max(axis=1, keepdims=True)
    ranks = stats.rankdata(-_without_noise(merits, scale_of_dataset), axis=1)

    ranked = []
    for name, model_ranks, model_scores in zip(names, ranks.T, scores.T, strict=True):
        ranked.append(RankedModel(name=name, mean_rank=model_ranks.mean(), scores=model_scores.tolist()))
    ranked.sort(key=lambda model: model.mean_rank)

    overall = friedman(ranks, alpha) if models > 2 else None
    # A pair gets a verdict only once the models are shown to differ at all.
    may_decide = overall is None or overall.significant
    comparisons = _compare_pairs(names, merits, alpha, may_decide=may_decide)

    return RankingResult(
        metric=metric.name,
        alpha=alpha,
        summary=_summary(ranked[0], comparisons, overall, datasets),
        models=ranked,
        friedman=overall,
        critical_difference=None if overall is None else critical_difference(models, datasets, alpha),
        comparisons=comparisons,
        findings=_few_datasets_findings(datasets, len(comparisons), alpha),
        reasons=dict.fromkeys(("friedman", "critical_difference"), TWO_MODELS) if overall is None else {},
    )


def _without_noise(values: Floats, scale: Floats) -> Floats:
    """Round at ten digits of `scale`, so that floating-point noise breaks no tie."""
    magnitude = np.floor(np.log10(np.maximum(scale, 1e-290)))
    step = 10.0 ** (magnitude - DIGITS_COMPARED)
    return np.asarray(np.round(values / step) * step)


def _differences(a: Floats, b: Floats) -> Floats:
    """Subtract scores, and round so that equal differences on datasets of different scales tie exactly."""
    scale = np.maximum(np.abs(a), np.abs(b))
    differences = _without_noise(a - b, scale)
    return np.array([float(f"{difference:.12g}") for difference in differences])


def _compare_pairs(names: list[str], merits: Floats, alpha: float, *, may_decide: bool) -> list[SignedRanks]:
    pairs = list(combinations(range(len(names)), 2))
    tests = []
    for a, b in pairs:
        differences = _differences(merits[:, a], merits[:, b])
        tests.append(wilcoxon(differences))
    adjusted_p_values = holm([test.p_value for test in tests])

    comparisons = []
    for (a, b), test, p_adjusted in zip(pairs, tests, adjusted_p_values, strict=True):
        verdict: Verdict = "inconclusive"
        if may_decide and p_adjusted < alpha:
            verdict = "a_better" if test.rank_sum_for > test.rank_sum_against else "b_better"
        comparison = SignedRanks(
            a=names[a],
            b=names[b],
            rank_sum_a=test.rank_sum_for,
            rank_sum_b=test.rank_sum_against,
            statistic=min(test.rank_sum_for, test.rank_sum_against),
            p_value=test.p_value,
            p_adjusted=p_adjusted,
            verdict=verdict,
        )
        comparisons.append(comparison)
    return comparisons


def _few_datasets_findings(datasets: int, pairs: int, alpha: float) -> list[Finding]:
    # The smallest p-value that Wilcoxon's test can give is 2 / 2^datasets, and Holm's method multiplies it by `pairs`.
    just_too_few = math.log2(2 * pairs / alpha)
    needed = math.floor(just_too_few) + 1
    if datasets >= needed:
        return []
    message = f"With {datasets} datasets and {pairs} pairs, no pair can reach significance at {alpha:g}."
    return [few_datasets(message, remedy=f"Use at least {needed} datasets.", datasets=datasets)]


def _summary(best: RankedModel, pairs: list[SignedRanks], overall: Friedman | None, datasets: int) -> str:
    beaten = [pair.b for pair in pairs if pair.a == best.name and pair.verdict == "a_better"]
    beaten += [pair.a for pair in pairs if pair.b == best.name and pair.verdict == "b_better"]

    lead = f"Over {datasets} datasets, {best.name} has the best mean rank ({best.mean_rank:.2f})"
    if beaten:
        return f"{lead} and beats {', '.join(beaten)}."
    if overall is not None and overall.significant:
        return f"{lead}. The models differ ({p_text(overall.p_value)}), but it is not shown to beat any one of them."
    return f"{lead}, but no difference between the models is shown."
