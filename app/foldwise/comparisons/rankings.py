"""Gathers one score per model and dataset, to rank models across datasets."""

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
    rows = [owned(db, EvaluationRow, project, evaluation_id) for evaluation_id in request.evaluation_ids]
    metric = request.metric or rows[0].request["metrics"][0]
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS, field="metric")
    _require_distinct_data(db, rows)
    means = [_means(db, row, metric) for row in rows]

    everyone = list(dict.fromkeys(model.name for row in rows for model in row.models))
    names = [name for name in everyone if all(name in found for found in means)]
    if len(names) < 2:
        message = f"Fewer than two models have a complete {metric} in every one of these evaluations."
        raise Invalid(
            "too_few_models", message, remedy="Give the models the same names in each.", field="evaluation_ids"
        )
    result = rank_models(
        names, np.array([[found[name] for name in names] for found in means]), METRICS[metric], request.alpha
    )
    if missing := [name for name in everyone if name not in names]:
        message = f"These models lack a complete {metric} on some dataset and are not ranked: {', '.join(missing)}."
        result.findings.append(models_left_out(message, remedy="Run them on every dataset.", models=missing))
    return result


def ranking_view(row: RankingRow) -> Ranking:
    return Ranking(id=row.id, evaluation_ids=row.evaluation_ids, created_at=row.created_at, **row.result)


def _require_distinct_data(db: Session, rows: list[EvaluationRow]) -> None:
    seen: dict[str | None, str] = {}
    for row in rows:
        content = db.scalar(select(DatasetRow.content).filter_by(id=row.dataset_id))
        if content in seen:
            message = f"{seen[content]} and {row.id} use the same table, so they are not independent evidence."
            raise Invalid("same_dataset", message, remedy="Give one evaluation per dataset.", field="evaluation_ids")
        seen[content] = row.id


def _means(db: Session, row: EvaluationRow, metric: str) -> dict[str, float]:
    require_succeeded(row)
    if metric not in row.request["metrics"]:
        remedy = "Submit it again with that metric. Its fits will be reused."
        raise Invalid("metric_not_available", f"{row.id} has no {metric}.", remedy=remedy, field="metric")
    splits = row.plan["folds"] * row.plan["distinct_partitions"]
    scores = db.scalars(select(ScoreRow).filter_by(evaluation_id=row.id, metric=metric, folds_scored=splits))
    return {row.models[score.position].name: score.mean for score in scores if score.mean is not None}
