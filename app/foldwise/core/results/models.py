"""One model's part of the result."""

import json
from collections import Counter

import numpy as np

from foldwise.core.data.arrays import Array, finite
from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary, Predictions
from foldwise.core.inference.scores import incomplete, summarise_scores
from foldwise.core.models.candidates import search_points
from foldwise.core.results.rows import unusual_rows
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.results import Choice, ModelResult, Score, Thresholds, Tuning

MOST_CHOICES = 20


def summarise_model(predictions: Predictions, position: int) -> ModelSummary:
    experiment = predictions.experiment
    model, compare = experiment.request.models[position], experiment.request.compare
    fits, fold_scores = predictions.fits(position), predictions.fold_scores(position, compare.test)
    by_split, by_repeat = predictions.by_split(fits.outputs), predictions.by_repeat(fits.outputs)

    scores = {}
    for name, own in fold_scores.items():
        metric = METRICS[name]
        pooled, dropped = metric.score(by_repeat), incomplete(own, metric) if own.dropped_after else None
        scores[name] = summarise_scores(
            own,
            metric,
            experiment.resampling,
            fold_weights=by_split.total,
            pooled=dropped
            or next(iter(metric.explain(by_repeat, pooled).values()), None)
            or float((pooled / len(pooled)).sum()),
            undefined=next(iter(metric.explain(by_split, own.scores).values()), None),
            test=compare.test,
            alpha=compare.alpha,
            target=experiment.target_margin if name == experiment.primary.name else None,
        )
    rows, variation_left = (None, None) if dropped else unusual_rows(experiment, by_repeat, predictions.tested[0])
    result = ModelResult(
        name=model.name,
        status="succeeded",
        external=model.external,
        dropped_after=predictions.dropped.get(position),
        scores=scores,
        tuning=_tuning(experiment, model, fits.records, scores[experiment.primary.name]) if model.tune else None,
        threshold=_thresholds(model.threshold_metric, fits.records["threshold"]) if model.threshold_metric else None,
        unusual_rows=rows,
    )
    unconverged, seconds = int(fits.records["unconverged"].sum()), float(np.median(fits.records["seconds"]))
    return ModelSummary(result, fold_scores, unconverged, variation_left, seconds)


def _thresholds(metric: str, chosen: Array) -> Thresholds:
    return Thresholds(metric=metric, mean=chosen.mean(), fold_sd=chosen.std(), min=chosen.min(), max=chosen.max())


def _tuning(experiment: Experiment, model: ResolvedModel, records: Array, outer: Score) -> Tuning:
    points = search_points(model, experiment.request.cv.seed)
    counts = Counter(json.dumps(points[choice]) for choice in records["choice"].tolist()).most_common(MOST_CHOICES)
    tuning = Tuning(
        candidates=len(points),
        choices=[Choice(params=json.loads(params), folds=folds) for params, folds in counts],
        stability=counts[0][1] / len(records),
        inner_score=finite(np.mean(records["inner_score"])),
        outer_score=outer.mean,
    )
    if (metric := experiment.tuning_metric(model)).name != experiment.primary.name:
        message = f"The search chose by {metric.name}, and the outer score is {experiment.primary.name}."
        tuning.reasons = {"optimism": Reason(code="other_metric", message=message)}
    elif tuning.inner_score is not None and outer.mean is not None:
        tuning.optimism = experiment.primary.sign * (tuning.inner_score - outer.mean)
    else:
        reason = outer.reasons.get("mean") or Reason(code="overflow", message="The inner scores are too large.")
        tuning.reasons = {name: reason for name, value in tuning if value is None}
    return tuning
