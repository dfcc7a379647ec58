"""Turns a file that has arrived into a dataset."""

from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from foldwise.datasets import background, files, service
from foldwise.datasets.reading import ReadOutcome, read_and_store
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

LONGEST_NAME = 255


def store_upload(
    services: Services,
    call: IdempotentCall,
    source: Path,
    name: str | None,
    options: ReadOptions,
    *,
    later: bool = False,
) -> Dataset:
    """Read and store an upload. With `later`, the file is stored as it is, and read in the background.

    A call that repeats an earlier one, under the same idempotency key, gets the earlier dataset.
    """
    if call.key:
        call = call.with_body(file_digest(source))
    with services.database.read() as db:
        earlier = call.earlier(db)
        if earlier:
            return service.view(owned(db, DatasetRow, call.project, earlier["id"]))

    name = UNSTORABLE.sub("", name or "table")[:LONGEST_NAME]
    row = DatasetRow(id=new_id("ds"), project=call.project, name=name, options=options.model_dump(exclude_none=True))
    recorded_id = None
    try:
        outcome = _store_unread(services, row, source) if later else read_and_store(services, row, source, options)
        usage.settle(services, row.project)
        with services.database.write() as db:
            recorded = call.once(db, partial(_insert, services, db, row, outcome))
            dataset = service.view(owned(db, DatasetRow, call.project, recorded["id"]))
        recorded_id = dataset.id
    finally:
        # Something failed, or a call with the same key got there first.
        if recorded_id != row.id:
            abandon(services, files.folder_key(row.id))

    if later:
        background.start_waiting_reads(services)
    return dataset


def _store_unread(services: Services, row: DatasetRow, source: Path) -> ReadOutcome:
    stored_bytes = source.stat().st_size
    services.blobs.move_in(files.upload_key(row.id), source)
    return ReadOutcome({"status": "reading"}, stored_bytes)


def _insert(services: Services, db: Session, row: DatasetRow, outcome: ReadOutcome) -> dict[str, Any]:
    for field, value in outcome.fields.items():
        setattr(row, field, value)
    row.created_at = now(db)
    # The lease has lapsed from the start, so that any API process may begin a background read.
    row.lease_until = row.created_at
    row.table_id = service.folder_to_share(services, db, row, outcome)
    db.add(row)
    db.flush()

    if row.table_id:
        service.discard_unused_folder(services, db, row.project, row.id)
    else:
        usage.reserve(services, db, row.project, files.folder_key(row.id), outcome.stored_bytes)
    return {"id": row.id}
