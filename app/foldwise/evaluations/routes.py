"""The routes that submit, list, watch, cancel and delete evaluations, and take external models' predictions."""

from collections.abc import AsyncIterator
from pathlib import Path as FilePath
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Path, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from foldwise.evaluations import submission
from foldwise.evaluations.filters import matching
from foldwise.evaluations.views import brief_view, evaluation_view
from foldwise.evaluations.waiting import updates, wait_for
from foldwise.infra.blobs import scratch
from foldwise.predictions import external
from foldwise.web import examples
from foldwise.web.addresses import PublicURL
from foldwise.web.context import Prefer, Project, Service, in_own_thread, owned
from foldwise.web.examples import EvaluationId
from foldwise.web.idempotency import IdempotentJSON, Outcome
from foldwise.web.paging import Paging, View
from foldwise.web.uploads import file_body, receive_file
from foldwise.work import states
from foldwise.work.tables import EvaluationRow
from foldwise_client.errors import Invalid, unknown
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.evaluations import OPEN, BriefEvaluation, Evaluation, Preview, Status
from foldwise_client.schemas.requests import EvaluationRequest

router = APIRouter(prefix="/v1/evaluations", tags=["Evaluations"])

RequestBody = Annotated[EvaluationRequest, Body(examples=[examples.EVALUATION])]
LIST_PARAMETERS = ("status", "dataset_id", "name", "search", "metadata", "view", "limit", "after")
MAX_LIST_PARAMETERS = 50


def _existing_id(evaluation_id: EvaluationId, services: Service, project: Project) -> str:
    """Check that the evaluation exists, so that a 404 comes before a stream starts or an upload is read."""
    with services.database.read() as db:
        return owned(db, EvaluationRow, project, evaluation_id).id


ExistingId = Annotated[str, Depends(_existing_id)]


@router.post("", status_code=202, responses={201: {"model": Evaluation, "description": "Finished within the wait."}})
async def create_evaluation(
    body: RequestBody, response: Response, services: Service, call: IdempotentJSON, prefer: Prefer, url: PublicURL
) -> Evaluation:
    """Only `dataset_id` and `target` are required. The reply's `request` shows every default that was filled in."""
    evaluation_id = await in_own_thread(lambda: submission.submit(services, call, body))
    evaluation = await wait_for(services, call.project, evaluation_id, seconds=prefer.wait, url=url)

    response.headers["Location"] = f"{services.settings.path_prefix}{router.prefix}/{evaluation.id}"
    if prefer.wait and evaluation.status not in OPEN:
        response.status_code = 201
    return evaluation


@router.post("/preview")
async def preview_evaluation(body: RequestBody, services: Service, project: Project) -> Preview:
    """The filled-in request, its folds, its cost and the findings that need no fit. Nothing is stored."""
    return await in_own_thread(lambda: submission.preview(services, project, body))


@router.get("")
def list_evaluations(
    request: Request,
    services: Service,
    project: Project,
    paging: Paging,
    url: PublicURL,
    status: Status | None = None,
    dataset_id: str | None = None,
    name: Annotated[str, Query(description="Only those whose dataset's name holds this text, in either case.")] = "",
    search: Annotated[
        str,
        Query(
            max_length=200,
            description="Each word must occur in the id, status, target, metadata, or a dataset's or model's name.",
        ),
    ] = "",
    metadata: Annotated[
        list[str] | None, Query(description="`name:value`, repeated to require several. Also `metadata.name=value`.")
    ] = None,
    view: View = "full",
) -> Page[Evaluation] | Page[BriefEvaluation]:
    """Newest first."""
    tags = _metadata_filters(request, metadata or [])
    query = matching(project, status=status, dataset_id=dataset_id, name=name, search=search, tags=tags)
    with services.database.read() as db:
        if view == "brief":
            return paging.newest_first(db, query, EvaluationRow.id, lambda row: brief_view(db, row, url))
        return paging.newest_first(db, query, EvaluationRow.id, lambda row: evaluation_view(db, row, url))


def _metadata_filters(request: Request, pairs: list[str]) -> list[tuple[str, str]]:
    """Read the filters `metadata=name:value`, which are in `pairs`, and `metadata.name=value`.

    An unknown parameter is refused, since ignoring a misspelt filter would list everything.
    """
    parameters = request.query_params.multi_items()
    if len(parameters) > MAX_LIST_PARAMETERS or not all(":" in pair for pair in pairs):
        raise Invalid(
            "invalid_request",
            f"A metadata filter is name:value, and there may be up to {MAX_LIST_PARAMETERS}.",
            remedy="Write metadata=pipeline_run:8812.",
            field="metadata",
        )

    filters = []
    for pair in pairs:
        name, _, value = pair.partition(":")
        filters.append((name, value))
    for name, value in parameters:
        if name.startswith("metadata."):
            filters.append((name.removeprefix("metadata."), value))
        elif name not in LIST_PARAMETERS:
            raise unknown("field", name, LIST_PARAMETERS, field=name)
    return filters


@router.get("/{evaluation_id}")
async def get_evaluation(
    evaluation_id: EvaluationId, services: Service, project: Project, prefer: Prefer, url: PublicURL
) -> Evaluation:
    return await wait_for(services, project, evaluation_id, seconds=prefer.wait, url=url)


@router.get("/{evaluation_id}/events", response_class=EventSourceResponse)
async def stream_evaluation_events(
    evaluation_id: ExistingId, services: Service, project: Project
) -> AsyncIterator[ServerSentEvent]:
    """`progress` events, then one named after the status. A stream that ends without that one may be opened again."""
    async for event in updates(services, project, evaluation_id):
        yield event


@router.post("/{evaluation_id}/cancel")
def cancel_evaluation(
    evaluation_id: EvaluationId, services: Service, call: IdempotentJSON, url: PublicURL
) -> Evaluation:
    """Stops its running fits. Finished folds stay readable."""
    with services.database.write() as db:

        def cancel() -> Outcome:
            row = owned(db, EvaluationRow, call.project, evaluation_id, lock=True)
            states.cancel(services, db, row)
            return {"id": evaluation_id}

        outcome = call.once(db, cancel)
        canceled = owned(db, EvaluationRow, call.project, outcome["id"])
        return evaluation_view(db, canceled, url)


@router.delete("/{evaluation_id}", status_code=204)
def delete_evaluation(evaluation_id: EvaluationId, services: Service, project: Project) -> None:
    """Cancels it if need be, and frees its storage. Comparisons that name it go with it."""
    with services.database.write() as db:
        row = owned(db, EvaluationRow, project, evaluation_id, lock=True)
        states.remove(services, db, row)


@router.put("/{evaluation_id}/models/{name:path}/predictions", openapi_extra=file_body(examples.PREDICTIONS))
async def put_predictions(
    evaluation_id: ExistingId,
    name: Annotated[str, Path(examples=["production"])],
    request: Request,
    services: Service,
    project: Project,
    prefer: Prefer,
    url: PublicURL,
) -> Evaluation:
    """An external model's out-of-fold predictions, as CSV or Parquet: one line for each line of the splits."""
    with scratch(services.settings) as folder:
        upload = FilePath(folder) / "upload"
        await receive_file(request, upload)
        await in_own_thread(lambda: external.store_external(services, project, evaluation_id, name, upload))
    return await wait_for(services, project, evaluation_id, seconds=prefer.wait, url=url)
