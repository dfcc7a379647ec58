"""Reads uploads after the reply has gone. A lease hands the work to another API process if this one dies."""

import logging
import shutil
import threading
from pathlib import Path
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.exc import SQLAlchemyError

from foldwise.datasets.files import folder_key, upload_key
from foldwise.datasets.service import read_and_store, release, shared_table
from foldwise.datasets.tables import DatasetRow
from foldwise.infra import usage
from foldwise.infra.blobs import scratch
from foldwise.infra.garbage import discard
from foldwise.infra.leases import Lease, has_lapsed
from foldwise.infra.outages import refusal_for
from foldwise.infra.services import Services
from foldwise_client.errors import FoldwiseError
from foldwise_client.schemas.reading import ReadOptions

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3


def start_waiting_reads(services: Services) -> None:
    """Starts a thread for each upload that nobody is reading."""
    reading = select(DatasetRow).filter_by(status="reading")
    with services.database.read() as db:
        if db.scalar(reading.where(has_lapsed(db, DatasetRow)).limit(1)) is None:
            return
    with services.database.write() as db:
        rows = db.scalars(reading.where(has_lapsed(db, DatasetRow)).with_for_update(skip_locked=True)).all()
        leases = [Lease.take(db, row, services.settings.lease_seconds) for row in rows]
    for row, lease in zip(rows, leases, strict=True):
        threading.Thread(target=_read_under_lease, args=(services, row, lease), daemon=True).start()


def _read_under_lease(services: Services, row: DatasetRow, lease: Lease) -> None:
    done = threading.Event()
    threading.Thread(target=_keep_lease, args=(services, lease, done), daemon=True).start()
    try:
        try:
            _record(services, row, lease, *_read(services, row))
        except (FoldwiseError, OSError) as error:
            if (cause := refusal_for(error)).status == 503:
                raise
            reason = {"code": cause.code, "message": cause.message, "remedy": cause.remedy}
            _record(services, row, lease, {"status": "failed", "error": reason}, 0)
    except Exception:
        logger.exception("An upload will be read again when its lease lapses", extra={"dataset_id": row.id})
    finally:
        done.set()


def _read(services: Services, row: DatasetRow) -> tuple[dict[str, Any], int]:
    if row.attempt > MAX_ATTEMPTS:
        raise FoldwiseError("read_interrupted", "Reading was interrupted three times.", remedy="Upload it again.")
    with scratch(services.settings) as folder, services.blobs.open(upload_key(row.id)) as stored:
        with (source := Path(folder) / "upload").open("wb") as copy:
            shutil.copyfileobj(stored, copy, 4 * 1024**2)
        return read_and_store(services, row, source, ReadOptions.model_validate(row.options))


def _record(services: Services, row: DatasetRow, lease: Lease, fields: dict[str, Any], size: int) -> None:
    with services.database.write() as db:
        fields["table_id"] = shared_table(db, row.project, fields.get("table_hash"))
        own = update(DatasetRow).where(lease.is_current).filter_by(status="reading").values(fields)
        if db.scalar(own.returning(DatasetRow.id)) and not fields["table_id"]:
            usage.reserve(services, db, row.project, folder_key(row.id), size)
        # While it is still being read, its upload belongs to a later attempt.
        if db.scalar(select(DatasetRow.status).filter_by(id=row.id)) != "reading":
            discard(services, db, upload_key(row.id))
            release(services, db, row.project, row.id)


def _keep_lease(services: Services, lease: Lease, done: threading.Event) -> None:
    seconds = services.settings.lease_seconds
    while not done.wait(seconds / 3):
        try:
            with services.database.write() as db:
                lease.renew(db, seconds)
        except SQLAlchemyError:
            logger.warning("A lease could not be renewed", extra={"dataset_id": lease.id})
