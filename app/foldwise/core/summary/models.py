"""One model's part of the result."""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, finite
from foldwise.core.fitting.candidates import search_points
from foldwise.core.inference.design import Evidence
from foldwise.core.inference.scores import summarise_scores
from foldwise.core.scoring.metrics import METRICS
from foldwise.core.setup import Setup
from foldwise.core.summary.record import Record
from foldwise.core.summary.rows import unusual_rows
from foldwise.schemas.common import Reason
from foldwise.schemas.filled import FilledModel
from foldwise.schemas.results import Choice, ModelResult, Score, Tuning

MOST_CHOICES = 20


@dataclass(frozen=True)
class Summarised:
    result: ModelResult
    evidence: dict[str, Evidence]
    unconverged: int
    swing_left: float | None


def target_margin(setup: Setup) -> float | None:
    return setup.request.cv.until.margin if setup.request.cv.until else setup.request.compare.margin


def summarise_model(record: Record, position: int) -> Summarised:
    setup = record.setup
    model, compare = setup.request.models[position], setup.request.compare
    fits, evidence = record.fits(position), record.evidence(position, compare.test)
    by_split, by_repeat = record.by_split(fits.outputs), record.by_repeat(fits.outputs)

    scores = {}
    for name, own in evidence.items():
        metric = METRICS[name]
        pooled = metric.score(by_repeat)
        scores[name] = summarise_scores(
            own,
            metric,
            setup.design,
            fold_weights=by_split.total,
            pooled=next(iter(metric.explain(by_repeat, pooled).values()), None) or float((pooled / len(pooled)).sum()),
            undefined=next(iter(metric.explain(by_split, own.scores).values()), None),
            test=compare.test,
            alpha=compare.alpha,
            target=target_margin(setup) if metric is setup.primary else None,
        )
    rows, swing_left = unusual_rows(setup, by_repeat, record.tested[0])
    result = ModelResult(
        name=model.name,
        status="succeeded",
        external=model.external,
        scores=scores,
        tuning=_tuning(setup, model, fits.records, scores[setup.primary.name]) if model.tune else None,
        unusual_rows=rows,
    )
    return Summarised(result, evidence, int(fits.records["unconverged"].sum()), swing_left)


def _tuning(setup: Setup, model: FilledModel, records: Array, outer: Score) -> Tuning:
    points = search_points(model, setup.request.cv.seed)
    counts = Counter(json.dumps(points[choice]) for choice in records["choice"].tolist()).most_common(MOST_CHOICES)
    tuning = Tuning(
        candidates=len(points),
        choices=[Choice(params=json.loads(params), folds=folds) for params, folds in counts],
        stability=counts[0][1] / len(records),
        inner_score=finite(np.mean(records["inner_score"])),
        outer_score=outer.mean,
    )
    if tuning.inner_score is not None and outer.mean is not None:
        tuning.optimism = setup.primary.sign * (tuning.inner_score - outer.mean)
    else:
        reason = outer.reasons.get("mean") or Reason(code="overflow", message="The inner scores are too large.")
        tuning.reasons = {name: reason for name, value in tuning if value is None}
    return tuning
