from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import select

from foldwise.datasets import background, files, service
from foldwise.datasets.tables import DatasetRow
from foldwise.infra.blobs import scratch
from foldwise.infra.database import new_id, now
from foldwise.infra.garbage import abandon
from foldwise.infra.services import Services
from foldwise.web import examples, exports
from foldwise.web.context import Prefer, Project, Service, owned
from foldwise.web.examples import DatasetId
from foldwise.web.idempotency import IdempotentCall, IdempotentUpload
from foldwise.web.paging import Paging
from foldwise.web.uploads import file_body, file_digest, receive_file
from foldwise_client.schemas.common import UNSTORABLE, Page
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.reading import ReadOptions

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"])


class UploadOptions(ReadOptions):
    name: str | None = Field(None, max_length=255, examples=["exams.csv"])
    """For people to read. The format comes from the content."""


@router.post(
    "",
    status_code=201,
    responses={202: {"model": Dataset, "description": "Stored, and being read."}},
    openapi_extra=file_body(examples.TABLE),
)
async def upload_dataset(
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    services: Service,
    call: IdempotentUpload,
    prefer: Prefer,
) -> Dataset:
    """Takes the file as the raw body, whatever the Content-Type, or as a multipart form."""
    with scratch(services.settings) as folder:
        source = Path(folder) / "upload"
        filename = await receive_file(request, source)
        name = options.name or UNSTORABLE.sub("", filename or "table")[:255]
        overrides = ReadOptions.model_validate(options.model_dump(exclude={"name"}))
        dataset = await run_in_threadpool(_store, services, call, source, name, overrides, prefer.respond_async)
    response.headers["Location"] = f"{router.prefix}/{dataset.id}"
    response.status_code = 202 if dataset.status == "reading" else 201
    return dataset


def _store(
    services: Services, call: IdempotentCall, source: Path, name: str, options: ReadOptions, later: bool
) -> Dataset:
    call = call.with_body(file_digest(source)) if call.key else call
    with services.database.read() as db:
        if outcome := call.earlier(db):
            return service.view(owned(db, DatasetRow, call.project, outcome["id"]))

    row = DatasetRow(id=new_id("ds"), project=call.project, name=name, options=options.model_dump(exclude_none=True))
    stored = None
    try:
        if later:
            services.blobs.move_in(files.upload_key(row.id), source)
        fields = {"status": "reading"} if later else service.read_and_store(services, row, source, options)
        with services.database.write() as db:

            def insert() -> dict[str, Any]:
                for field, value in (fields | dict.fromkeys(("created_at", "lease_until"), now(db))).items():
                    setattr(row, field, value)
                row.table_id = service.shared_table(db, row.project, row.table_hash)
                db.add(row)
                db.flush()
                if row.table_id:
                    service.release(services, db, row.project, row.id)
                return {"id": row.id}

            dataset = service.view(owned(db, DatasetRow, call.project, call.once(db, insert)["id"]))
        stored = dataset.id
    finally:
        if stored != row.id:
            abandon(services, files.folder_key(row.id))
    if later:
        background.start_waiting_reads(services)
    return dataset


@router.get("")
def list_datasets(services: Service, project: Project, paging: Paging) -> Page[Dataset]:
    """Newest first."""
    with services.database.read() as db:
        return paging.newest_first(db, select(DatasetRow).filter_by(project=project), DatasetRow.id, service.view)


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
    return exports.export(service.parts(services.blobs, row, limit, typed=format == "parquet"), format, name=row.id)


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: DatasetId, services: Service, project: Project) -> None:
    """Frees its storage. Refused with 409 while any evaluation of it exists."""
    with services.database.write() as db:
        service.delete(services, db, project, dataset_id)
