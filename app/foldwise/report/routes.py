import math
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Path, Query, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from foldwise.comparisons.routes import RankingId
from foldwise.comparisons.tables import RankingRow
from foldwise.evaluations.views import evaluation_view
from foldwise.infra.database import now
from foldwise.infra.services import Services
from foldwise.report import links
from foldwise.report.markdown import markdown_of
from foldwise.report.rendering import PAGE_HEADERS, Site
from foldwise.report.script import script_of
from foldwise.web.addresses import PublicURL
from foldwise.web.context import Project, Service, owned
from foldwise.web.examples import EvaluationId
from foldwise.web.idempotency import IdempotentCall, IdempotentJSON
from foldwise.work.tables import EvaluationRow
from foldwise_client.schemas.links import Link, LinkRequest

router = APIRouter(prefix="/v1", tags=["Reports"])

Lifetime = Annotated[LinkRequest | None, Body(examples=[{"expires_in": 3600}])]
FromLink = Query(description="As the link gives it.")
Full = Annotated[bool, Query(description="Draw every model and list every pair, however many there are.")]
MARKDOWN = "text/markdown"


@router.get(
    "/evaluations/{evaluation_id}/report",
    response_class=HTMLResponse,
    responses={200: {"content": {MARKDOWN: {"schema": {"type": "string"}}}}},
)
def get_evaluation_report(
    evaluation_id: EvaluationId,
    request: Request,
    services: Service,
    project: Project,
    url: PublicURL,
    format: Annotated[
        Literal["html", "markdown"], Query(description="Markdown is short, for a pull request.")
    ] = "html",
    full: Full = False,
) -> Response:
    """One self-contained page. Until there is a result, it shows the progress."""
    if format == "markdown":
        with services.database.read() as db:
            evaluation = evaluation_view(db, owned(db, EvaluationRow, project, evaluation_id), url)
        return Response(markdown_of(evaluation, linked=services.settings.public_url is not None), media_type=MARKDOWN)
    # Imported here, so that an API that draws nothing never loads matplotlib.
    from foldwise.report.figures.data import evaluation_data
    from foldwise.report.pages import evaluation_page

    data = evaluation_data(services, project, evaluation_id, url, full=full)
    return HTMLResponse(evaluation_page(data, Site.of(request)), headers=PAGE_HEADERS)


@router.get("/rankings/{ranking_id}/report", response_class=HTMLResponse)
def get_ranking_report(ranking_id: RankingId, request: Request, services: Service, project: Project) -> Response:
    """One self-contained page, with the critical-difference diagram."""
    from foldwise.report.figures.data import ranking_data
    from foldwise.report.pages import ranking_page

    return HTMLResponse(
        ranking_page(*ranking_data(services, project, ranking_id), Site.of(request)), headers=PAGE_HEADERS
    )


@router.get("/evaluations/{evaluation_id}/script", response_class=PlainTextResponse)
def get_script(evaluation_id: EvaluationId, services: Service, project: Project) -> PlainTextResponse:
    """Plain scikit-learn that reproduces the fold scores: `python script.py DATA.csv SPLITS.csv`."""
    headers = {"Content-Disposition": 'attachment; filename="script.py"'}
    return PlainTextResponse(script_of(services, project, evaluation_id), headers=headers)


@router.post("/evaluations/{evaluation_id}/report/link", status_code=201)
def create_evaluation_report_link(
    evaluation_id: EvaluationId, url: PublicURL, services: Service, call: IdempotentJSON, body: Lifetime = None
) -> Link:
    """A link that opens the report without a key until it expires, by default in a day."""
    return _link(url, services, call, EvaluationRow, evaluation_id, body or LinkRequest())


@router.post("/rankings/{ranking_id}/report/link", status_code=201)
def create_ranking_report_link(
    ranking_id: RankingId, url: PublicURL, services: Service, call: IdempotentJSON, body: Lifetime = None
) -> Link:
    """A link that opens the report without a key until it expires, by default in a day."""
    return _link(url, services, call, RankingRow, ranking_id, body or LinkRequest())


@router.get("/shared/reports/{subject_id}", response_class=HTMLResponse)
def get_shared_report(
    subject_id: Annotated[str, Path(description="An evaluation or a ranking.", examples=["ev_from_the_link"])],
    expires: Annotated[int, FromLink],
    signature: Annotated[str, FromLink],
    request: Request,
    services: Service,
    url: PublicURL,
    full: Full = False,
) -> Response:
    """What a link opens. It needs no key."""
    with services.database.read() as db:
        row = db.get(EvaluationRow, subject_id) or db.get(RankingRow, subject_id)
        project = links.require_signed(db, row.project if row else None, subject_id, expires, signature)
    if isinstance(row, RankingRow):
        return get_ranking_report(subject_id, request, services, project)
    return get_evaluation_report(subject_id, request, services, project, url, full=full)


def _link(
    url: str,
    services: Services,
    call: IdempotentCall,
    table: type[EvaluationRow | RankingRow],
    subject_id: str,
    asked: LinkRequest,
) -> Link:
    with services.database.write() as db:

        def choose_expiry() -> dict[str, Any]:
            return {"expires": math.ceil(now(db).timestamp()) + asked.expires_in}

        expires = call.once(db, choose_expiry)["expires"]
        owned(db, table, call.project, subject_id)
        signature = links.sign(db, call.project, subject_id, expires)
    # The signature goes in the query, which is never logged.
    path = f"{router.prefix}/shared/reports/{subject_id}?expires={expires}&signature={signature}"
    return Link(url=url + path, path=path, expires_at=datetime.fromtimestamp(expires, UTC))
