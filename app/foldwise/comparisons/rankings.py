"""Ranks models across datasets. This file gathers one mean for each model and dataset, and `core` tests them."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.comparisons.tables import RankingRow
from foldwise.core.inference.rankings import models_left_out, rank_models
from foldwise.core.scoring.catalog import METRICS
from foldwise.datasets.tables import DatasetRow
from foldwise.web.context import owned
from foldwise.work.queries import require_succeeded
from foldwise.work.tables import EvaluationRow, ScoreRow
from foldwise_client.errors import Invalid, unknown
from foldwise_client.schemas.rankings import Ranking, RankingRequest, RankingResult


def rank(db: Session, project: str, request: RankingRequest) -> RankingResult:
    """Rank the models that have a complete score in every one of the evaluations. They are matched by name."""
    evaluations = [owned(db, EvaluationRow, project, evaluation_id) for evaluation_id in request.evaluation_ids]
    metric = request.metric or evaluations[0].request["metrics"][0]
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS, field="metric")
    METRICS[metric].require_direction("rank models", remedy="Rank by another metric.", field="metric")
    _require_distinct_tables(db, evaluations)
    means_by_dataset = [_complete_means(db, evaluation, metric) for evaluation in evaluations]

    ranked = []
    left_out = []
    for name in _model_names(evaluations):
        if all(name in means for means in means_by_dataset):
            ranked.append(name)
        else:
            left_out.append(name)
    if len(ranked) < 2:
        raise Invalid(
            "too_few_models",
            f"Fewer than two models have a complete {metric} in every one of these evaluations.",
            remedy="Give the models the same names in each.",
            field="evaluation_ids",
        )

    # A row for each dataset, and a column for each model.
    scores = []
    for means in means_by_dataset:
        scores.append([means[name] for name in ranked])
    result = rank_models(ranked, np.array(scores), METRICS[metric], request.alpha)

    if left_out:
        message = f"These models lack a complete {metric} on some dataset and are not ranked: {', '.join(left_out)}."
        result.findings.append(models_left_out(message, remedy="Run them on every dataset.", models=left_out))
    return result


def ranking_view(row: RankingRow) -> Ranking:
    """Turn a ranking's row into a reply."""
    return Ranking(id=row.id, evaluation_ids=row.evaluation_ids, created_at=row.created_at, **row.result)


def _require_distinct_tables(db: Session, evaluations: list[EvaluationRow]) -> None:
    """Refuse two evaluations of the same table, even if it was uploaded twice."""
    evaluation_ids_by_content: dict[str | None, str] = {}
    for evaluation in evaluations:
        content_hash = db.scalar(select(DatasetRow.content).filter_by(id=evaluation.dataset_id))
        earlier_id = evaluation_ids_by_content.get(content_hash)
        if earlier_id is not None:
            message = f"{earlier_id} and {evaluation.id} use the same table, so they are not independent evidence."
            raise Invalid("same_dataset", message, remedy="Give one evaluation per dataset.", field="evaluation_ids")
        evaluation_ids_by_content[content_hash] = evaluation.id


def _model_names(evaluations: list[EvaluationRow]) -> list[str]:
    """List every model's name once, in the order of first appearance."""
    names: list[str] = []
    for evaluation in evaluations:
        names.extend(model.name for model in evaluation.models)
    return list(dict.fromkeys(names))


def _complete_means(db: Session, evaluation: EvaluationRow, metric: str) -> dict[str, float]:
    """Return the mean score, by name, of each model that was scored on every split and item."""
    require_succeeded(evaluation)
    if metric not in evaluation.request["metrics"]:
        raise Invalid(
            "metric_not_available",
            f"{evaluation.id} has no {metric}.",
            remedy="Submit it again with that metric. Its fits will be reused.",
            field="metric",
        )

    split_count = evaluation.plan["folds"] * evaluation.plan["distinct_partitions"]
    query = select(ScoreRow).filter_by(evaluation_id=evaluation.id, metric=metric, folds_scored=split_count)
    means = {}
    for score in db.scalars(query):
        model = evaluation.models[score.position]
        if score.mean is not None and not model.lacks_items:
            means[model.name] = score.mean
    return means
