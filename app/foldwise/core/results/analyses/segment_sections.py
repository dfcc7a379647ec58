"""Lays out the scores by segment and by site for the report, with one subsection for each metric."""

from collections.abc import Sequence

from foldwise.core.results.analyses.analysis import ForestPlot, ForestRow, Section
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.by_segment import digits_of, segment_label, with_interval
from foldwise_client.errors import quoted
from foldwise_client.schemas.analyses import HeterogeneityResult, PooledScore, Segment, SegmentsResult

MOST_SHOWN = 100
MOST_FORESTS = 12
MOST_SITES_DRAWN = 50
# The first screen has room for this many sentences.
MOST_ANSWERS = 3

SEGMENTS_NOTE = (
    "Each model's score on part of the rows, with an interval for further rows of that part. A gap's interval allows "
    "for the luck of picking the highest and the lowest of several. Whether a gap matters is for you to judge."
)
SITES_NOTE = (
    "Each site has a true score of its own. The pooled score is that of a typical site, and the interval for a new "
    "site adds how much sites differ. I² is the share of the variation between them that is more than sampling error."
)


def segments_section(answer: SegmentsResult, leaders: Sequence[str]) -> Section:
    note = SEGMENTS_NOTE
    if len(answer.segments) > MOST_SHOWN:
        note += f" The first {MOST_SHOWN} segments are listed."

    metrics = list(dict.fromkeys(gap.metric for gap in answer.gaps))
    is_of_earlier_release = not metrics
    if is_of_earlier_release:
        return _without_intervals(answer, leaders)
    forests_per_metric = max(MOST_FORESTS // len(metrics), 1)
    parts = [_segments_part(answer, metric, leaders, forests_per_metric) for metric in metrics]
    answers = _gaps_in_brief(answer, leaders[0]) if leaders else []
    return Section(title="By segment", note=note, parts=parts, answers=answers)


def _gaps_in_brief(answer: SegmentsResult, model: str) -> list[str]:
    """Describe a model's first few gaps, beginning with those that are more than luck."""
    gaps = [gap for gap in answer.gaps if gap.model == model]
    real_gaps = [gap for gap in gaps if gap.interval and gap.interval[0] > 0]
    other_gaps = [gap for gap in gaps if gap not in real_gaps]

    sentences = [gap.summary for gap in [*real_gaps, *other_gaps][:MOST_ANSWERS]]
    if len(real_gaps) > MOST_ANSWERS:
        sentences.append(f"In all, {len(real_gaps)} of the {len(gaps)} gaps are more than luck.")
    elif len(gaps) > MOST_ANSWERS:
        sentences.append("No other gap is more than luck.")
    return sentences


def _without_intervals(answer: SegmentsResult, leaders: Sequence[str]) -> Section:
    """Lay out an answer that an earlier release stored."""
    rows = []
    for segment in answer.segments[:MOST_SHOWN]:
        scores = [segment.scores.get(name) for name in leaders]
        rows.append((segment_label(segment), f"{segment.rows:,}", *scores))

    note = f"Each model's {answer.metric} on part of the rows. Small segments are noisy."
    if len(answer.segments) > MOST_SHOWN:
        note += f" The first {MOST_SHOWN} are shown."
    return Section(title="By segment", note=note, header=["Segment", "Rows", *leaders], rows=rows)


def _segments_part(answer: SegmentsResult, metric: str, leaders: Sequence[str], most_forests: int) -> Section:
    shown = answer.segments[:MOST_SHOWN]
    scores_by_segment = [[segment.metrics[model][metric] for model in leaders] for segment in shown]
    digits = digits_of(score for scores in scores_by_segment for score in scores)

    rows = []
    for segment, scores in zip(shown, scores_by_segment, strict=True):
        cells = [with_interval(digits, score.value, score.interval) for score in scores]
        rows.append((segment_label(segment), f"{segment.rows:,}", *cells))

    gaps = [gap for gap in answer.gaps if gap.metric == metric and gap.model in leaders[:1]]
    forests = []
    for gap in gaps[:most_forests]:
        segments = [segment for segment in answer.segments if segment.column == gap.column]
        forests.append(_forest_of_segments(segments, gap.model, metric))
    return Section(
        title=metric,
        note=" ".join(gap.summary for gap in gaps),
        header=["Segment", "Rows", *leaders],
        rows=rows,
        forests=forests,
    )


def _forest_of_segments(segments: Sequence[Segment], model: str, metric: str) -> ForestPlot:
    rows = []
    for segment in segments:
        score = segment.metrics[model][metric]
        rows.append(ForestRow(segment.name, score.value, score.interval))
    return ForestPlot(column=segments[0].column, model=model, metric=metric, rows=rows, ideal=METRICS[metric].ideal)


def sites_section(answer: HeterogeneityResult, leaders: Sequence[str]) -> Section:
    by_model_and_metric = {(pooled.model, pooled.metric): pooled for pooled in answer.models}
    metrics = list(dict.fromkeys(pooled.metric for pooled in answer.models))

    rows = []
    for metric in metrics:
        rows += [_pooled_row(by_model_and_metric[model, metric]) for model in leaders]

    of_leader = [pooled for pooled in answer.models if pooled.model in leaders[:1]]
    return Section(
        title="By site",
        note=SITES_NOTE,
        header=["Metric and model", "Pooled", "At a new site", "I²", "Far off"],
        rows=rows,
        forests=[_forest_of_sites(answer.column, pooled) for pooled in of_leader[:MOST_FORESTS]],
        answers=[_pooled_in_brief(pooled) for pooled in of_leader[:MOST_ANSWERS]],
    )


def _pooled_in_brief(pooled: PooledScore) -> str:
    if pooled.far_off is None:
        return pooled.summary
    return f"{pooled.summary} {quoted(pooled.far_off)} is far off the other sites."


def _pooled_row(pooled: PooledScore) -> list[str]:
    digits = digits_of(pooled.sites)
    return [
        f"{pooled.metric}: {pooled.model}",
        with_interval(digits, pooled.pooled, pooled.interval),
        digits.span(pooled.prediction_interval),
        digits(None) if pooled.i_squared is None else f"{pooled.i_squared:.0%}",
        pooled.far_off or "",
    ]


def _forest_of_sites(column: str, pooled: PooledScore) -> ForestPlot:
    """Draw the largest sites and any that is far off, and under them what pooling gives."""
    by_interest = sorted(pooled.sites, key=lambda site: (site.site != pooled.far_off, -site.rows))
    drawn = {site.site for site in by_interest[:MOST_SITES_DRAWN]}
    rows = [ForestRow(site.site, site.value, site.interval) for site in pooled.sites if site.site in drawn]

    summaries = []
    if pooled.pooled is not None:
        summaries.append(ForestRow("Pooled", pooled.pooled, pooled.interval))
    if pooled.prediction_interval is not None:
        summaries.append(ForestRow("At a new site", None, pooled.prediction_interval))
    return ForestPlot(
        column=column,
        model=pooled.model,
        metric=pooled.metric,
        rows=rows,
        summaries=summaries,
        ideal=METRICS[pooled.metric].ideal,
    )
