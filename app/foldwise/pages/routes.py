"""The home page, a dataset's page, and their forms. Each calls what the API's routes call."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.comparisons.leaderboards import leaderboards
from foldwise.core.results.analyses.catalog import EvaluationRequest
from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.datasets.uploads import store_upload
from foldwise.evaluations import submission
from foldwise.evaluations.filters import matching
from foldwise.evaluations.views import brief_view
from foldwise.infra.blobs import scratch
from foldwise.infra.services import Services
from foldwise.pages.rendering import go_to, page
from foldwise.web.addresses import report_path
from foldwise.web.context import Project, Service, in_own_thread, owned
from foldwise.web.idempotency import IdempotentCall
from foldwise.web.paging import Window
from foldwise.web.uploads import receive_file
from foldwise.work import states
from foldwise.work.tables import EvaluationRow
from foldwise_client.errors import FoldwiseError, Invalid
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.evaluations import BriefEvaluation
from foldwise_client.schemas.reading import ReadOptions

router = APIRouter(include_in_schema=False)

LINES, LEADERBOARDS, ENTRIES, COLUMNS = 25, 10, 100, 200


@router.get("/")
def home(
    request: Request,
    services: Service,
    project: Project,
    q: Annotated[str, Query(max_length=200)] = "",
    after: str | None = None,
    datasets_after: str | None = None,
) -> Response:
    named = select(DatasetRow).filter_by(project=project).where(DatasetRow.name.icontains(q.strip(), autoescape=True))
    with services.database.read() as db:
        evaluations = _evaluations(request, db, project, after, search=q)
        tables = Window(LINES, datasets_after).newest_first(db, named, DatasetRow.id, datasets.brief_view)
    return page(request, "home.html", evaluations=evaluations, datasets=tables, q=q)


@router.get("/datasets/{dataset_id}")
def show_dataset(request: Request, services: Service, project: Project, dataset_id: str) -> Response:
    return _dataset_page(request, services, project, dataset_id)


@router.post("/datasets")
async def upload(request: Request, services: Service, project: Project) -> Response:
    with scratch(services.settings) as folder:
        form = await receive_file(request, source := Path(folder) / "upload", fields=["target"])
        call, name = IdempotentCall(project), form.get("filename")
        dataset = await in_own_thread(lambda: store_upload(services, call, source, name, ReadOptions()))
    if not (target := form.get("target", "").strip()):
        return go_to(request, f"/datasets/{dataset.id}")
    return await evaluate(request, services, project, dataset.id, target)


@router.post("/datasets/{dataset_id}/evaluate")
async def evaluate(
    request: Request, services: Service, project: Project, dataset_id: str, target: Annotated[str, Form()]
) -> Response:
    return await in_own_thread(
        lambda: _submit(request, services, project, {"dataset_id": dataset_id, "target": target})
    )


@router.post("/evaluations/{evaluation_id}/again")
async def run_again(request: Request, services: Service, project: Project, evaluation_id: str) -> Response:
    def submit() -> Response:
        with services.database.read() as db:
            asked = owned(db, EvaluationRow, project, evaluation_id).request
        return _submit(request, services, project, asked)

    return await in_own_thread(submit)


@router.post("/evaluations/{evaluation_id}/cancel")
def cancel(request: Request, services: Service, project: Project, evaluation_id: str) -> Response:
    with services.database.write() as db:
        states.cancel(services, db, owned(db, EvaluationRow, project, evaluation_id, lock=True))
    return go_to(request, report_path(evaluation_id))


def _submit(request: Request, services: Services, project: str, asked: dict[str, Any]) -> Response:
    """Goes to the live report. A refusal is shown on the dataset's page, where another target can be chosen."""
    try:
        return go_to(
            request, report_path(submission.submit(services, IdempotentCall(project), EvaluationRequest(**asked)))
        )
    except ValidationError as error:
        refusal: FoldwiseError = Invalid("invalid_request", error.errors()[0]["msg"], remedy="Choose a target below.")
    except FoldwiseError as error:
        refusal = error
    return _dataset_page(request, services, project, asked["dataset_id"], refusal)


def _dataset_page(
    request: Request, services: Services, project: str, dataset_id: str, refusal: FoldwiseError | None = None
) -> Response:
    cursor = request.query_params.get
    with services.database.read() as db:
        row = owned(db, DatasetRow, project, dataset_id)
        values = {
            "dataset": datasets.view(row),
            "evaluations": _evaluations(request, db, project, cursor("after"), dataset_id=row.id),
            "boards": leaderboards(db, row, Window(LEADERBOARDS, cursor("boards_after")), most_entries=ENTRIES),
            "most_columns": None if cursor("columns") == "all" else COLUMNS,
        }
    return page(request, "dataset.html", refusal.status if refusal else 200, refusal=refusal, **values)


def _evaluations(
    request: Request, db: Session, project: str, after: str | None, **filters: Any
) -> Page[BriefEvaluation]:
    query, root = matching(project, **filters), request.scope["root_path"]
    return Window(LINES, after).newest_first(db, query, EvaluationRow.id, lambda row: brief_view(db, row, root))
