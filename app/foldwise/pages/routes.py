"""The home page, a dataset's page, and their forms. They call the same functions as the API's routes."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import ValidationError
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from foldwise.comparisons.leaderboards import leaderboards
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
from foldwise_client.schemas.requests import EvaluationRequest

router = APIRouter(include_in_schema=False)

# How much one page shows. A link leads to the rest.
LINES_PER_LIST = 25
MOST_LEADERBOARDS = 10
MOST_LEADERBOARD_ENTRIES = 100
MOST_COLUMNS = 200


@router.get("/")
def home(
    request: Request,
    services: Service,
    project: Project,
    search: Annotated[str, Query(alias="q", max_length=200)] = "",
    after: str | None = None,
    datasets_after: str | None = None,
) -> Response:
    """List the project's evaluations and datasets that match the search, newest first."""
    evaluations_query = matching(project, search=search)
    name_matches = DatasetRow.name.icontains(search.strip(), autoescape=True)
    datasets_query = select(DatasetRow).filter_by(project=project).where(name_matches)
    datasets_window = Window(LINES_PER_LIST, datasets_after)

    with services.database.read() as db:
        evaluation_list = _list_evaluations(request, db, evaluations_query, after)
        dataset_list = datasets_window.newest_first(db, datasets_query, DatasetRow.id, datasets.brief_view)
    return page(request, "home.html", evaluations=evaluation_list, datasets=dataset_list, search=search)


@router.get("/datasets/{dataset_id}")
def show_dataset(request: Request, services: Service, project: Project, dataset_id: str) -> Response:
    return _dataset_page(request, services, project, dataset_id)


@router.post("/datasets")
async def upload(request: Request, services: Service, project: Project) -> Response:
    """Store the form's file, and evaluate it if the form names a target."""
    with scratch(services.settings) as folder:
        file = Path(folder) / "upload"
        form = await receive_file(request, file, fields=["target"])
        call = IdempotentCall(project)
        name = form.get("filename")
        dataset = await in_own_thread(lambda: store_upload(services, call, file, name, ReadOptions()))

    target = form.get("target", "").strip()
    if not target:
        return go_to(request, f"/datasets/{dataset.id}")
    return await evaluate(request, services, project, dataset.id, target)


@router.post("/datasets/{dataset_id}/evaluate")
async def evaluate(
    request: Request, services: Service, project: Project, dataset_id: str, target: Annotated[str, Form()]
) -> Response:
    """Evaluate the default models on a stored dataset."""
    fields = {"dataset_id": dataset_id, "target": target}
    return await in_own_thread(lambda: _submit(request, services, project, fields))


@router.post("/evaluations/{evaluation_id}/again")
async def run_again(request: Request, services: Service, project: Project, evaluation_id: str) -> Response:
    """Submit an evaluation's request once more, as a new evaluation."""

    def submit_again() -> Response:
        with services.database.read() as db:
            row = owned(db, EvaluationRow, project, evaluation_id)
            fields = row.request
        return _submit(request, services, project, fields)

    return await in_own_thread(submit_again)


@router.post("/evaluations/{evaluation_id}/cancel")
def cancel(request: Request, services: Service, project: Project, evaluation_id: str) -> Response:
    with services.database.write() as db:
        row = owned(db, EvaluationRow, project, evaluation_id, lock=True)
        states.cancel(services, db, row)
    return go_to(request, report_path(evaluation_id))


def _submit(request: Request, services: Services, project: str, fields: dict[str, Any]) -> Response:
    """Submit an evaluation request with these fields, and go to its live report.

    A refusal is shown on the dataset's page, where another target can be chosen.
    """
    refusal: FoldwiseError
    try:
        evaluation_request = EvaluationRequest(**fields)
        evaluation_id = submission.submit(services, IdempotentCall(project), evaluation_request)
    except ValidationError as error:
        first_error = error.errors()[0]
        refusal = Invalid("invalid_request", first_error["msg"], remedy="Choose a target below.")
    except FoldwiseError as error:
        refusal = error
    else:
        return go_to(request, report_path(evaluation_id))
    return _dataset_page(request, services, project, fields["dataset_id"], refusal)


def _dataset_page(
    request: Request, services: Services, project: str, dataset_id: str, refusal: FoldwiseError | None = None
) -> Response:
    params = request.query_params
    leaderboards_window = Window(MOST_LEADERBOARDS, params.get("boards_after"))
    most_columns = None if params.get("columns") == "all" else MOST_COLUMNS

    with services.database.read() as db:
        row = owned(db, DatasetRow, project, dataset_id)
        dataset = datasets.view(row)
        evaluations_query = matching(project, dataset_id=row.id)
        evaluation_list = _list_evaluations(request, db, evaluations_query, params.get("after"))
        leaderboard_list = leaderboards(db, row, leaderboards_window, most_entries=MOST_LEADERBOARD_ENTRIES)

    return page(
        request,
        "dataset.html",
        status=refusal.status if refusal else 200,
        refusal=refusal,
        dataset=dataset,
        evaluations=evaluation_list,
        leaderboards=leaderboard_list,
        most_columns=most_columns,
    )


def _list_evaluations(
    request: Request, db: Session, query: Select[EvaluationRow], after: str | None
) -> Page[BriefEvaluation]:
    """Read one page of the query's evaluations, newest first. `after` is the cursor of the page before."""
    root = request.scope["root_path"]
    window = Window(LINES_PER_LIST, after)
    return window.newest_first(db, query, EvaluationRow.id, lambda row: brief_view(db, row, root))
