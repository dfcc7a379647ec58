"""Stores tables, and opens them again."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from foldwise.core.data.plain import HASH_VERSION, hash_of_values, plain
from foldwise.core.reading.reader import ReadLimits, read_table
from foldwise.datasets.files import folder_key, table_key
from foldwise.datasets.tables import DatasetRow
from foldwise.infra.blobs import Blobs
from foldwise.infra.database import lock
from foldwise.infra.garbage import discard
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.web.context import owned
from foldwise.web.uploads import file_digest
from foldwise_client.arrow import frame_schema
from foldwise_client.errors import Conflict
from foldwise_client.schemas.datasets import BriefDataset, Dataset
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.reading import Profile, ReadOptions

EXPORT_CELLS = 1_000_000
# Reading a large file takes the better part of a gigabyte, so those take turns. Small ones need not queue behind
# them, and together they leave helpers free for planning.
LARGE_BYTES = 50 * 1024**2
_TURNS = {True: threading.Semaphore(1), False: threading.Semaphore(3)}
READING = "Reading the table"


def in_turn(source: Path) -> threading.Semaphore:
    return _TURNS[source.stat().st_size > LARGE_BYTES]


def parse(limits: Limits, source: Path, options: ReadOptions) -> tuple[Path, Profile]:
    """Reads an upload, and writes the typed table beside it. It runs in a helper process."""
    parsed = source.with_name("table.parquet")
    own = ReadLimits(max_bytes=limits.max_upload_bytes, max_columns=limits.max_columns)
    return parsed, read_table(source, parsed, options=options, limits=own)


def read_and_store(
    services: Services, row: DatasetRow, source: Path, options: ReadOptions
) -> tuple[dict[str, Any], int]:
    """Reads an upload and stores its table. Returns the fields of the ready dataset, and the table's size."""
    with in_turn(source):
        parsed, profile = HELPERS.run(services, READING, partial(parse, services.settings.limits, source, options))
    content = _earlier_hash(services, row.project, profile) or profile.content
    table_hash, size = file_digest(parsed).hex(), parsed.stat().st_size
    services.blobs.move_in(table_key(row.id), parsed)
    return profile.model_dump(mode="json") | {"status": "ready", "content": content, "table_hash": table_hash}, size


def shared_table(db: Session, project: str, table_hash: str | None) -> str | None:
    """The folder in which the project has this very table already. The lock keeps it there until the commit."""
    lock(db, f"tables {project}")
    folders = select(func.coalesce(DatasetRow.table_id, DatasetRow.id)).filter_by(project=project, status="ready")
    return table_hash and db.scalar(folders.filter_by(table_hash=table_hash).limit(1))


def release(services: Services, db: Session, project: str, folder: str) -> None:
    """Frees a dataset's folder, unless it holds the table of a dataset that is ready."""
    users = select(DatasetRow.id).filter_by(project=project, status="ready")
    if not db.scalar(users.where(func.coalesce(DatasetRow.table_id, DatasetRow.id) == folder).limit(1)):
        discard(services, db, folder_key(folder))


def _earlier_hash(services: Services, project: str, profile: Profile) -> str | None:
    """The hash that the first release gave a table with these values. Keeping it lets their fits be found."""
    earlier = select(DatasetRow.id, DatasetRow.table_id, DatasetRow.content, DatasetRow.columns).filter_by(
        project=project, rows=profile.rows
    )
    with services.database.read() as db:
        rows = db.execute(earlier.where(~DatasetRow.content.startswith(HASH_VERSION)).order_by(DatasetRow.id)).all()
    columns = [column.model_dump() for column in profile.columns]
    for content, dataset_id in {row.content: row.table_id or row.id for row in rows if row.columns == columns}.items():
        if HELPERS.run(services, READING, partial(_has_values_of, profile, services.blobs, table_key(dataset_id))):
            return str(content)
    return None


def _has_values_of(profile: Profile, blobs: Blobs, key: str) -> bool:
    # It may have been deleted meanwhile.
    with suppress(FileNotFoundError), blobs.open(key) as stream:
        return hash_of_values(pq.ParquetFile(stream), profile.columns) == profile.content
    return False


def view(row: DatasetRow) -> Dataset:
    return Dataset.model_validate(row, from_attributes=True)


def brief_view(row: DatasetRow) -> BriefDataset:
    return BriefDataset.model_validate(row, from_attributes=True)


def ready(db: Session, project: str, dataset_id: str) -> DatasetRow:
    row = owned(db, DatasetRow, project, dataset_id)
    if row.status != "ready":
        remedy = (
            "Wait until its status is ready." if row.status == "reading" else "See its `error`, and upload it again."
        )
        raise Conflict("dataset_not_ready", f"The status of {row.id} is {row.status}.", remedy=remedy)
    return row


def delete(services: Services, db: Session, project: str, dataset_id: str) -> None:
    lock(db, f"tables {project}")
    row = owned(db, DatasetRow, project, dataset_id, lock=True)
    message = f"Evaluations depend on {row.id}."
    remedy = f"Delete them first: GET /v1/evaluations?dataset_id={row.id} lists them."
    db.delete(row)
    try:
        db.flush()
    except IntegrityError as error:
        raise Conflict("dataset_in_use", message, remedy=remedy) from error
    release(services, db, project, row.table_id or row.id)


def exported_names(columns: list[str]) -> list[str]:
    """The names in a download: `row` first, and a column of that name renamed."""
    spare = next(name for number in range(1, len(columns) + 2) if (name := f"row.{number}") not in columns)
    return ["row", *(spare if name == "row" else name for name in columns)]


def parts(blobs: Blobs, row: DatasetRow, limit: int | None, *, typed: bool) -> Iterator[pa.Table]:
    """Reads the table in parts. With `typed`, columns keep their own types, which only Parquet can carry."""
    names, types = exported_names([one["name"] for one in row.columns]), [one["type"] for one in row.columns]
    done = 0
    with blobs.open(row.table_key) as stream:
        file = pq.ParquetFile(stream)
        fields = list(file.schema_arrow)[: len(types)]
        schema = frame_schema([pa.field("row", pa.int64()), *fields], names)
        for batch in file.iter_batches(max(EXPORT_CELLS // len(names), 1), columns=[field.name for field in fields]):
            batch = batch.slice(0, None if limit is None else limit - done)
            columns = [
                pa.arange(done, done + len(batch)),
                *(batch.columns if typed else map(plain, batch.columns, types)),
            ]
            yield pa.table(columns, schema=schema) if typed else pa.table(columns, names)
            if (done := done + len(batch)) == limit:
                return
