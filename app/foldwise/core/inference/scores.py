"""One model's fold scores, summarised. The three uncertainties stay apart: spread, resolution and interval."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.resolution import FIELDS, resolution_of
from foldwise.core.inference.significance import TESTS, estimate_of, withheld
from foldwise.core.inference.standard_errors import shaped_interval
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.results import Score

AGGREGATES = ("mean", "fold_sd", "weighted_mean")
SAMPLING = ("interval", "standard_error", "standard_error_floor")
# Squares of larger scores overflow.
LARGEST = 1e150


def summarise_scores(
    fold_scores: FoldScores,
    metric: Metric,
    resampling: Resampling,
    *,
    fold_weights: Floats,
    pooled: float | Reason,
    undefined: Reason | None = None,
    test: str | None = None,
    alpha: float = 0.05,
    target: float | None = None,
) -> Score:
    """Summarises fold scores. Means skip undefined folds, for the reason `undefined`; an interval needs them all."""
    scores = fold_scores.scores
    scored = ~np.isnan(scores)
    found: dict[str, Any] = {"folds_scored": int(scored.sum()), "folds_total": len(scores)}
    reasons: dict[str, Reason] = {}
    if isinstance(pooled, Reason):
        reasons["pooled"] = pooled
    else:
        found["pooled"] = pooled

    if scored.any() and np.abs(scores[scored]).max() > LARGEST:
        reasons |= dict.fromkeys(AGGREGATES, Reason(code="overflow", message="The scores are too large to summarise."))
    elif scored.any():
        found["mean"], found["fold_sd"] = scores[scored].mean(), scores[scored].std(ddof=0)
        found["weighted_mean"] = np.average(scores[scored], weights=fold_weights[scored])
    elif undefined:
        reasons |= dict.fromkeys(AGGREGATES, undefined)

    if not scored.all() or "mean" not in found:
        reason = reasons.get("mean") or incomplete(fold_scores, metric)
        reasons |= dict.fromkeys((*SAMPLING, *FIELDS, "repeat_means"), reason)
    else:
        found["repeat_means"] = scores.reshape(resampling.repeats, resampling.folds).mean(axis=1).tolist()
        resolution = resolution_of(scores, resampling, target=target, scale=np.abs(scores).max(), widest=metric.width)
        found |= resolution.model_dump(exclude={"reasons"})
        sampling, why = _sampling(fold_scores, metric, resampling, test, alpha)
        found |= sampling
        reasons |= resolution.reasons | {name: why for name in SAMPLING if name not in sampling}
    return Score(higher_is_better=metric.higher_is_better, reasons=reasons, **found)


def incomplete(fold_scores: FoldScores, metric: Metric) -> Reason:
    if folds := fold_scores.dropped_after:
        message = (
            f"{fold_scores.name} was dropped after {folds} folds because it lost on them, so they are no fair test."
        )
        return Reason(code="dropped", message=message)
    missing = int(np.isnan(fold_scores.scores).sum())
    message = f"{metric.name} is undefined for {fold_scores.name} on {missing} of {len(fold_scores.scores)} folds."
    return Reason(code="undefined_folds", message=message)


def _sampling(
    fold_scores: FoldScores, metric: Metric, resampling: Resampling, test: str | None, alpha: float
) -> tuple[dict[str, Any], Reason]:
    """The interval and standard error: the test's own if it has one for a single model, or else the corrected ones."""
    test = test if test and (TESTS[test].uses_halves or fold_scores.contributions is not None) else "corrected_t"
    if reason := withheld(test, resampling, metric, fold_scores):
        return {}, reason
    estimate = estimate_of(test, resampling, fold_scores)
    if estimate.error <= 1e-12 * np.abs(fold_scores.scores).max():
        estimate = replace(estimate, error=0.0)
    # Where the folds show no error, a group's rows may all be one observation.
    independent = (
        resampling.rows_tested if estimate.error else min(resampling.rows_tested, resampling.groups or math.inf)
    )
    trials = independent if metric.name == "accuracy" else None
    interval = shaped_interval(estimate, metric.bounds, alpha, trials=trials)
    found: dict[str, Any] = {"interval": interval} if interval and np.isfinite(interval).all() else {}
    if estimate.error:
        found["standard_error"] = estimate.error
        share = resampling.test_to_train / (resampling.test_to_train + 1 / resampling.splits)
        found["standard_error_floor"] = estimate.error * (math.sqrt(share) if test == "corrected_t" else 1)
    return found, Reason(code="no_variance", message="The folds agree exactly, so there is no error to go by.")
