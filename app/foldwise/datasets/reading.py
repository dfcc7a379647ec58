"""Has a helper process read an upload, and stores the table that it makes."""

import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from sqlalchemy import select

from foldwise.core.data.plain import HASH_VERSION, hash_of_values
from foldwise.core.reading.reader import ReadLimits, read_table
from foldwise.datasets.files import table_key
from foldwise.datasets.tables import TABLE_FOLDER, DatasetRow
from foldwise.infra.blobs import Blobs
from foldwise.infra.helpers import HELPERS
from foldwise.infra.services import Services
from foldwise.web.uploads import file_digest
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.reading import Profile, ReadOptions

# Reading a large file takes the better part of a gigabyte, so those take turns. Small ones need not queue behind
# them, and together they leave helpers free for planning.
LARGE_BYTES = 50 * 1024**2
LARGE_FILE_TURNS = threading.Semaphore(1)
SMALL_FILE_TURNS = threading.Semaphore(3)
# How a message names this work, if its helper process fails.
ACTIVITY = "Reading the table"


@dataclass(frozen=True)
class ReadOutcome:
    """What is to be recorded about an upload."""

    fields: dict[str, Any]
    """Values for the dataset's row."""
    stored_bytes: int = 0
    lost_folders: tuple[str, ...] = ()
    """The folders that should hold this very table already, and do not."""


def in_turn(source: Path) -> threading.Semaphore:
    """Give the semaphore to hold while this file is read."""
    is_large = source.stat().st_size > LARGE_BYTES
    return LARGE_FILE_TURNS if is_large else SMALL_FILE_TURNS


def parse(limits: Limits, source: Path, options: ReadOptions) -> tuple[Path, Profile]:
    """Read an upload, and write the typed table beside it. This runs in a helper process."""
    table_path = source.with_name("table.parquet")
    read_limits = ReadLimits(max_bytes=limits.max_upload_bytes, max_columns=limits.max_columns)
    return table_path, read_table(source, table_path, options=options, limits=read_limits)


def read_and_store(services: Services, dataset: DatasetRow, source: Path, options: ReadOptions) -> ReadOutcome:
    """Read an upload, and store its table in the dataset's folder. The database is left to the caller."""
    parse_upload = partial(parse, services.settings.limits, source, options)
    with in_turn(source):
        table_path, profile = HELPERS.run(services, ACTIVITY, parse_upload)

    fields = profile.model_dump(mode="json")
    fields["status"] = "ready"
    fields["content"] = _first_release_hash(services, dataset.project, profile) or profile.content
    fields["table_hash"] = file_digest(table_path).hex()
    stored_bytes = table_path.stat().st_size
    services.blobs.move_in(table_key(dataset.id), table_path)
    lost_folders = _folders_that_lost(services, dataset.project, fields["table_hash"], stored_bytes)
    return ReadOutcome(fields, stored_bytes, lost_folders)


def _folders_that_lost(services: Services, project: str, table_hash: str, size: int) -> tuple[str, ...]:
    """Find the folders whose copy of this table is gone, or cut short."""
    query = select(TABLE_FOLDER).filter_by(project=project, status="ready", table_hash=table_hash).distinct()
    with services.database.read() as db:
        folders = db.scalars(query).all()
    return tuple(folder for folder in folders if _size_of(services.blobs, table_key(folder)) != size)


def _size_of(blobs: Blobs, key: str) -> int | None:
    try:
        with blobs.open(key) as stream:
            return int(stream.size())
    except FileNotFoundError:
        return None


def _first_release_hash(services: Services, project: str, profile: Profile) -> str | None:
    """Find the hash that the first release gave a table with these values. Keeping it lets its fits be found."""
    query = (
        select(DatasetRow.id, DatasetRow.table_id, DatasetRow.content, DatasetRow.columns)
        .filter_by(project=project, rows=profile.rows)
        .where(~DatasetRow.content.startswith(HASH_VERSION))
        .order_by(DatasetRow.id)
    )
    with services.database.read() as db:
        old_datasets = db.execute(query).all()

    columns = [column.model_dump() for column in profile.columns]
    folder_by_hash = {old.content: old.table_id or old.id for old in old_datasets if old.columns == columns}
    for old_hash, folder in folder_by_hash.items():
        compare = partial(_has_values_of, profile, services.blobs, table_key(folder))
        if HELPERS.run(services, ACTIVITY, compare):
            return str(old_hash)
    return None


def _has_values_of(profile: Profile, blobs: Blobs, key: str) -> bool:
    try:
        with blobs.open(key) as stream:
            return hash_of_values(pq.ParquetFile(stream), profile.columns) == profile.content
    except FileNotFoundError:
        # It was deleted meanwhile.
        return False
