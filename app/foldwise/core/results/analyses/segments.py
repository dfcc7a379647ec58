"""Scores and compares the models within parts of the table, so that a win overall cannot hide a loss somewhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.data.arrays import Floats, Ints, finite
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section
from foldwise.core.results.standings import loser_of
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.analyses import Segment, SegmentsResult
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Segments

MAX_SEGMENTS = 50
# A number or date with more values than this is cut at its quartiles.
MAX_NUMBER_VALUES = 12
MIN_ROWS = 30
MIN_GROUPS = 5
MOST_SHOWN = 100
LONGEST_VALUE_SHOWN = 80

# What the report says of a segment that has no comparisons, by the code of the reason.
NOT_JUDGED = {
    "too_small": "too small to judge",
    "too_few_groups": "too few groups to judge",
    "undefined_folds": "not scored in every fold",
}

segment_reversal = finding_kind(
    "segment_reversal", "warning", "A model that leads overall is significantly worse in a segment."
)


@dataclass(frozen=True)
class ScoredSegment:
    """A segment, with what its comparisons need."""

    segment: Segment
    groups: int | None
    fold_scores: dict[str, FoldScores]
    """By model."""


class SegmentsAnalysis(Analysis[Segments, SegmentsResult]):
    name = "segments"
    options_type = Segments
    answer_type = SegmentsResult

    def check(self, experiment: Experiment, table: Table) -> None:
        field = "analyses.segments.columns"
        names = self.options(experiment).columns
        table.require(names, field=field)

        for name in names:
            column = table.columns[name]
            if column.type == "category" and column.distinct > MAX_SEGMENTS:
                message = f"{quoted(name)} has {column.distinct:,} values, and the limit is {MAX_SEGMENTS} segments."
                raise Invalid("over_limit", message, remedy="Use a coarser column.", field=field)

    def answer(self, experiment: Experiment, outcome: Outcome) -> SegmentsResult:
        predictions = outcome.predictions
        by_model = {}
        for name, position in outcome.positions.items():
            by_model[name] = predictions.by_split(predictions.fits(position).outputs)

        scored: list[ScoredSegment] = []
        for column in dict.fromkeys(self.options(experiment).columns):
            scored += _score_segments(outcome, column, by_model)

        _add_comparisons(experiment, scored, outcome.comparisons)
        return SegmentsResult(metric=experiment.primary.name, segments=[part.segment for part in scored])

    def findings(self, answer: SegmentsResult, outcome: Outcome) -> Iterator[Finding]:
        overall = {(comparison.a, comparison.b): comparison for comparison in outcome.comparisons}
        for segment in answer.segments:
            for comparison in segment.comparisons:
                if _reverses(comparison, overall[comparison.a, comparison.b]):
                    yield _reversal(segment, comparison)

    def section(self, answer: SegmentsResult, leaders: Sequence[str]) -> Section:
        rows = []
        for segment in answer.segments[:MOST_SHOWN]:
            scores = [segment.scores.get(name) for name in leaders]
            rows.append((_label(segment), f"{segment.rows:,}", *scores))

        note = f"Each model's {answer.metric} on part of the rows. Small segments are noisy."
        if len(answer.segments) > MOST_SHOWN:
            note += f" The first {MOST_SHOWN} are shown."
        return Section(title="By segment", note=note, header=["Segment", "Rows", *leaders], rows=rows)


ANALYSIS = SegmentsAnalysis()


def _score_segments(outcome: Outcome, column: str, by_model: Mapping[str, PredictedRows]) -> Iterator[ScoredSegment]:
    """Score every model in each segment of one column."""
    experiment = outcome.predictions.experiment
    targets = experiment.targets
    plan = experiment.plan
    metric = experiment.primary

    segment_of_row, values = _cut(outcome.table.values(column).take(targets.rows))
    rows, split = outcome.predictions.tested
    segment_of_prediction = segment_of_row[rows]
    repeat = split // plan.folds

    by_repeat = {}
    by_split = {}
    for name, predicted in by_model.items():
        by_repeat[name] = _crossed(metric, predicted, (segment_of_prediction, repeat), (len(values), plan.repeats))
        by_split[name] = _crossed(metric, predicted, (segment_of_prediction, split), (len(values), plan.size))

    tested_rows = np.unique(rows)
    for code, value in enumerate(values):
        members = tested_rows[segment_of_row[tested_rows] == code]
        if not members.size:
            continue

        groups = None if targets.group is None else len(np.unique(targets.group[members]))
        fold_scores = {name: FoldScores(name, scores[code]) for name, scores in by_split.items()}
        pooled = {name: finite(scores[code].mean()) for name, scores in by_repeat.items()}

        reasons = _why_undefined(pooled, metric)
        not_judged = _why_not_judged(len(members), groups, fold_scores, metric)
        if not_judged:
            reasons["comparisons"] = not_judged

        # Released clients read `too_small` to know that there are no comparisons, so it stands for every cause.
        segment = Segment(
            column=column,
            value=value,
            rows=len(members),
            too_small=not_judged is not None,
            scores=pooled,
            comparisons=[],
            reasons=reasons,
        )
        yield ScoredSegment(segment, groups, fold_scores)


def _crossed(metric: Metric, predicted: PredictedRows, cell: tuple[Ints, Ints], shape: tuple[int, int]) -> Floats:
    """Score a table of segments by splits or repeats. `cell` gives each prediction's place in it."""
    part = np.ravel_multi_index(cell, shape)
    by_cell = predicted.regrouped(part, shape[0] * shape[1])
    return metric.score(by_cell).reshape(shape)


def _why_undefined(scores: Mapping[str, float | None], metric: Metric) -> dict[str, Reason]:
    reason = Reason(code="undefined", message=f"{metric.name} is undefined on these rows.")
    return {f"scores.{name}": reason for name, score in scores.items() if score is None}


def _why_not_judged(
    rows: int, groups: int | None, fold_scores: Mapping[str, FoldScores], metric: Metric
) -> Reason | None:
    if rows < MIN_ROWS:
        message = f"This segment has too few rows to compare models in: it has {rows}, and needs {MIN_ROWS}."
        return Reason(code="too_small", message=message)

    if groups is not None and groups < MIN_GROUPS:
        message = (
            f"This segment has too few groups to compare models in: its {rows:,} rows come from {groups}, "
            f"and it needs {MIN_GROUPS}."
        )
        return Reason(code="too_few_groups", message=message)

    if all(np.isnan(model.scores).any() for model in fold_scores.values()):
        message = f"Some folds have no rows of this segment, or {metric.name} is undefined on those that they have."
        return Reason(code="undefined_folds", message=message)
    return None


def _add_comparisons(experiment: Experiment, scored: list[ScoredSegment], overall: Sequence[Comparison]) -> None:
    """Compare the same pairs as overall, in every segment that can be judged. One Holm family covers them all."""
    judged = [part for part in scored if not part.segment.too_small]

    segments = []
    pairs = []
    for part in judged:
        for comparison in overall:
            segments.append(part.segment)
            pairs.append((part.fold_scores[comparison.a], part.fold_scores[comparison.b]))

    # The fewest groups in any segment limit the degrees of freedom of all, which errs on the safe side.
    fewest_groups = min((part.groups for part in judged if part.groups), default=None)
    resampling = replace(experiment.resampling, groups=fewest_groups)
    compare = experiment.request.compare
    options = TestOptions(experiment.primary, resampling, alpha=compare.alpha, margin=compare.margin)

    for segment, comparison in zip(segments, compare_all(pairs, options), strict=True):
        segment.comparisons.append(comparison)


def _reverses(in_segment: Comparison, overall: Comparison) -> bool:
    """Tell whether the model that leads overall is shown to be the worse in a segment."""
    if loser_of(in_segment) is None or in_segment.difference is None or overall.difference is None:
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


def _label(segment: Segment) -> str:
    value = "(missing)" if segment.value is None else segment.value[:LONGEST_VALUE_SHOWN]
    label = f"{segment.column}: {value}"
    if segment.too_small:
        label += f" ({NOT_JUDGED[segment.reasons['comparisons'].code]})"
    return label


def _cut(values: Values) -> tuple[Ints, list[str | None]]:
    """Give each row its segment, and name the segments. The last one, named None, is for missing values."""
    present = values.data[~values.missing]
    distinct = np.unique(present)

    if values.type == "category" or len(distinct) <= MAX_NUMBER_VALUES:
        starts = distinct
        names = [values.spell(value) for value in distinct]
    else:
        starts = np.unique(np.quantile(present, [0, 0.25, 0.5, 0.75], method="lower"))
        before_next_start = np.searchsorted(distinct, starts[1:]) - 1
        ends = [*distinct[before_next_start], distinct[-1]]
        names = [f"{values.spell(start)} to {values.spell(end)}" for start, end in zip(starts, ends, strict=True)]

    segment_of_row = np.searchsorted(starts, values.data, side="right") - 1
    segment_of_row[values.missing] = len(names)
    return segment_of_row, [*names, None]
