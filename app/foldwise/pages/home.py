"""The home page, with the project's evaluations and datasets."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations.filters import matching
from foldwise.evaluations.views import brief_view
from foldwise.pages.rendering import page
from foldwise.web.context import Project, Service
from foldwise.web.paging import Window
from foldwise.web.search import holds_word
from foldwise.work.tables import EvaluationRow
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.evaluations import BriefEvaluation

router = APIRouter(include_in_schema=False)

LINES_PER_LIST = 25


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
    has_each_word = [holds_word(DatasetRow.name, word) for word in search.split()]
    datasets_query = select(DatasetRow).filter_by(project=project).where(*has_each_word)
    datasets_window = Window(LINES_PER_LIST, datasets_after)

    with services.database.read() as db:
        evaluation_list = list_evaluations(request, db, evaluations_query, after)
        dataset_list = datasets_window.newest_first(db, datasets_query, DatasetRow.id, datasets.brief_view)
    return page(request, "home.html", evaluations=evaluation_list, datasets=dataset_list, search=search)


def list_evaluations(
    request: Request, db: Session, query: Select[EvaluationRow], after: str | None
) -> Page[BriefEvaluation]:
    """Read one page of the query's evaluations, newest first. `after` is the cursor of the page before."""
    root = request.scope["root_path"]
    window = Window(LINES_PER_LIST, after)
    return window.newest_first(db, query, EvaluationRow.id, lambda row: brief_view(db, row, root))
