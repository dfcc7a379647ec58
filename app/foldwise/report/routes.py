"""The routes that give a report, a link to a report, or the script."""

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
from foldwise.report.loading import load_evaluation, load_ranking
from foldwise.report.markdown import markdown_of
from foldwise.report.rendering import PAGE_HEADERS
from foldwise.report.script import script_of
from foldwise.report.site import Site
from foldwise.web.addresses import PublicURL
from foldwise.web.context import Project, Service, owned
from foldwise.web.examples import EvaluationId
from foldwise.web.idempotency import IdempotentCall, IdempotentJSON
from foldwise.work.tables import EvaluationRow
from foldwise_client.schemas.links import Link, LinkRequest

router = APIRouter(prefix="/v1", tags=["Reports"])

Lifetime = Annotated[LinkRequest | None, Body(examples=[{"expires_in": 3600}])]
Format = Annotated[Literal["html", "markdown"], Query(description="Markdown is short, for a pull request.")]
Full = Annotated[bool, Query(description="Draw every model and list every pair, however many there are.")]
FROM_LINK = Query(description="As the link gives it.")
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
    format: Format = "html",
    full: Full = False,
) -> Response:
    """One self-contained page. Until there is a result, it shows the progress."""
    if format == "markdown":
        with services.database.read() as db:
            row = owned(db, EvaluationRow, project, evaluation_id)
            evaluation = evaluation_view(db, row, url)
        has_public_url = services.settings.public_url is not None
        return Response(markdown_of(evaluation, linked=has_public_url), media_type=MARKDOWN)

    # Imported here, so that an API that draws nothing never loads matplotlib.
    from foldwise.report.pages import evaluation_page

    data = load_evaluation(services, project, evaluation_id, url, full=full)
    html = evaluation_page(data, Site.of(request))
    return HTMLResponse(html, headers=PAGE_HEADERS)


@router.get("/rankings/{ranking_id}/report", response_class=HTMLResponse)
def get_ranking_report(ranking_id: RankingId, request: Request, services: Service, project: Project) -> Response:
    """One self-contained page, with the critical-difference diagram."""
    # Imported here, so that an API that draws nothing never loads matplotlib.
    from foldwise.report.pages import ranking_page

    ranking, dataset_names = load_ranking(services, project, ranking_id)
    html = ranking_page(ranking, dataset_names, Site.of(request))
    return HTMLResponse(html, headers=PAGE_HEADERS)


@router.get("/evaluations/{evaluation_id}/script", response_class=PlainTextResponse)
def get_script(evaluation_id: EvaluationId, services: Service, project: Project) -> PlainTextResponse:
    """Plain scikit-learn that reproduces the fold scores: `python script.py DATA.csv SPLITS.csv`."""
    script = script_of(services, project, evaluation_id)
    return PlainTextResponse(script, headers={"Content-Disposition": 'attachment; filename="script.py"'})


@router.post("/evaluations/{evaluation_id}/report/link", status_code=201)
def create_evaluation_report_link(
    evaluation_id: EvaluationId, url: PublicURL, services: Service, call: IdempotentJSON, body: Lifetime = None
) -> Link:
    """A link that opens the report without a key until it expires, by default in a day."""
    return create_link(url, services, call, EvaluationRow, evaluation_id, body or LinkRequest())


@router.post("/rankings/{ranking_id}/report/link", status_code=201)
def create_ranking_report_link(
    ranking_id: RankingId, url: PublicURL, services: Service, call: IdempotentJSON, body: Lifetime = None
) -> Link:
    """A link that opens the report without a key until it expires, by default in a day."""
    return create_link(url, services, call, RankingRow, ranking_id, body or LinkRequest())


@router.get("/shared/reports/{subject_id}", response_class=HTMLResponse)
def get_shared_report(
    subject_id: Annotated[str, Path(description="An evaluation or a ranking.", examples=["ev_from_the_link"])],
    expires: Annotated[int, FROM_LINK],
    signature: Annotated[str, FROM_LINK],
    request: Request,
    services: Service,
    url: PublicURL,
    full: Full = False,
) -> Response:
    """What a link opens. It needs no key."""
    with services.database.read() as db:
        row = db.get(EvaluationRow, subject_id) or db.get(RankingRow, subject_id)
        owner = row.project if row else None
        project = links.require_signed(db, owner, subject_id, expires, signature)

    if isinstance(row, RankingRow):
        return get_ranking_report(subject_id, request, services, project)
    return get_evaluation_report(subject_id, request, services, project, url, full=full)


def create_link(
    url: str,
    services: Services,
    call: IdempotentCall,
    table: type[EvaluationRow | RankingRow],
    subject_id: str,
    link_request: LinkRequest,
) -> Link:
    """Sign a link to the report of an evaluation or a ranking that the caller owns."""
    with services.database.write() as db:

        def choose_expiry() -> dict[str, Any]:
            current_second = math.ceil(now(db).timestamp())
            return {"expires": current_second + link_request.expires_in}

        # A repeated call gets the first call's expiry, and so the same link.
        expires = call.once(db, choose_expiry)["expires"]
        owned(db, table, call.project, subject_id)
        signature = links.sign(db, call.project, subject_id, expires)

    # The signature goes in the query, which is never logged.
    path = f"{router.prefix}/shared/reports/{subject_id}?expires={expires}&signature={signature}"
    return Link(url=url + path, path=path, expires_at=datetime.fromtimestamp(expires, UTC))
