"""Reads uploads after the reply has gone. A lease hands the work to another API process if this one dies."""

import logging
import shutil
import threading
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.exc import SQLAlchemyError

from foldwise.datasets.files import folder_key, upload_key
from foldwise.datasets.reading import ReadOutcome, read_and_store
from foldwise.datasets.service import discard_unused_folder, folder_to_share, lock_tables
from foldwise.datasets.tables import DatasetRow
from foldwise.infra import usage
from foldwise.infra.blobs import scratch
from foldwise.infra.garbage import discard
from foldwise.infra.leases import Lease, has_lapsed
from foldwise.infra.outages import refusal_for
from foldwise.infra.schema_version import WrongSchema
from foldwise.infra.services import Services
from foldwise_client.errors import FoldwiseError, Unavailable
from foldwise_client.schemas.reading import ReadOptions

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
COPY_BYTES = 4 * 1024**2


def start_waiting_reads(services: Services) -> None:
    """Start a thread for each upload that nobody is reading."""
    unread = select(DatasetRow).filter_by(status="reading")
    # Usually there is none, and finding that out needs no write transaction.
    with services.database.read() as db:
        waiting = unread.where(has_lapsed(db, DatasetRow))
        if db.scalar(waiting.limit(1)) is None:
            return

    with services.database.write() as db:
        waiting = unread.where(has_lapsed(db, DatasetRow))
        rows = db.scalars(waiting.with_for_update(skip_locked=True)).all()
        leases = [Lease.take(db, row, services.settings.lease_seconds) for row in rows]
    for row, lease in zip(rows, leases, strict=True):
        threading.Thread(target=_read_under_lease, args=(services, row, lease), daemon=True).start()


def _read_under_lease(services: Services, row: DatasetRow, lease: Lease) -> None:
    done = threading.Event()
    threading.Thread(target=_keep_lease, args=(services, lease, done), daemon=True).start()
    try:
        _read_and_record(services, row, lease)
    except Exception:
        logger.exception("An upload will be read again when its lease lapses", extra={"dataset_id": row.id})
    finally:
        done.set()


def _read_and_record(services: Services, row: DatasetRow, lease: Lease) -> None:
    """Record the dataset as ready or failed. An outage is raised instead, since a later attempt may succeed."""
    try:
        outcome = _read(services, row)
        _record(services, row, lease, outcome)
    except (FoldwiseError, OSError) as error:
        refusal = refusal_for(error)
        if refusal.status == Unavailable.status:
            raise
        reason = {"code": refusal.code, "message": refusal.message, "remedy": refusal.remedy}
        _record(services, row, lease, ReadOutcome({"status": "failed", "error": reason}))


def _read(services: Services, row: DatasetRow) -> ReadOutcome:
    if row.attempt > MAX_ATTEMPTS:
        raise FoldwiseError("read_interrupted", "Reading was interrupted three times.", remedy="Upload it again.")
    with scratch(services.settings) as folder:
        source = Path(folder) / "upload"
        with services.blobs.open(upload_key(row.id)) as upload, source.open("wb") as copy:
            shutil.copyfileobj(upload, copy, COPY_BYTES)
        return read_and_store(services, row, source, ReadOptions.model_validate(row.options))


def _record(services: Services, row: DatasetRow, lease: Lease, outcome: ReadOutcome) -> None:
    """Record the outcome if the lease still holds, and free the files that are no longer needed."""
    with services.database.write() as db:
        lock_tables(db, row.project)
        still_ours = select(DatasetRow.id).where(lease.is_current).filter_by(status="reading")
        if db.scalar(still_ours.with_for_update()):
            shared_folder = folder_to_share(services, db, row, outcome)
            db.execute(update(DatasetRow).filter_by(id=row.id).values(outcome.fields | {"table_id": shared_folder}))
            if not shared_folder:
                usage.reserve(services, db, row.project, folder_key(row.id), outcome.stored_bytes)

        # While it is still being read, its upload belongs to a later attempt.
        status = db.scalar(select(DatasetRow.status).filter_by(id=row.id))
        if status != "reading":
            discard(services, db, upload_key(row.id))
            discard_unused_folder(services, db, row.project, row.id)


def _keep_lease(services: Services, lease: Lease, done: threading.Event) -> None:
    seconds = services.settings.lease_seconds
    while not done.wait(seconds / 3):
        try:
            with services.database.write() as db:
                lease.renew(db, seconds)
        except (SQLAlchemyError, WrongSchema):
            logger.warning("A lease could not be renewed", extra={"dataset_id": lease.id})
