"""Scores and compares the models within parts of the table, so that a win overall cannot hide a loss somewhere."""

from collections.abc import Iterator, Sequence
from itertools import chain

from foldwise.core.data.arrays import finite
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.inference.comparisons import TestOptions, pairs_of
from foldwise.core.inference.segment_errors import pooled_scores
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section
from foldwise.core.results.analyses.segment_sections import segments_section
from foldwise.core.results.comparing import Pair
from foldwise.core.results.segments.comparing import SegmentEvidence, compare_in_segments, gather_evidence
from foldwise.core.results.segments.cutting import Segmentation, check_segment_columns
from foldwise.core.results.segments.gaps import gap_of
from foldwise.core.results.segments.scores import ScoredSegments, SegmentedPredictions, undefined_on_rows
from foldwise.core.results.standings import loser_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.interval_metrics import COVERAGE
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.analyses import Segment, SegmentsResult
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Segments, as_list

# With more models than this, all their pairs in every segment would make a result too large to read or to send.
MOST_MODELS_ALL_PAIRED = 10
# Half of a comparison is reasons that the others repeat. Among many models and segments, those are given once.
MOST_COMPARISONS_WITH_ALL_REASONS = 1000
MOST_SERIES = 1000

segment_reversal = finding_kind(
    "segment_reversal", "warning", "A model that leads overall is significantly worse in a segment."
)


class SegmentsAnalysis(Analysis[Segments, SegmentsResult]):
    name = "segments"
    options_type = Segments
    answer_type = SegmentsResult

    def filled_in(self, experiment: Experiment) -> Segments:
        options = self.options(experiment)
        metrics = options.metrics or [experiment.primary.name]
        if not options.metrics and any(model.prediction_interval for model in experiment.request.models):
            metrics += [COVERAGE.name]
        return options.model_copy(update={"metrics": list(dict.fromkeys(metrics))})

    def check(self, experiment: Experiment, table: Table) -> None:
        for columns in self.options(experiment).crossings:
            if _are_the_series(experiment, columns):
                _check_series_count(experiment)
                continue
            check_segment_columns(table, experiment.targets.rows, columns, field="analyses.segments.columns")

    def answer(self, experiment: Experiment, outcome: Outcome) -> SegmentsResult:
        # A request that an earlier release stored has no `metrics`.
        options = self.filled_in(experiment)
        answer = SegmentsResult(metric=experiment.primary.name, segments=[])
        evidence: list[SegmentEvidence] = []

        for columns in options.crossings:
            in_ranges = not _are_the_series(experiment, columns)
            segmentation = Segmentation.of(outcome.table, experiment.targets.rows, columns, in_ranges=in_ranges)
            segmented = SegmentedPredictions(outcome.predictions, segmentation)
            segments = {number: _empty_segment(segmented, number) for number in segmented.tested_segments}

            for model in outcome.positions:
                _add_primary_scores(segments, segmented, model)
                for metric in options.metrics or []:
                    scored = segmented.score(model, METRICS[metric])
                    _add_scores_with_intervals(segments, scored)
                    answer.gaps.append(gap_of(segmented, scored))

            in_each_segment = gather_evidence(segmented, outcome.positions, experiment.primary)
            evidence += [in_each_segment[number] for number in segments]
            answer.segments += segments.values()

        _add_comparisons(answer.segments, evidence, outcome)
        if len(outcome.positions) > MOST_MODELS_ALL_PAIRED:
            _share_repeated_reasons(answer)
        return answer

    def findings(self, answer: SegmentsResult, outcome: Outcome) -> Iterator[Finding]:
        overall = {(comparison.a, comparison.b): comparison for comparison in outcome.comparisons}
        for segment in answer.segments:
            for comparison in segment.comparisons:
                if _reverses(comparison, overall.get((comparison.a, comparison.b))):
                    yield _reversal(segment, comparison)

    def section(self, answer: SegmentsResult, leaders: Sequence[str]) -> Section:
        return segments_section(answer, leaders)


ANALYSIS = SegmentsAnalysis()


def _are_the_series(experiment: Experiment, columns: Sequence[str]) -> bool:
    """Say whether each segment is one series. There may be many of those, and a store's number is not a quantity."""
    return sorted(columns) == sorted(as_list(experiment.request.series))


def _check_series_count(experiment: Experiment) -> None:
    assert experiment.targets.row_data.series is not None
    count = int(experiment.targets.row_data.series.max()) + 1
    if count > MOST_SERIES:
        message = f"There are {count:,} series, and the limit is {MOST_SERIES:,} segments of series."
        remedy = "Use a coarser column, or score each series from the downloaded predictions."
        raise Invalid("over_limit", message, remedy=remedy, field="analyses.segments.columns")


def _empty_segment(segmented: SegmentedPredictions, number: int) -> Segment:
    segmentation = segmented.segmentation
    values = segmentation.values[number]
    segment = Segment(
        column=segmentation.column,
        value=values[0],
        rows=int(segmented.rows[number]),
        too_small=False,
        scores={},
        comparisons=[],
    )
    if segmentation.is_crossed:
        segment.value = segmentation.name(number)
        segment.columns = list(segmentation.columns)
        segment.values = list(values)
    return segment


def _add_primary_scores(segments: dict[int, Segment], segmented: SegmentedPredictions, model: str) -> None:
    metric = segmented.experiment.primary
    scores = pooled_scores(metric, segmented.by_split(model), segmented.layout)
    for number, segment in segments.items():
        segment.scores[model] = finite(scores[number])
        if segment.scores[model] is None:
            segment.reasons[f"scores.{model}"] = undefined_on_rows(metric)


def _add_scores_with_intervals(segments: dict[int, Segment], scored: ScoredSegments) -> None:
    for number, segment in segments.items():
        by_metric = segment.metrics.setdefault(scored.model, {})
        by_metric[scored.metric.name] = scored.scores[number]


def _add_comparisons(segments: list[Segment], evidence: list[SegmentEvidence], outcome: Outcome) -> None:
    """Compare models in every segment that can be judged."""
    judged_segments = []
    judged_evidence = []
    for segment, in_segment in zip(segments, evidence, strict=True):
        if in_segment.not_judged:
            # Released clients read `too_small` to know that there are no comparisons, so it stands for every cause.
            segment.too_small = True
            segment.reasons["comparisons"] = in_segment.not_judged
        else:
            judged_segments.append(segment)
            judged_evidence.append(in_segment)

    experiment = outcome.predictions.experiment
    compare = experiment.request.compare
    all_pairs = pairs_of(list(outcome.positions), compare.baseline)
    pairs = _pairs_to_compare(all_pairs, outcome)
    # The leader was picked by its scores, so the pairs that are left out still count.
    family = len(all_pairs) * len(judged_segments) if len(pairs) < len(all_pairs) else 0
    options = TestOptions(
        experiment.primary, experiment.resampling, alpha=compare.alpha, margin=compare.margin, family=family
    )

    compared = compare_in_segments(judged_evidence, pairs, options)
    for segment, comparisons in zip(judged_segments, compared, strict=True):
        segment.comparisons = comparisons


def _pairs_to_compare(all_pairs: list[Pair], outcome: Outcome) -> list[Pair]:
    """Among many models, keep the pairs with the leader, the baseline or the gate's champion."""
    if len(outcome.positions) <= MOST_MODELS_ALL_PAIRED:
        return all_pairs

    request = outcome.predictions.experiment.request
    references = {outcome.winner, request.compare.baseline, request.gate.champion if request.gate else None}
    return [pair for pair in all_pairs if references.intersection(pair)]


def _share_repeated_reasons(answer: SegmentsResult) -> None:
    """Move the reasons that the comparisons have in common to the answer itself."""
    comparisons = list(chain.from_iterable(segment.comparisons for segment in answer.segments))
    if len(comparisons) <= MOST_COMPARISONS_WITH_ALL_REASONS:
        return

    # The comparison with the fewest reasons has those that come from the request, and not from its own segment.
    plainest = min(comparisons, key=lambda comparison: len(comparison.reasons))
    shared = plainest.reasons
    answer.comparison_reasons = shared
    for comparison in comparisons:
        own_reasons = comparison.reasons.items()
        comparison.reasons = {field: reason for field, reason in own_reasons if reason != shared.get(field)}


def _reverses(in_segment: Comparison, overall: Comparison | None) -> bool:
    """Tell whether the model that leads overall is shown to be the worse in a segment."""
    if overall is None or overall.difference is None:
        return False
    if loser_of(in_segment) is None or in_segment.difference is None:
        return False
    return in_segment.difference * overall.difference < 0


def _reversal(segment: Segment, comparison: Comparison) -> Finding:
    loser = loser_of(comparison)
    value = "empty" if segment.value is None else quoted(segment.value)
    return segment_reversal(
        f"{loser} leads overall, but where {quoted(segment.column)} is {value}, {comparison.summary}",
        remedy="Decide whether that segment matters before promoting it.",
        model=loser,
        column=segment.column,
        value=segment.value,
        rows=segment.rows,
        difference=comparison.difference,
    )
