"""Keeps the file that a person uploaded in a browser, so that it can be read again with other options."""

import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy.orm import Session

from foldwise.datasets.files import original_folder_key
from foldwise.datasets.tables import DatasetRow
from foldwise.infra import usage
from foldwise.infra.garbage import abandon, discard
from foldwise.infra.services import Services
from foldwise.web.context import owned
from foldwise_client.errors import Conflict, StorageFull

LARGEST_KEPT = 50 * 1024**2


def keep(services: Services, project: str, dataset_id: str, file: Path) -> None:
    """Store the file, unless it is large or the project has no room for it. The page then asks for it again."""
    size = file.stat().st_size
    with services.database.read() as db:
        if size > LARGEST_KEPT or is_kept(db, dataset_id):
            return

    folder = original_folder_key(dataset_id)
    services.blobs.move_in(_file_key(dataset_id), file)
    is_recorded = False
    try:
        with suppress(StorageFull), services.database.write() as db:
            owned(db, DatasetRow, project, dataset_id, lock=True)
            usage.reserve(services, db, project, folder, size)
            is_recorded = True
    finally:
        if not is_recorded:
            abandon(services, folder)


def is_kept(db: Session, dataset_id: str) -> bool:
    return db.get(usage.FolderRow, original_folder_key(dataset_id)) is not None


def copy_to(services: Services, dataset_id: str, destination: Path) -> None:
    try:
        with services.blobs.open(_file_key(dataset_id)) as original, destination.open("wb") as copy:
            shutil.copyfileobj(original, copy)
    except FileNotFoundError:
        message = "The file that this table came from is not kept."
        raise Conflict("original_not_kept", message, remedy="Upload it again.") from None


def forget(services: Services, db: Session, dataset_id: str) -> None:
    if is_kept(db, dataset_id):
        discard(services, db, original_folder_key(dataset_id))


def _file_key(dataset_id: str) -> str:
    return f"{original_folder_key(dataset_id)}/file"
