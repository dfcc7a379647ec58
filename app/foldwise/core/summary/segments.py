"""Scores and paired differences within parts of the table, so that a win overall cannot hide a loss somewhere."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Ints, finite
from foldwise.core.finding_kinds import finding_kind
from foldwise.core.inference.comparisons import Question, compare_all
from foldwise.core.inference.design import Evidence
from foldwise.core.scoring.batch import Batch
from foldwise.core.summary.record import Record
from foldwise.core.table import Table, Values
from foldwise.errors import quoted
from foldwise.schemas.analyses import Segment, SegmentsResult
from foldwise.schemas.common import Finding, Reason
from foldwise.schemas.comparisons import Comparison

MAX_SEGMENTS = 50
# A number or date with more values than this is cut at its quartiles.
MAX_NUMBER_VALUES = 12
MIN_ROWS = 30
MIN_GROUPS = 5

reversal = finding_kind(
    "segment_reversal", "warning", "A model that leads overall is significantly worse in a segment."
)


def score_segments(
    record: Record, table: Table, columns: list[str], positions: Mapping[str, int], pairs: list[tuple[str, str]]
) -> SegmentsResult:
    """One Holm family covers every pair in every segment that is large enough to judge."""
    setup = record.setup
    metric, plan, (rows, split) = setup.primary, setup.plan, record.tested
    batches = {name: record.by_split(record.fits(position).outputs) for name, position in positions.items()}
    tested = np.unique(rows)
    segments, judged = [], []
    for column in dict.fromkeys(columns):
        codes, names = _cut(table.values(column).take(setup.sample.rows))

        def scored(batch: Batch, part: Ints, parts: int, codes: Ints = codes, width: int = len(names)) -> np.ndarray:
            return metric.score(batch.regrouped(codes[rows] * parts + part, width * parts)).reshape(width, parts)

        pooled = {name: scored(batch, split // plan.folds, plan.repeats) for name, batch in batches.items()}
        by_fold = {name: scored(batch, split, plan.size) for name, batch in batches.items()}
        for code, value in enumerate(names):
            members = tested[codes[tested] == code]
            if not members.size:
                continue
            groups = None if setup.sample.group is None else len(np.unique(setup.sample.group[members]))
            evidence = {name: Evidence(name, scores[code]) for name, scores in by_fold.items()}
            holes = all(np.isnan(one.scores).any() for one in evidence.values())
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
            judged += [] if segment.too_small else [(segment, groups, evidence[a], evidence[b]) for a, b in pairs]

    # The fewest groups in any segment limit the degrees of freedom of all, which errs on the safe side.
    design = replace(setup.design, groups=min((groups for _, groups, _, _ in judged if groups), default=None))
    question = Question(metric, design, alpha=setup.request.compare.alpha, margin=setup.request.compare.margin)
    for (segment, *_), comparison in zip(judged, compare_all([one[2:] for one in judged], question), strict=True):
        segment.comparisons.append(comparison)
    return SegmentsResult(metric=metric.name, segments=segments)


def segment_findings(result: SegmentsResult, overall: list[Comparison]) -> Iterator[Finding]:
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
    """Each row's segment, and the segments' names. Gaps come last."""
    known = values.data[~values.gaps]
    distinct = np.unique(known)
    if values.type == "category" or len(distinct) <= MAX_NUMBER_VALUES:
        starts, names = distinct, [values.spell(value) for value in distinct]
    else:
        starts = np.unique(np.quantile(known, [0, 0.25, 0.5, 0.75], method="lower"))
        ends = distinct[[*(np.searchsorted(distinct, starts[1:]) - 1), -1]]
        names = [f"{values.spell(start)} to {values.spell(end)}" for start, end in zip(starts, ends, strict=True)]
    return np.where(values.gaps, len(names), np.searchsorted(starts, values.data, side="right") - 1), [*names, None]
