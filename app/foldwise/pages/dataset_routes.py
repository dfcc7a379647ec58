"""A dataset's page and its forms: upload, read again, evaluate and delete. They call what the API's routes call."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from sqlalchemy import select

from foldwise.datasets import originals
from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.datasets.uploads import store_upload
from foldwise.evaluations import submission
from foldwise.evaluations.filters import matching
from foldwise.infra.blobs import scratch
from foldwise.infra.services import Services
from foldwise.pages.dataset_page import dataset_page
from foldwise.pages.forms import Token, once, validated
from foldwise.pages.home import list_evaluations
from foldwise.pages.rendering import go_to, page
from foldwise.pages.setup import Setup
from foldwise.web.addresses import report_path
from foldwise.web.context import Project, Service, in_own_thread, owned
from foldwise.web.idempotency import IdempotencyRow, IdempotentCall, Outcome
from foldwise.web.uploads import file_digest, receive_file
from foldwise.work import states
from foldwise.work.tables import EvaluationRow
from foldwise_client.errors import Conflict, FoldwiseError, Invalid, NotFound
from foldwise_client.schemas.reading import ReadOptions

router = APIRouter(prefix="/datasets", include_in_schema=False)

# The options of an upload that have an input.
READ_INPUTS = ("sheet", "header", "delimiter", "skip_rows", "encoding", "decimal", "date_order", "missing_values")


@router.get("/{dataset_id}")
async def show_dataset(request: Request, services: Service, project: Project, dataset_id: str) -> Response:
    """Show the dataset's page. The query holds the form's values, which get a preview if they name a target."""
    setup = Setup.of(request.query_params.multi_items())
    show = partial(dataset_page, request, services, project, dataset_id, setup)

    def show_with_preview() -> Response:
        try:
            preview = submission.preview(services, project, setup.request(dataset_id))
        except FoldwiseError as refusal:
            return show(refusal=refusal)
        return show(preview=preview)

    return await in_own_thread(show_with_preview if setup.has_any("target") else show)


@router.get("/{dataset_id}/evaluations")
def show_evaluations(
    request: Request, services: Service, project: Project, dataset_id: str, after: str | None = None
) -> Response:
    """Show only the list of evaluations, which the dataset's page fetches again and again while work is running."""
    with services.database.read() as db:
        dataset = datasets.brief_view(owned(db, DatasetRow, project, dataset_id))
        evaluations = list_evaluations(request, db, matching(project, dataset_id=dataset_id), after)
    return page(request, "dataset_evaluations.html", dataset=dataset, evaluations=evaluations, after=after)


@router.post("")
async def upload(request: Request, services: Service, project: Project) -> Response:
    """Store the form's file, and evaluate it if the form names a target."""
    with scratch(services.settings) as folder:
        file = Path(folder) / "upload"
        form = await receive_file(request, file, fields=["token", "target", *READ_INPUTS])
        token = form.get("token", "")
        options = _read_options(form, earlier={})

        def store() -> str:
            name = form.get("filename")
            call = once(project, token, name, options, file_digest(file))
            return _store(services, call, file, name, options)

        dataset_id = await in_own_thread(store)

    target = form.get("target", "").strip()
    setup = Setup.of([("target", target)])
    if not setup.has_any("target"):
        return go_to(request, f"/datasets/{dataset_id}")
    return await in_own_thread(partial(_evaluate, request, services, project, dataset_id, setup, token))


@router.post("/{dataset_id}/read")
async def read_again(request: Request, services: Service, project: Project, dataset_id: str) -> Response:
    """Read the kept file with other options. The new dataset replaces this one, unless this one has evaluations."""
    posted = await request.form()
    form = {name: value for name, value in posted.items() if isinstance(value, str)}
    call = once(project, form.get("token", ""), dataset_id, form)

    def read() -> Response:
        try:
            new_id = _read_again(services, call, dataset_id, form)
        except Invalid as refusal:
            return dataset_page(request, services, project, dataset_id, Setup({}), reading_refusal=refusal)
        return go_to(request, f"/datasets/{new_id}")

    return await in_own_thread(read)


@router.post("/{dataset_id}/evaluate")
async def evaluate(request: Request, services: Service, project: Project, dataset_id: str) -> Response:
    form = await request.form()
    setup = Setup.of(form.multi_items())
    token = str(form.get("token", ""))
    return await in_own_thread(partial(_evaluate, request, services, project, dataset_id, setup, token))


@router.get("/{dataset_id}/delete")
def confirm_deleting(request: Request, services: Service, project: Project, dataset_id: str) -> Response:
    with services.database.read() as db:
        dataset = datasets.brief_view(owned(db, DatasetRow, project, dataset_id))
        evaluation_ids = db.scalars(select(EvaluationRow.id).filter_by(dataset_id=dataset_id)).all()
    return page(request, "delete_dataset.html", dataset=dataset, evaluation_ids=evaluation_ids)


@router.post("/{dataset_id}/delete")
def delete(
    request: Request,
    services: Service,
    project: Project,
    dataset_id: str,
    newest: Annotated[str, Form()] = "",
    token: Token = "",
) -> Response:
    """Delete the dataset with its evaluations. If one is later than the `newest` that was confirmed, ask again."""
    with services.database.read() as db:
        query = select(EvaluationRow.id).filter_by(project=project, dataset_id=dataset_id)
        evaluation_ids = db.scalars(query).all()
    if max(evaluation_ids, default="") > newest:
        return go_to(request, f"/datasets/{dataset_id}/delete")

    # One transaction each, since there may be thousands.
    for evaluation_id in evaluation_ids:
        with services.database.write() as db:
            evaluation = db.get(EvaluationRow, evaluation_id, with_for_update=True)
            if evaluation is not None:
                states.remove(services, db, evaluation)

    with services.database.write() as db:

        def delete_dataset() -> Outcome:
            datasets.delete(services, db, project, dataset_id)
            return {}

        call = once(project, token, "delete", dataset_id)
        call.once(db, delete_dataset)
    return go_to(request, "/")


def _read_options(form: Mapping[str, str], *, earlier: Mapping[str, Any]) -> ReadOptions:
    """Take the form's options, and keep the `earlier` ones that have no input."""
    options = {name: value for name, value in earlier.items() if name not in READ_INPUTS}
    options |= {name: form[name] for name in READ_INPUTS if form.get(name)}
    return validated(ReadOptions, options)


def _store(services: Services, call: IdempotentCall, file: Path, name: str | None, options: ReadOptions) -> str:
    """Make a dataset of the file, and keep the file so that it can be read again. Return the dataset's id."""
    dataset = store_upload(services, call, file, name, options)
    originals.keep(services, call.project, dataset.id, file)
    return dataset.id


def _read_again(services: Services, call: IdempotentCall, dataset_id: str, form: Mapping[str, str]) -> str:
    """Make a new dataset from the kept file, and delete the old one if nothing uses it. Return the new id."""
    with services.database.read() as db:
        # After a double click, the dataset may have been replaced already.
        earlier_call = db.get(IdempotencyRow, (call.project, call.key)) if call.key else None
        if earlier_call is not None:
            return str(earlier_call.outcome["id"])
        row = owned(db, DatasetRow, call.project, dataset_id)

    with scratch(services.settings) as folder:
        file = Path(folder) / "upload"
        originals.copy_to(services, dataset_id, file)
        options = _read_options(form, earlier=row.options)
        new_id = _store(services, call, file, row.name, options)

    with suppress(Conflict, NotFound), services.database.write() as db:
        datasets.delete(services, db, call.project, dataset_id)
    return new_id


def _evaluate(
    request: Request, services: Services, project: str, dataset_id: str, setup: Setup, token: str
) -> Response:
    """Submit the form's request and go to its live report, or show the form again with the refusal."""
    call = once(project, token, dataset_id, setup.query)
    try:
        evaluation_id = submission.submit(services, call, setup.request(dataset_id))
    except FoldwiseError as refusal:
        if isinstance(refusal, Invalid) and setup.has_any("target"):
            # The preview is refused for the same reason, and its page can be reloaded.
            return go_to(request, f"/datasets/{dataset_id}?{setup.query}#preview")
        return dataset_page(request, services, project, dataset_id, setup, refusal=refusal)
    return go_to(request, report_path(evaluation_id))
