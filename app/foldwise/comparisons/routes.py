"""The routes that compare stored results: comparisons of two models, rankings and leaderboards."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Query, Request
from sqlalchemy import or_, select

from foldwise.comparisons.leaderboards import leaderboards, plans_of
from foldwise.comparisons.pairs import compare_stored
from foldwise.comparisons.rankings import rank, ranking_view
from foldwise.comparisons.tables import RankingRow
from foldwise.core.scoring.catalog import METRICS
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations.views import comparison_view
from foldwise.infra.database import new_id, now
from foldwise.web import examples
from foldwise.web.context import Project, Service, owned
from foldwise.web.examples import DatasetId
from foldwise.web.idempotency import IdempotentJSON, Outcome
from foldwise.web.paging import Paging
from foldwise.work.result_rows import comparison_row
from foldwise.work.tables import ComparisonRow, EvaluationRow
from foldwise_client.errors import unknown
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.comparisons import Comparison, ComparisonRequest
from foldwise_client.schemas.leaderboards import Leaderboard
from foldwise_client.schemas.rankings import Ranking, RankingRequest

router = APIRouter(prefix="/v1", tags=["Comparisons"])

ComparisonId = Annotated[str, Path(examples=["cmp_from_the_comparison"])]
RankingId = Annotated[str, Path(examples=["rk_from_the_ranking"])]


@router.post("/comparisons", status_code=201)
def create_comparison(
    body: Annotated[ComparisonRequest, Body(examples=[examples.COMPARISON])], services: Service, call: IdempotentJSON
) -> Comparison:
    """Tests two stored models and fits nothing. Their tables may differ if they agree row for row or share a `key`."""
    comparison = compare_stored(services, call.project, body)
    evaluation_a = body.a.evaluation_id
    evaluation_b = body.b.evaluation_id

    with services.database.write() as db:

        def store() -> Outcome:
            # Either may have been deleted meanwhile. They are locked in a fixed order, to avoid a deadlock.
            for evaluation_id in sorted({evaluation_a, evaluation_b}):
                owned(db, EvaluationRow, call.project, evaluation_id, lock=True)
            row = comparison_row(call.project, comparison, evaluation_a, evaluation_b)
            db.add(row)
            db.flush()
            return {"id": row.id}

        outcome = call.once(db, store)
        return comparison_view(owned(db, ComparisonRow, call.project, outcome["id"]))


@router.get("/comparisons")
def list_comparisons(
    services: Service, project: Project, paging: Paging, evaluation_id: str | None = None
) -> Page[Comparison]:
    """Newest first, with those that evaluations made themselves."""
    query = select(ComparisonRow).filter_by(project=project)
    if evaluation_id is not None:
        is_side_a = ComparisonRow.a_evaluation_id == evaluation_id
        is_side_b = ComparisonRow.b_evaluation_id == evaluation_id
        query = query.where(or_(is_side_a, is_side_b))
    with services.database.read() as db:
        return paging.newest_first(db, query, ComparisonRow.id, comparison_view)


@router.get("/comparisons/{comparison_id}")
def get_comparison(comparison_id: ComparisonId, services: Service, project: Project) -> Comparison:
    with services.database.read() as db:
        return comparison_view(owned(db, ComparisonRow, project, comparison_id))


@router.post("/rankings", status_code=201)
def create_ranking(
    body: Annotated[RankingRequest, Body(examples=[examples.RANKING])], services: Service, call: IdempotentJSON
) -> Ranking:
    """Ranks models of the same name across datasets."""
    with services.database.read() as db:
        result = rank(db, call.project, body)

    with services.database.write() as db:

        def store() -> Outcome:
            row = RankingRow(
                id=new_id("rk"),
                project=call.project,
                evaluation_ids=body.evaluation_ids,
                result=result.model_dump(mode="json"),
                created_at=now(db),
            )
            db.add(row)
            db.flush()
            return {"id": row.id}

        outcome = call.once(db, store)
        return ranking_view(owned(db, RankingRow, call.project, outcome["id"]))


@router.get("/rankings")
def list_rankings(services: Service, project: Project, paging: Paging) -> Page[Ranking]:
    query = select(RankingRow).filter_by(project=project)
    with services.database.read() as db:
        return paging.newest_first(db, query, RankingRow.id, ranking_view)


@router.get("/rankings/{ranking_id}")
def get_ranking(ranking_id: RankingId, services: Service, project: Project) -> Ranking:
    with services.database.read() as db:
        return ranking_view(owned(db, RankingRow, project, ranking_id))


@router.delete("/rankings/{ranking_id}", status_code=204)
def delete_ranking(ranking_id: RankingId, services: Service, project: Project) -> None:
    with services.database.write() as db:
        db.delete(owned(db, RankingRow, project, ranking_id, lock=True))


@router.get("/datasets/{dataset_id}/leaderboard")
def get_leaderboard(
    request: Request,
    dataset_id: DatasetId,
    services: Service,
    project: Project,
    paging: Paging,
    metric: str | None = None,
    fingerprint: Annotated[str | None, Query(description="Only the plan with this fingerprint.")] = None,
) -> Page[Leaderboard]:
    """One leaderboard for each plan that was used on the dataset. Scores on different folds are never mixed.

    `limit` counts leaderboards. Where there is only one, or `fingerprint` picks one, it counts that one's entries.
    """
    if metric is not None and metric not in METRICS:
        raise unknown("metric", metric, METRICS, field="metric")

    with services.database.read() as db:
        dataset = owned(db, DatasetRow, project, dataset_id)
        first_plans = db.scalars(plans_of(dataset.id, fingerprint).limit(2)).all()
        limit_counts_entries = len(first_plans) == 1 and "limit" in request.query_params
        most_entries = paging.limit if limit_counts_entries else None
        return leaderboards(db, dataset, paging, metric=metric, fingerprint=fingerprint, most_entries=most_entries)
