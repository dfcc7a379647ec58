"""Scores and paired differences within parts of the table, so that a win overall cannot hide a loss somewhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.data.arrays import Ints, finite
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.analyses import Segment, SegmentsResult
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Segments

MAX_SEGMENTS, MOST_SHOWN = 50, 100
# A number or date with more values than this is cut at its quartiles.
MAX_NUMBER_VALUES = 12
MIN_ROWS = 30
MIN_GROUPS = 5

reversal = finding_kind(
    "segment_reversal", "warning", "A model that leads overall is significantly worse in a segment."
)


class SegmentsAnalysis(Analysis[Segments, SegmentsResult]):
    name, options_type, answer_type = "segments", Segments, SegmentsResult

    def check(self, experiment: Experiment, table: Table) -> None:
        field = "analyses.segments.columns"
        table.require(columns := self.options(experiment).columns, field=field)
        for column in map(table.columns.__getitem__, columns):
            if column.type == "category" and column.distinct > MAX_SEGMENTS:
                message = f"{quoted(column.name)} has {column.distinct:,} values, and may make {MAX_SEGMENTS} segments."
                raise Invalid("over_limit", message, remedy="Use a coarser column.", field=field)

    def answer(self, experiment: Experiment, outcome: Outcome) -> SegmentsResult:
        pairs = [(one.a, one.b) for one in outcome.comparisons]
        return _score(outcome.predictions, outcome.table, self.options(experiment).columns, outcome.positions, pairs)

    def findings(self, answer: SegmentsResult, outcome: Outcome) -> Iterator[Finding]:
        return _reversals(answer, outcome.comparisons)

    def section(self, answer: SegmentsResult, leaders: Sequence[str]) -> Section:
        def name(one: Segment) -> str:
            value = "(missing)" if one.value is None else one.value[:80]
            return f"{one.column}: {value}{' (too small to judge)' * one.too_small}"

        rows = [(name(one), f"{one.rows:,}", *map(one.scores.get, leaders)) for one in answer.segments[:MOST_SHOWN]]
        note = f"Each model's {answer.metric} on part of the rows. Small segments are noisy."
        note += f" The first {MOST_SHOWN} are shown." * (len(answer.segments) > MOST_SHOWN)
        return Section("By segment", note, ["Segment", "Rows", *leaders], rows)


ANALYSIS = SegmentsAnalysis()


def _score(
    predictions: Predictions,
    table: Table,
    columns: list[str],
    positions: Mapping[str, int],
    pairs: list[tuple[str, str]],
) -> SegmentsResult:
    """One Holm family covers every pair in every segment that is large enough to judge."""
    experiment = predictions.experiment
    metric, plan, (rows, split) = experiment.primary, experiment.plan, predictions.tested
    batches = {name: predictions.by_split(predictions.fits(position).outputs) for name, position in positions.items()}
    tested = np.unique(rows)
    segments, judged = [], []
    for column in dict.fromkeys(columns):
        codes, names = _cut(table.values(column).take(experiment.targets.rows))

        def scored(
            batch: PredictedRows, part: Ints, parts: int, codes: Ints = codes, width: int = len(names)
        ) -> np.ndarray:
            return metric.score(batch.regrouped(codes[rows] * parts + part, width * parts)).reshape(width, parts)

        pooled = {name: scored(batch, split // plan.folds, plan.repeats) for name, batch in batches.items()}
        by_fold = {name: scored(batch, split, plan.size) for name, batch in batches.items()}
        for code, value in enumerate(names):
            members = tested[codes[tested] == code]
            if not members.size:
                continue
            groups = None if experiment.targets.group is None else len(np.unique(experiment.targets.group[members]))
            fold_scores = {name: FoldScores(name, scores[code]) for name, scores in by_fold.items()}
            holes = all(np.isnan(one.scores).any() for one in fold_scores.values())
            segment = Segment(
                column=column,
                value=value,
                rows=len(members),
                too_small=len(members) < MIN_ROWS or (groups or MIN_GROUPS) < MIN_GROUPS or holes,
                scores={name: finite(scores[code].mean()) for name, scores in pooled.items()},
                comparisons=[],
            )
            _explain(segment, metric.name)
            segments.append(segment)
            judged += [] if segment.too_small else [(segment, groups, fold_scores[a], fold_scores[b]) for a, b in pairs]

    # The fewest groups in any segment limit the degrees of freedom of all, which errs on the safe side.
    design = replace(experiment.resampling, groups=min((groups for _, groups, _, _ in judged if groups), default=None))
    options = TestOptions(
        metric, design, alpha=experiment.request.compare.alpha, margin=experiment.request.compare.margin
    )
    for (segment, *_), comparison in zip(judged, compare_all([one[2:] for one in judged], options), strict=True):
        segment.comparisons.append(comparison)
    return SegmentsResult(metric=metric.name, segments=segments)


def _reversals(result: SegmentsResult, overall: Sequence[Comparison]) -> Iterator[Finding]:
    leads = {(one.a, one.b): one.difference or 0 for one in overall}
    for segment in result.segments:
        for one in segment.comparisons:
            if one.verdict in ("a_better", "b_better") and (one.difference or 0) * leads.get((one.a, one.b), 0) < 0:
                loser = one.b if one.verdict == "a_better" else one.a
                value = "empty" if segment.value is None else quoted(segment.value)
                yield reversal(
                    f"{loser} leads overall, but where {quoted(segment.column)} is {value}, {one.summary}",
                    remedy="Decide whether that segment matters before promoting it.",
                    model=loser,
                    column=segment.column,
                    value=segment.value,
                    rows=segment.rows,
                    difference=one.difference,
                )


def _explain(segment: Segment, metric: str) -> None:
    if segment.too_small:
        needs = f"{MIN_ROWS} rows, {MIN_GROUPS} groups if there are any, and a defined {metric} in every fold"
        segment.reasons["comparisons"] = Reason(code="too_small", message=f"To be judged, a segment needs {needs}.")
    for name in (name for name, score in segment.scores.items() if score is None):
        segment.reasons[f"scores.{name}"] = Reason(code="undefined", message=f"{metric} is undefined on these rows.")


def _cut(values: Values) -> tuple[Ints, list[str | None]]:
    """Each row's segment, and the segments' names. Missing values come last."""
    known = values.data[~values.missing]
    distinct = np.unique(known)
    if values.type == "category" or len(distinct) <= MAX_NUMBER_VALUES:
        starts, names = distinct, [values.spell(value) for value in distinct]
    else:
        starts = np.unique(np.quantile(known, [0, 0.25, 0.5, 0.75], method="lower"))
        ends = distinct[[*(np.searchsorted(distinct, starts[1:]) - 1), -1]]
        names = [f"{values.spell(start)} to {values.spell(end)}" for start, end in zip(starts, ends, strict=True)]
    return np.where(values.missing, len(names), np.searchsorted(starts, values.data, side="right") - 1), [*names, None]
