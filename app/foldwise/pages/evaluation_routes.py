"""What a person can do from an evaluation's report: run it again, cancel it, share it and delete it."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from foldwise.evaluations import submission
from foldwise.evaluations.views import brief_view
from foldwise.infra.services import Services
from foldwise.pages.forms import Token, once, validated
from foldwise.pages.rendering import go_to, page
from foldwise.report.routes import create_link
from foldwise.web.addresses import PublicURL, report_path
from foldwise.web.context import Project, Service, in_own_thread, owned
from foldwise.web.idempotency import IdempotentCall, Outcome
from foldwise.work import states
from foldwise.work.tables import EvaluationRow
from foldwise_client.errors import Invalid
from foldwise_client.merge_patch import patched
from foldwise_client.schemas.evaluations import BriefEvaluation
from foldwise_client.schemas.links import LinkRequest
from foldwise_client.schemas.requests import EvaluationRequest

router = APIRouter(prefix="/evaluations/{evaluation_id}", include_in_schema=False)


@router.post("/again")
async def run_again(
    request: Request,
    services: Service,
    project: Project,
    evaluation_id: str,
    finding: Annotated[int | None, Form(ge=0)] = None,
    token: Token = "",
) -> Response:
    """Submit the request once more, with the change of the finding at this position if one is given."""

    def submit_again() -> str:
        with services.database.read() as db:
            row = owned(db, EvaluationRow, project, evaluation_id)
            fields = row.request
            if finding is not None:
                fields = patched(fields, _change_of(row, finding))
        call = once(project, token, evaluation_id, finding)
        return submission.submit(services, call, validated(EvaluationRequest, fields))

    new_id = await in_own_thread(submit_again)
    return go_to(request, report_path(new_id))


@router.post("/cancel")
def cancel(request: Request, services: Service, project: Project, evaluation_id: str) -> Response:
    with services.database.write() as db:
        row = owned(db, EvaluationRow, project, evaluation_id, lock=True)
        states.cancel(services, db, row)
    return go_to(request, report_path(evaluation_id))


@router.get("/share")
def offer_link(request: Request, services: Service, project: Project, evaluation_id: str) -> Response:
    return page(request, "share.html", evaluation=_brief(request, services, project, evaluation_id), link=None)


@router.post("/share")
def share(
    request: Request,
    services: Service,
    project: Project,
    url: PublicURL,
    evaluation_id: str,
    expires_in: Annotated[int, Form()],
) -> Response:
    lifetime = validated(LinkRequest, {"expires_in": expires_in})
    link = create_link(url, services, IdempotentCall(project), EvaluationRow, evaluation_id, lifetime)
    return page(request, "share.html", evaluation=_brief(request, services, project, evaluation_id), link=link)


@router.get("/delete")
def confirm_deleting(request: Request, services: Service, project: Project, evaluation_id: str) -> Response:
    return page(request, "delete_evaluation.html", evaluation=_brief(request, services, project, evaluation_id))


@router.post("/delete")
def delete(request: Request, services: Service, project: Project, evaluation_id: str, token: Token = "") -> Response:
    with services.database.write() as db:

        def remove() -> Outcome:
            row = owned(db, EvaluationRow, project, evaluation_id, lock=True)
            outcome = {"dataset_id": row.dataset_id}
            states.remove(services, db, row)
            return outcome

        call = once(project, token, "delete", evaluation_id)
        outcome = call.once(db, remove)
    return go_to(request, f"/datasets/{outcome['dataset_id']}")


def _change_of(evaluation: EvaluationRow, position: int) -> dict[str, Any]:
    """Give the change that the finding at this position advises, or refuse if it has none."""
    result = evaluation.result or {}
    findings = result.get("findings", [])
    change = findings[position].get("change") if position < len(findings) else None
    if not change:
        raise Invalid("no_change", "This finding has no change to run.", remedy="Go back, and follow its remedy.")
    return dict(change)


def _brief(request: Request, services: Services, project: str, evaluation_id: str) -> BriefEvaluation:
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        return brief_view(db, row, request.scope["root_path"])
