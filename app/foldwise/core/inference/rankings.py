"""Models over several datasets, after Demšar (2006). One score per dataset: folds are never datasets."""

import math
from itertools import combinations

import numpy as np
from scipy import stats

from foldwise.core.data.arrays import Floats
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.inference.comparisons import holm
from foldwise.core.scoring.metric import Metric
from foldwise_client.digits import p_text
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Verdict
from foldwise_client.schemas.rankings import Friedman, RankedModel, RankingResult, SignedRanks

EXACT_WILCOXON_DATASETS = 25
PERMUTED_FRIEDMAN_DATASETS = 10
PERMUTATIONS = 19_999

few_datasets = finding_kind("few_datasets", "warning", "A ranking has too few datasets for any pair to be significant.")
models_left_out = finding_kind("models_left_out", "info", "A ranking skips models that some dataset has no score for.")


def _denoised(values: Floats, scale: Floats | float) -> Floats:
    """Rounded at ten digits of `scale`, so that floating-point noise breaks no tie."""
    step = 10.0 ** (np.floor(np.log10(np.maximum(scale, 1e-290))) - 10)
    return np.asarray(np.round(values / step) * step)


def _differences(a: Floats, b: Floats) -> Floats:
    """Subtracts scores, and rounds so that equal differences on datasets of different scales tie exactly."""
    differences = _denoised(a - b, np.maximum(np.abs(a), np.abs(b)))
    return np.array([float(f"{difference:.12g}") for difference in differences])


def wilcoxon(differences: Floats) -> tuple[float, float, float]:
    """The rank sums for and against, and the two-sided p-value."""
    ranks = stats.rankdata(np.abs(differences))
    shared = ranks[differences == 0].sum() / 2
    plus, minus = ranks[differences > 0].sum(), ranks[differences < 0].sum()
    signed = ranks[differences != 0]
    if len(differences) <= EXACT_WILCOXON_DATASETS:
        # The chance of each rank sum over all sign flips. Doubled ranks are whole even with ties.
        chances = np.ones(1)
        for rank in (2 * signed).astype(int):
            chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
        tail = chances[: round(2 * min(plus, minus)) + 1].sum()
    else:
        tail = stats.norm.sf(abs(plus - minus) / math.sqrt(max((signed**2).sum(), 1)))
    return float(plus + shared), float(minus + shared), min(2 * float(tail), 1.0)


def friedman(ranks: Floats, alpha: float) -> Friedman:
    datasets, models = ranks.shape
    centred = ranks - (models + 1) / 2
    between, total = float((centred.sum(axis=0) ** 2).sum()), float((centred**2).sum())
    plain = 12 * between / (datasets * models * (models + 1))
    tied = (models - 1) * between / total if total else 0.0
    room = datasets * (models - 1) - tied
    statistic = (datasets - 1) * tied / room if room > 1e-9 else None
    if statistic is None or datasets <= PERMUTED_FRIEDMAN_DATASETS:
        rng = np.random.default_rng(0)
        sums = sum(rng.permuted(np.tile(row, (PERMUTATIONS, 1)), axis=1) for row in centred)
        p_value = (1 + ((np.asarray(sums) ** 2).sum(axis=1) >= between).sum()) / (PERMUTATIONS + 1)
    else:
        p_value = stats.f.sf(statistic, models - 1, (models - 1) * (datasets - 1))
    agreed = Reason(code="perfect_agreement", message="Every dataset ranks the models alike, so F is infinite.")
    return Friedman(
        chi_square=plain,
        chi_square_tie_corrected=tied,
        p_chi_square=stats.chi2.sf(tied, models - 1),
        iman_davenport_f=statistic,
        p_value=p_value,
        significant=bool(p_value < alpha),
        reasons={"iman_davenport_f": agreed} if statistic is None else {},
    )


def critical_difference(models: int, datasets: int, alpha: float) -> float:
    quantile = stats.studentized_range.ppf(1 - alpha, models, np.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(models * (models + 1) / (6 * datasets)))


def rank_models(names: list[str], scores: Floats, metric: Metric, alpha: float) -> RankingResult:
    """Ranks and tests the models. `scores` has a row for each dataset and a column for each model."""
    datasets, models = scores.shape
    merit = metric.sign * scores
    ranks = stats.rankdata(-_denoised(merit, np.abs(merit).max(axis=1, keepdims=True)), axis=1)
    overall = friedman(ranks, alpha) if models > 2 else None

    pairs = list(combinations(range(models), 2))
    tests = [wilcoxon(_differences(merit[:, a], merit[:, b])) for a, b in pairs]
    comparisons = []
    for (a, b), (plus, minus, p_value), adjusted in zip(pairs, tests, holm([test[2] for test in tests]), strict=True):
        decided = adjusted < alpha and (overall is None or overall.significant)
        verdict: Verdict = "inconclusive" if not decided else "a_better" if plus > minus else "b_better"
        comparisons.append(
            SignedRanks(
                a=names[a],
                b=names[b],
                rank_sum_a=plus,
                rank_sum_b=minus,
                statistic=min(plus, minus),
                p_value=p_value,
                p_adjusted=adjusted,
                verdict=verdict,
            )
        )

    ranked = [
        RankedModel(name=name, mean_rank=ranks[:, one].mean(), scores=scores[:, one].tolist())
        for one, name in enumerate(names)
    ]
    ranked.sort(key=lambda model: model.mean_rank)
    needed = math.floor(math.log2(2 * len(pairs) / alpha)) + 1
    findings = []
    if datasets < needed:
        message = f"With {datasets} datasets and {len(pairs)} pairs, no pair can reach significance at {alpha:g}."
        findings.append(few_datasets(message, remedy=f"Use at least {needed} datasets.", datasets=datasets))
    two = Reason(code="two_models", message="Two models are compared by Wilcoxon's test alone.")
    return RankingResult(
        metric=metric.name,
        alpha=alpha,
        summary=_summary(ranked, comparisons, overall, datasets),
        models=ranked,
        friedman=overall,
        critical_difference=critical_difference(models, datasets, alpha) if overall else None,
        comparisons=comparisons,
        findings=findings,
        reasons={} if overall else dict.fromkeys(("friedman", "critical_difference"), two),
    )


def _summary(ranked: list[RankedModel], pairs: list[SignedRanks], overall: Friedman | None, datasets: int) -> str:
    best = ranked[0]
    beaten = [pair.b for pair in pairs if pair.a == best.name and pair.verdict == "a_better"]
    beaten += [pair.a for pair in pairs if pair.b == best.name and pair.verdict == "b_better"]
    lead = f"Over {datasets} datasets, {best.name} has the best mean rank ({best.mean_rank:.2f})"
    if beaten:
        return f"{lead} and beats {', '.join(beaten)}."
    if overall and overall.significant:
        return f"{lead}. The models differ ({p_text(overall.p_value)}), but it is not shown to beat any one of them."
    return f"{lead}, but no difference between the models is shown."
