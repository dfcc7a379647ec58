"""The routes that upload, list, download and delete datasets."""

from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field
from sqlalchemy import select

from foldwise.datasets import service
from foldwise.datasets.downloads import table_in_parts
from foldwise.datasets.references import allowed_reference, copy_reference
from foldwise.datasets.tables import DatasetRow
from foldwise.datasets.uploads import store_upload
from foldwise.infra.blobs import scratch
from foldwise.web import examples, exports
from foldwise.web.context import Prefer, Project, Service, in_own_thread, owned
from foldwise.web.examples import DatasetId
from foldwise.web.idempotency import IdempotentUpload
from foldwise.web.paging import Paging, View
from foldwise.web.uploads import file_body, receive_file
from foldwise_client.errors import Invalid
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.datasets import BriefDataset, Dataset
from foldwise_client.schemas.reading import ReadOptions

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"])


class UploadOptions(ReadOptions):
    name: str | None = Field(None, max_length=255, examples=["exams.csv"])
    """For people to read. The format comes from the content."""
    source: str | None = Field(None, max_length=1300)
    """In place of a body: s3://bucket/key, an object or a folder of Parquet parts that the service copies. It must lie
    under a prefix that FOLDWISE_SOURCES allows for the project."""


@router.post(
    "",
    status_code=201,
    responses={202: {"model": Dataset, "description": "Stored, and being read."}},
    openapi_extra=file_body(examples.TABLE, required=False),
)
async def upload_dataset(
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    services: Service,
    call: IdempotentUpload,
    prefer: Prefer,
) -> Dataset:
    """Takes the file as the raw body, whatever the Content-Type, as a multipart form, or from `source`."""
    overrides = ReadOptions.model_validate(options.model_dump(exclude={"name", "source"}))
    with scratch(services.settings) as folder:
        file = Path(folder) / "upload"
        if options.source is None:
            form = await receive_file(request, file)
            name = options.name or form.get("filename")
        else:
            reference = allowed_reference(services.settings, call.project, options.source)
            await _require_no_body(request)
            await in_own_thread(partial(copy_reference, services, reference, file))
            name = options.name or reference.place.names[-1]
        store = partial(store_upload, services, call, file, name, overrides, later=prefer.respond_async)
        dataset = await in_own_thread(store)

    response.headers["Location"] = f"{services.settings.path_prefix}{router.prefix}/{dataset.id}"
    response.status_code = 202 if dataset.status == "reading" else 201
    return dataset


async def _require_no_body(request: Request) -> None:
    async for piece in request.stream():
        if piece:
            message = "The request has both a `source` and a body."
            raise Invalid("conflicting_fields", message, remedy="Send only one of them.", field="source")


@router.get("")
def list_datasets(
    services: Service,
    project: Project,
    paging: Paging,
    name: Annotated[str, Query(description="Only those whose name holds this text, in either case.")] = "",
    view: View = "full",
) -> Page[Dataset] | Page[BriefDataset]:
    """Newest first."""
    name_matches = DatasetRow.name.icontains(name, autoescape=True)
    query = select(DatasetRow).filter_by(project=project).where(name_matches)
    with services.database.read() as db:
        if view == "brief":
            return paging.newest_first(db, query, DatasetRow.id, service.brief_view)
        return paging.newest_first(db, query, DatasetRow.id, service.view)


@router.get("/{dataset_id}")
def get_dataset(dataset_id: DatasetId, services: Service, project: Project) -> Dataset:
    with services.database.read() as db:
        return service.view(owned(db, DatasetRow, project, dataset_id))


@router.get("/{dataset_id}/data", response_class=Response, responses=exports.documented("csv", "parquet"))
def get_dataset_data(
    dataset_id: DatasetId,
    services: Service,
    project: Project,
    format: Annotated[exports.ExportFormat, Depends(exports.table_format)],
    limit: Annotated[int | None, Query(ge=0, le=2**62, description="Only the first rows.")] = None,
) -> Response:
    """The table as it was read, with its `row` numbers."""
    with services.database.read() as db:
        row = service.ready(db, project, dataset_id)
    parts = table_in_parts(services.blobs, row, limit=limit, typed=format == "parquet")
    return exports.export(parts, format, name=row.id)


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: DatasetId, services: Service, project: Project) -> None:
    """Frees its storage. Refused with 409 while any evaluation of it exists."""
    with services.database.write() as db:
        service.delete(services, db, project, dataset_id)
