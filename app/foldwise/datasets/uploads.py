"""Turns a file that has arrived into a dataset."""

from pathlib import Path
from typing import Any

from foldwise.datasets import background, files, service
from foldwise.datasets.tables import DatasetRow
from foldwise.infra import usage
from foldwise.infra.database import new_id, now
from foldwise.infra.garbage import abandon
from foldwise.infra.services import Services
from foldwise.web.context import owned
from foldwise.web.idempotency import IdempotentCall
from foldwise.web.uploads import file_digest
from foldwise_client.schemas.common import UNSTORABLE
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.reading import ReadOptions


def store_upload(
    services: Services,
    call: IdempotentCall,
    source: Path,
    name: str | None,
    options: ReadOptions,
    *,
    later: bool = False,
) -> Dataset:
    """With `later`, the file is stored as it is, and read in the background."""
    call = call.with_body(file_digest(source)) if call.key else call
    with services.database.read() as db:
        if outcome := call.earlier(db):
            return service.view(owned(db, DatasetRow, call.project, outcome["id"]))

    name = UNSTORABLE.sub("", name or "table")[:255]
    row = DatasetRow(id=new_id("ds"), project=call.project, name=name, options=options.model_dump(exclude_none=True))
    stored = None
    try:
        fields: dict[str, Any] = {"status": "reading"}
        if later:
            size = source.stat().st_size
            services.blobs.move_in(files.upload_key(row.id), source)
        else:
            fields, size = service.read_and_store(services, row, source, options)
        usage.settle(services, row.project)
        with services.database.write() as db:

            def insert() -> dict[str, Any]:
                for field, value in (fields | dict.fromkeys(("created_at", "lease_until"), now(db))).items():
                    setattr(row, field, value)
                row.table_id = service.shared_table(db, row.project, row.table_hash)
                db.add(row)
                db.flush()
                if row.table_id:
                    service.release(services, db, row.project, row.id)
                else:
                    usage.reserve(services, db, row.project, files.folder_key(row.id), size)
                return {"id": row.id}

            dataset = service.view(owned(db, DatasetRow, call.project, call.once(db, insert)["id"]))
        stored = dataset.id
    finally:
        if stored != row.id:
            abandon(services, files.folder_key(row.id))
    if later:
        background.start_waiting_reads(services)
    return dataset
