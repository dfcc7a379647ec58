"""Summarises one model's fold scores on one metric.

Three uncertainties are kept apart: the spread of the folds, the resolution between runs on this table, and the
interval for new data.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.estimate import Estimate
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.intervals import row_interval, score_interval
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.resolution import RESOLUTION_FIELDS, repeat_means, resolution_of
from foldwise.core.inference.significance import TESTS, withheld
from foldwise.core.inference.standard_errors import ROUNDING
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.results import Score

AVERAGE_FIELDS = ("mean", "fold_sd", "weighted_mean")
ERROR_FIELDS = ("standard_error", "standard_error_floor")
INTERVAL_FIELDS = ("interval", *ERROR_FIELDS)
# The squares of larger scores overflow.
LARGEST_SCORE = 1e150

OVERFLOW = Reason(code="overflow", message="The scores are too large to summarise.")
NO_VARIANCE = Reason(code="no_variance", message="The scores do not vary, so there is no error to go by.")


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
    """Summarise the fold scores. Every field that stays null gets a reason.

    The means skip undefined folds, and `undefined` is why those have no score. An interval needs every fold.
    `target` is the partition margin for which `repeats_needed` is given.
    """
    scores = fold_scores.scores
    is_scored = ~np.isnan(scores)
    summary = Score(
        higher_is_better=metric.higher_is_better,
        has_direction=metric.has_direction,
        ideal=metric.ideal,
        folds_scored=int(is_scored.sum()),
        folds_total=len(scores),
    )
    if isinstance(pooled, Reason):
        summary.reasons["pooled"] = pooled
    else:
        summary.pooled = float(pooled)

    if is_scored.any():
        _add_averages(summary, scores[is_scored], fold_weights[is_scored])
    elif undefined is not None:
        _leave_null(summary, AVERAGE_FIELDS, undefined)

    if summary.mean is None or not is_scored.all():
        reason = summary.reasons.get("mean") or incomplete(fold_scores, metric)
        _leave_null(summary, (*INTERVAL_FIELDS, *RESOLUTION_FIELDS, "repeat_means"), reason)
    else:
        _add_resolution(summary, scores, metric, resampling, target)
        _add_interval(summary, fold_scores, metric, resampling, _test_for_one_model(test, fold_scores), alpha)
    return summary


def incomplete(fold_scores: FoldScores, metric: Metric) -> Reason:
    """Say why a model lacks a score on some folds."""
    model = fold_scores.name
    if fold_scores.dropped_after:
        folds = fold_scores.dropped_after
        message = f"{model} was dropped after {folds} folds because it lost on them, so they are no fair test."
        return Reason(code="dropped", message=message)

    if len(fold_scores.scores) == 1:
        return Reason(code="undefined_folds", message=f"{metric.name} is undefined for {model} on the test rows.")

    missing = int(np.isnan(fold_scores.scores).sum())
    message = f"{metric.name} is undefined for {model} on {missing} of {len(fold_scores.scores)} folds."
    return Reason(code="undefined_folds", message=message)


def _leave_null(summary: Score, fields: Sequence[str], reason: Reason) -> None:
    summary.reasons.update(dict.fromkeys(fields, reason))


def _add_averages(summary: Score, scores: Floats, fold_weights: Floats) -> None:
    if np.abs(scores).max() > LARGEST_SCORE:
        _leave_null(summary, AVERAGE_FIELDS, OVERFLOW)
        return
    summary.mean = float(scores.mean())
    summary.fold_sd = float(scores.std(ddof=0))
    summary.weighted_mean = float(np.average(scores, weights=fold_weights))


def _add_resolution(
    summary: Score, scores: Floats, metric: Metric, resampling: Resampling, target: float | None
) -> None:
    summary.repeat_means = repeat_means(scores, resampling.folds).tolist()

    widest = metric.range(resampling.task).width
    resolution = resolution_of(scores, resampling, target=target, scale=np.abs(scores).max(), widest=widest)
    for field in RESOLUTION_FIELDS:
        setattr(summary, field, getattr(resolution, field))
    summary.reasons.update(resolution.reasons)


def _test_for_one_model(test: str | None, fold_scores: FoldScores) -> str:
    """Choose whose error the interval uses: the request's test if it has one for a single model, or the default."""
    if fold_scores.sample is not None:
        return "paired_rows"
    if test is None:
        return "corrected_t"
    has_own_error = TESTS[test].uses_halves or fold_scores.contributions is not None
    return test if has_own_error else "corrected_t"


def _add_interval(
    summary: Score, fold_scores: FoldScores, metric: Metric, resampling: Resampling, test: str, alpha: float
) -> None:
    reason = withheld(test, resampling, metric, fold_scores)
    if reason is not None:
        _leave_null(summary, INTERVAL_FIELDS, reason)
        return

    estimator = TESTS[test].estimate
    assert estimator is not None
    estimate = estimator(fold_scores, resampling)
    if estimate.error <= ROUNDING * fold_scores.scale:
        estimate = replace(estimate, error=0.0)

    if TESTS[test].uses_sample or TESTS[test].uses_contributions:
        interval = row_interval(estimate, metric, resampling.task, alpha=alpha)
    else:
        trials = _independent_rows(resampling, estimate) if metric.is_share_of_rows else None
        interval = score_interval(estimate, metric, resampling.task, alpha=alpha, trials=trials)
    if interval is not None and np.isfinite(interval).all():
        summary.interval = interval
    else:
        summary.reasons["interval"] = NO_VARIANCE if interval is None else OVERFLOW

    if estimate.error == 0:
        _leave_null(summary, ERROR_FIELDS, NO_VARIANCE)
    else:
        summary.standard_error = estimate.error
        summary.standard_error_floor = _error_floor(estimate, resampling, test)


def _independent_rows(resampling: Resampling, estimate: Estimate) -> float:
    # Where the folds show no error, the rows of a group may all be one observation.
    if estimate.error == 0 and resampling.groups is not None:
        return min(resampling.rows_tested, resampling.groups)
    return resampling.rows_tested


def _error_floor(estimate: Estimate, resampling: Resampling, test: str) -> float:
    """Give the standard error that endless repeats would leave. Only the corrected one has a part that they remove."""
    if test != "corrected_t":
        return estimate.error
    lasting_share = resampling.test_to_train / (resampling.test_to_train + 1 / resampling.splits)
    return estimate.error * math.sqrt(lasting_share)
