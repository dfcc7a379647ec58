"""Looks datasets up and deletes them. Datasets with the very same table share one stored copy of it."""

from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from foldwise.datasets import originals
from foldwise.datasets.files import folder_key
from foldwise.datasets.reading import ReadOutcome
from foldwise.datasets.tables import TABLE_FOLDER, DatasetRow
from foldwise.infra.database import lock
from foldwise.infra.garbage import discard
from foldwise.infra.services import Services
from foldwise.web.context import owned
from foldwise_client.errors import Conflict
from foldwise_client.schemas.datasets import BriefDataset, Dataset


def view(row: DatasetRow) -> Dataset:
    dataset = Dataset.model_validate(row, from_attributes=True)
    # Earlier releases recorded these only among the upload's options.
    if dataset.read_as is not None and dataset.read_as.text_kept is None:
        dataset.read_as.stated = list(row.options)
        dataset.read_as.latest_year = row.options.get("latest_year")
    return dataset


def brief_view(row: DatasetRow) -> BriefDataset:
    return BriefDataset.model_validate(row, from_attributes=True)


def ready(db: Session, project: str, dataset_id: str) -> DatasetRow:
    """Give one of the project's datasets. One that is still being read, or has failed, is refused."""
    row = owned(db, DatasetRow, project, dataset_id)
    if row.status == "ready":
        return row
    remedy = "Wait until its status is ready." if row.status == "reading" else "See its `error`, and upload it again."
    raise Conflict("dataset_not_ready", f"The status of {row.id} is {row.status}.", remedy=remedy)


def delete(services: Services, db: Session, project: str, dataset_id: str) -> None:
    lock_tables(db, project)
    row = owned(db, DatasetRow, project, dataset_id, lock=True)
    db.delete(row)
    try:
        db.flush()
    except IntegrityError as error:
        remedy = f"Delete them first: GET /v1/evaluations?dataset_id={dataset_id} lists them."
        raise Conflict("dataset_in_use", f"Evaluations depend on {dataset_id}.", remedy=remedy) from error
    discard_unused_folder(services, db, project, row.table_id or row.id)
    originals.forget(services, db, row.id)


def folder_to_share(services: Services, db: Session, dataset: DatasetRow, outcome: ReadOutcome) -> str | None:
    """Find the folder in which the project has this very table already. It stays there until the commit.

    If that folder has lost the table, the datasets that shared it move to the new upload's, and None is returned.
    """
    lock_tables(db, dataset.project)
    table_hash = outcome.fields.get("table_hash")
    if table_hash is None:
        return None

    is_equal = (DatasetRow.project == dataset.project) & (DatasetRow.table_hash == table_hash)
    folder = db.scalar(select(TABLE_FOLDER).where(is_equal, DatasetRow.status == "ready").limit(1))
    if folder is None or folder not in outcome.lost_folders:
        return folder

    db.execute(update(DatasetRow).where(is_equal).values(table_id=dataset.id))
    discard(services, db, folder_key(folder))
    return None


def discard_unused_folder(services: Services, db: Session, project: str, folder: str) -> None:
    """Free a dataset's folder, unless it holds the table of a dataset that is ready."""
    ready_datasets = select(DatasetRow.id).filter_by(project=project, status="ready")
    users = ready_datasets.where(TABLE_FOLDER == folder)  # noqa: SIM300
    if not db.scalar(users.limit(1)):
        discard(services, db, folder_key(folder))


def lock_tables(db: Session, project: str) -> None:
    """Keep a table from being deleted while another dataset comes to share it."""
    lock(db, f"tables {project}")
