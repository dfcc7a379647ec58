"""Reports the gap between a model's highest and lowest score among segments. It states the gap, and never judges it."""

import numpy as np

from foldwise.core.inference.gaps import widest_gap
from foldwise.core.results.segments.scores import MIN_ROWS, OVERFLOW, ScoredSegments, SegmentedPredictions
from foldwise_client.digits import Digits
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.analyses import Gap
from foldwise_client.schemas.common import Reason

TOO_FEW_SEGMENTS = Reason(
    code="too_few_segments", message=f"A gap needs two segments that have {MIN_ROWS} test rows and an interval."
)


def gap_of(segmented: SegmentedPredictions, scored: ScoredSegments) -> Gap:
    """Measure the gap among the segments that are large enough."""
    segmentation = segmented.segmentation
    gap = Gap(column=segmentation.column, model=scored.model, metric=scored.metric.name)

    among = []
    for segment in segmented.tested_segments:
        if scored.estimates.rows[segment] >= MIN_ROWS and scored.scores[segment].interval:
            among.append(segment)
        else:
            gap.left_out.append(segmentation.name(segment))

    if len(among) < 2:
        gap.reasons = dict.fromkeys(("highest", "lowest", "difference", "interval"), TOO_FEW_SEGMENTS)
        subject = f"the gap in the {gap.metric} of {gap.model}"
        gap.summary = f"By {quoted(gap.column)}, {subject} is unknown. {TOO_FEW_SEGMENTS.message}"
        return gap

    with np.errstate(all="ignore"):
        widest = widest_gap(scored.estimates, np.array(among), alpha=segmented.experiment.request.compare.alpha)
    gap.highest = segmentation.name(widest.highest)
    gap.lowest = segmentation.name(widest.lowest)
    gap.difference = widest.difference
    if np.isfinite(widest.interval).all():
        gap.interval = widest.interval
    else:
        gap.reasons["interval"] = OVERFLOW

    gap.summary = _describe(gap, scored.scores[widest.lowest].value, scored.scores[widest.highest].value)
    return gap


def _describe(gap: Gap, lowest_score: float | None, highest_score: float | None) -> str:
    digits = Digits.of([lowest_score, highest_score])
    text = (
        f"By {quoted(gap.column)}, the {gap.metric} of {gap.model} runs from {digits(lowest_score)} in "
        f"{quoted(gap.lowest)} to {digits(highest_score)} in {quoted(gap.highest)}: "
        f"a gap of {digits(gap.difference)} ({digits.span(gap.interval)})"
    )
    could_be_luck = gap.interval is not None and gap.interval[0] == 0
    text += ", which could be luck." if could_be_luck else "."
    if gap.left_out:
        text += f" It leaves out {listed(gap.left_out, most=3)}."
    return text
