"""Compares models within segments.

The test is the corrected t on each fold's score in the segment. Where one split tests all of a segment, as it does a
site that is held out, the test is `paired_rows`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.results.comparing import Pair
from foldwise.core.results.segments.scores import SegmentedPredictions
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison


@dataclass(frozen=True)
class SegmentEvidence:
    """What is needed to compare models in one segment."""

    by_model: dict[str, FoldScores]
    test: str
    groups: int | None
    not_judged: Reason | None


def gather_evidence(segmented: SegmentedPredictions, models: Iterable[str], metric: Metric) -> list[SegmentEvidence]:
    """Gather the models' evidence in each segment."""
    _, split = segmented.predictions.tested
    is_within_one_split = segmented.layout.count_distinct(split).max() == 1
    evidence_of = _rows_by_segment if is_within_one_split else _fold_scores_by_segment
    by_model = {name: evidence_of(segmented, name, metric) for name in models}
    counts_groups = not (is_within_one_split and segmented.are_sites)

    gathered = []
    for segment in range(segmented.segmentation.size):
        in_segment = {name: by_segment[segment] for name, by_segment in by_model.items()}
        too_small = segmented.why_too_small(segment, needs_groups=counts_groups)
        evidence = SegmentEvidence(
            by_model=in_segment,
            test="paired_rows" if is_within_one_split else "corrected_t",
            groups=int(segmented.groups[segment]) if segmented.groups is not None and counts_groups else None,
            not_judged=too_small or _why_unscored(in_segment.values(), metric, is_within_one_split),
        )
        gathered.append(evidence)
    return gathered


def compare_in_segments(
    segments: Sequence[SegmentEvidence], pairs: Sequence[Pair], options: TestOptions
) -> list[list[Comparison]]:
    """Compare the pairs in each of some segments that can be judged. One Holm family covers them all."""
    tests = {segment.test for segment in segments}
    if len(tests) > 1:
        options = replace(options, family=max(options.family, len(segments) * len(pairs)))

    comparisons: list[list[Comparison]] = [[] for _ in segments]
    for test in tests:
        places = [place for place, segment in enumerate(segments) if segment.test == test]
        alike = [segments[place] for place in places]
        fold_scores = []
        for segment in alike:
            fold_scores += [(segment.by_model[a], segment.by_model[b]) for a, b in pairs]

        compared = compare_all(fold_scores, _options_for(alike, options))
        for number, place in enumerate(places):
            start = number * len(pairs)
            comparisons[place] = compared[start : start + len(pairs)]
    return comparisons


def _options_for(segments: Sequence[SegmentEvidence], options: TestOptions) -> TestOptions:
    # The fewest groups in any segment limit the degrees of freedom of all, which errs on the safe side.
    fewest_groups = min((segment.groups for segment in segments if segment.groups), default=None)
    resampling = replace(options.resampling, groups=fewest_groups)

    test = segments[0].test
    if test == "paired_rows":
        resampling = replace(resampling, folds=1, repeats=1)
    return replace(options, test=test, resampling=resampling)


def _fold_scores_by_segment(segmented: SegmentedPredictions, model: str, metric: Metric) -> list[FoldScores]:
    by_split = segmented.by_split(model)
    segments = segmented.segmentation.size
    part = segmented.layout.segment * by_split.parts + by_split.part
    scores = metric.score(by_split.regrouped(part, segments * by_split.parts))
    return [FoldScores(model, in_segment) for in_segment in scores.reshape(segments, by_split.parts)]


def _rows_by_segment(segmented: SegmentedPredictions, model: str, metric: Metric) -> list[FoldScores]:
    by_split = segmented.by_split(model)
    in_one_part = by_split.regrouped(np.zeros_like(by_split.part), 1)
    whole = FoldScores(model, np.zeros(1), predicted=in_one_part)
    sample = segmented.predictions.with_rows(whole, metric, "paired_rows").sample
    assert sample is not None
    if segmented.are_sites:
        sample = replace(sample, group=None)

    fold_scores = []
    for segment in range(segmented.segmentation.size):
        places = np.flatnonzero(segmented.layout.segment == segment)
        fold_scores.append(FoldScores.of_sample(model, sample.take(places)))
    return fold_scores


def _why_unscored(models: Iterable[FoldScores], metric: Metric, is_within_one_split: bool) -> Reason | None:
    if any(model.is_complete for model in models):
        return None
    message = f"Some folds have no rows of this segment, or {metric.name} is undefined on those that they have."
    if is_within_one_split:
        message = f"{metric.name} is undefined on this segment's rows."
    return Reason(code="undefined_folds", message=message)
