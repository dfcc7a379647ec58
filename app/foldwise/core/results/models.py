"""Makes one model's part of the result: its scores, and what its tuning and its threshold chose."""

import json
from collections import Counter
from collections.abc import Mapping

import numpy as np

from foldwise.core.data.arrays import Array, finite
from foldwise.core.data.request import ResolvedModel
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary, Predictions, SearchFailures
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.resolution import RESOLUTION_FIELDS
from foldwise.core.inference.scores import incomplete, summarise_scores
from foldwise.core.models.candidates import search_points
from foldwise.core.models.sources import source_of
from foldwise.core.results.ensembles import mean_weights
from foldwise.core.results.prediction_intervals import summarise_intervals
from foldwise.core.results.rows import unusual_rows
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.interval_metrics import COVERAGE
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import ChosenThreshold
from foldwise_client.schemas.results import Choice, ModelResult, Score, Thresholds, Tuning

MOST_CHOICES = 20
BY_EXPECTED_COST = Reason(
    code="by_expected_cost", message="Each row gets its label of least expected cost, so there is no one threshold."
)

NO_FOLDS = Reason(code="no_folds", message="There is one test set, and no folds to differ.")


def summarise_model(predictions: Predictions, position: int) -> ModelSummary:
    experiment = predictions.experiment
    model = experiment.request.models[position]
    fits = predictions.fits(position)
    fold_scores = predictions.fold_scores(position, experiment.request.compare.test)
    by_split = predictions.by_split(fits.outputs)
    by_repeat = predictions.by_repeat(fits.outputs)

    scores = {}
    for name, on_metric in fold_scores.items():
        scores[name] = _score(experiment, METRICS[name], on_metric, by_split=by_split, by_repeat=by_repeat)

    result = ModelResult(
        name=model.name,
        status="succeeded",
        external=source_of(model).external,
        columns=model.columns.model_dump() if model.columns else None,
        dropped_after=predictions.dropped.get(position),
        scores=scores,
    )
    task = experiment.targets.task
    if task.has_long_table:
        is_lacking = task.lacking_rows(fits.outputs)
        result.items_missing = 0 if is_lacking is None else int(is_lacking.sum())
    if model.tune:
        result.tuning = _tuning(experiment, model, fits.records, outer=scores[experiment.primary.name])
    if fits.weights is not None:
        result.weights = mean_weights(experiment, model, fits.weights)
    if model.threshold_rule:
        result.threshold = _thresholds(model.threshold_rule, fits.records["threshold"])
    if model.prediction_interval:
        scores[COVERAGE.name].ideal = model.prediction_interval.coverage
        result.prediction_interval = summarise_intervals(predictions, position, by_split, scores)
    if model.decides_by_cost:
        result.reasons["threshold"] = BY_EXPECTED_COST

    variation_left = None
    has_row_losses = (task.predicts_classes or task.predicts_numbers) and not fits.outputs.only_ranks
    if has_row_losses and not result.dropped_after:
        tested_rows, _ = predictions.tested
        result.unusual_rows, variation_left = unusual_rows(experiment, by_repeat, tested_rows)

    return ModelSummary(
        result=result,
        fold_scores=fold_scores,
        unconverged=int(fits.records["unconverged"].sum()),
        search_failures=_search_failures(fits.records),
        variation_left=variation_left,
        seconds=float(np.median(fits.records["seconds"])),
    )


def _score(
    experiment: Experiment,
    metric: Metric,
    fold_scores: FoldScores,
    *,
    by_split: PredictedRows,
    by_repeat: PredictedRows,
) -> Score:
    compare = experiment.request.compare
    score = summarise_scores(
        fold_scores,
        metric,
        experiment.resampling,
        fold_weights=by_split.total,
        pooled=_pooled(experiment, metric, fold_scores, by_repeat),
        undefined=_first(metric.explain(by_split, fold_scores.scores)),
        test=compare.test,
        alpha=compare.alpha,
        target=experiment.target_margin if metric.name == experiment.primary.name else None,
    )

    if not score.folds_scored and not metric.has_direction and experiment.ignores_features(fold_scores.name):
        # A dummy's pooled calibration slope would rest only on how the folds' training rows differ.
        score.pooled = None
        score.reasons["pooled"] = score.reasons["mean"]

    if experiment.is_one_test_set:
        score.fold_sd = None
        score.reasons.update(dict.fromkeys(("fold_sd", *RESOLUTION_FIELDS), NO_FOLDS))
    return score


def _pooled(
    experiment: Experiment, metric: Metric, fold_scores: FoldScores, by_repeat: PredictedRows
) -> float | Reason:
    """Score each repeat's predictions at once and average those scores, or say why that is undefined."""
    if fold_scores.dropped_after:
        return incomplete(fold_scores, metric)

    # A repeat of one fold has been scored already.
    scores = fold_scores.scores if experiment.plan.folds == 1 else metric.score(by_repeat)
    undefined = _first(metric.explain(by_repeat, scores))
    if undefined:
        return undefined
    # Dividing first keeps the sum of huge scores finite.
    return float(np.sum(scores / len(scores)))


def _first(reasons: Mapping[int, Reason]) -> Reason | None:
    return next(iter(reasons.values()), None)


def _search_failures(records: Array) -> SearchFailures | None:
    affected = records[records["failed_candidates"] > 0]
    if not len(affected):
        return None
    return SearchFailures(
        folds=len(affected),
        most_candidates=int(affected["failed_candidates"].max()),
        example=int(affected["first_failed_candidate"][0]),
        folds_without_choice=int(np.isnan(affected["inner_score"]).sum()),
    )


def _thresholds(rule: ChosenThreshold, chosen: Array) -> Thresholds:
    return Thresholds(
        metric=rule.metric,
        constraint=rule.constraint,
        mean=chosen.mean(),
        fold_sd=chosen.std(),
        min=chosen.min(),
        max=chosen.max(),
    )


def _tuning(experiment: Experiment, model: ResolvedModel, records: Array, outer: Score) -> Tuning:
    """Describe what the search chose in each fold, and how far its own scores flattered it."""
    points = search_points(model, experiment.request.cv.seed)
    # A random search can draw the same parameters twice, so choices are counted by their values.
    folds_by_params = Counter(json.dumps(points[choice]) for choice in records["choice"].tolist())
    commonest = folds_by_params.most_common(MOST_CHOICES)
    choices = [Choice(params=json.loads(params), folds=folds) for params, folds in commonest]

    tuning = Tuning(
        candidates=len(points),
        choices=choices,
        stability=choices[0].folds / len(records),
        inner_score=finite(np.mean(records["inner_score"])),
        outer_score=outer.mean,
    )

    primary = experiment.primary
    tuned_by = experiment.tuning_metric(model)
    if np.isnan(records["inner_score"]).any():
        unscored = Reason(code="no_inner_score", message="In some fold, no candidate had an inner score.")
        tuning.reasons = {field: unscored for field, value in tuning if value is None}
    elif tuned_by is None or tuned_by.name != primary.name:
        chosen_by = "its own scorer" if tuned_by is None else tuned_by.name
        message = f"The search chose by {chosen_by}, and the outer score is {primary.name}."
        tuning.reasons = {"optimism": Reason(code="other_metric", message=message)}
    elif tuning.inner_score is not None and outer.mean is not None:
        tuning.optimism = primary.sign * (tuning.inner_score - outer.mean)
    else:
        overflow = Reason(code="overflow", message="The inner scores are too large.")
        reason = outer.reasons.get("mean", overflow)
        tuning.reasons = {field: reason for field, value in tuning if value is None}
    return tuning
