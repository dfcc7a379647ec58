"""Lays out the scores by segment and by site: as records for a frame, and as text."""

import math
from collections.abc import Iterable
from typing import Any

from foldwise_client.digits import Digits
from foldwise_client.schemas.analyses import HeterogeneityResult, Segment, SegmentScore, SegmentsResult
from foldwise_client.schemas.results import Result

LONGEST_VALUE_SHOWN = 80
# What is said of a segment in which models are not compared, by the code of the reason.
NOT_JUDGED = {
    "too_small": "too small to judge",
    "too_few_groups": "too few groups to judge",
    "undefined_folds": "not scored in every fold",
}


def segment_records(answer: SegmentsResult) -> list[dict[str, Any]]:
    """Make a record for each segment, model and metric."""
    records = []
    for segment in answer.segments:
        place = {"column": segment.column, "segment": segment.name, "rows": segment.rows}
        for model, by_metric in _scores_by_model(segment, answer.metric).items():
            for metric, score in by_metric.items():
                records.append(place | {"model": model, "metric": metric} | _figures(score))
    return records


def site_records(answer: HeterogeneityResult) -> list[dict[str, Any]]:
    """Make a record for each model, metric and site."""
    records = []
    for pooled in answer.models:
        for site in pooled.sites:
            place = {"site": site.site, "rows": site.rows, "model": pooled.model, "metric": pooled.metric}
            records.append(place | _figures(site) | {"far_off": site.site == pooled.far_off})
    return records


def featured_model(result: Result) -> str | None:
    """Name the one model whose segments a short account shows: the challenger, the final fit's, or else the leader."""
    finished = [model for model in result.models if model.scores and not model.dropped_after]
    if result.gate and any(model.name == result.gate.challenger for model in finished):
        return result.gate.challenger
    if result.analyses.final_fit and result.analyses.final_fit.model:
        return result.analyses.final_fit.model
    leader = min(finished, key=lambda model: model.rank or math.inf, default=None)
    return leader.name if leader else None


def segment_table(answer: SegmentsResult, model: str, *, most_rows: int) -> list[list[str]]:
    """Tabulate one model's scores in the first segments. The first row holds the headings."""
    segments = answer.segments[:most_rows]
    scores = [_scores_by_model(segment, answer.metric)[model] for segment in segments]
    table = [["segment", "rows"]]
    table += [[segment_label(segment), f"{segment.rows:,}"] for segment in segments]

    for metric in scores[0]:
        digits = digits_of(by_metric[metric] for by_metric in scores)
        table[0].append(metric)
        for row, by_metric in zip(table[1:], scores, strict=True):
            row.append(with_interval(digits, by_metric[metric].value, by_metric[metric].interval))
    return table


def segment_label(segment: Segment) -> str:
    label = f"{segment.column}: {segment.name[:LONGEST_VALUE_SHOWN]}"
    reason = segment.reasons.get("comparisons")
    if reason is not None and reason.code in NOT_JUDGED:
        label += f" ({NOT_JUDGED[reason.code]})"
    return label


def digits_of(scores: Iterable[SegmentScore]) -> Digits:
    """Choose one precision for some scores. They are too noisy to need telling apart, and the largest decides."""
    sizes = [abs(score.value) for score in scores if score.value is not None]
    return Digits.of([max(sizes, default=None)])


def with_interval(digits: Digits, value: float | None, interval: list[float] | None) -> str:
    """Write a score, followed by its interval if it has one."""
    if interval is None:
        return digits(value)
    return f"{digits(value)} ({digits.span(interval)})"


def _scores_by_model(segment: Segment, primary_metric: str) -> dict[str, dict[str, SegmentScore]]:
    if segment.metrics:
        return segment.metrics
    # An earlier release stored only the primary metric, without intervals.
    return {model: {primary_metric: SegmentScore(value=value)} for model, value in segment.scores.items()}


def _figures(score: SegmentScore) -> dict[str, float | None]:
    low, high = score.interval or (None, None)
    return {"value": score.value, "low": low, "high": high}
