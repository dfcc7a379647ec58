"""Keeps count of each project's stored bytes, folder by folder, and holds the project to its quota."""

from collections.abc import Iterable

from sqlalchemy import BigInteger, func, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from foldwise.infra.database import Row, lock
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise_client.errors import StorageFull

MEASURED_AT_ONCE = 200
# Work that has begun may pass the quota by this share of it, so that an estimate that is a little low stops nothing.
GRACE = 0.05


class FolderRow(Row):
    """The size of one dataset's or one evaluation's folder of stored files."""

    __tablename__ = "folders"

    key: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(index=True)
    size: Mapped[int] = mapped_column(BigInteger)
    """In bytes. For an evaluation that has not ended, what it is expected to store."""
    written: Mapped[int | None] = mapped_column(BigInteger)
    """What a running evaluation has stored so far, counting its fits only under a quota. Null once it is measured."""
    to_measure: Mapped[bool] = mapped_column(index=True, default=False)


def quota_of(settings: Settings, project: str) -> int | None:
    """The bytes that the project may store. None if there is no limit."""
    return settings.project_quotas.get(project, settings.quota_bytes)


def used(db: Session, project: str, key_prefix: str = "") -> int:
    """The bytes that the project has stored, in all or under a prefix such as "datasets"."""
    total = select(func.sum(FolderRow.size))
    total = total.where(FolderRow.project == project, FolderRow.key.startswith(key_prefix))
    return int(db.scalar(total) or 0)


def settle(services: Services, project: str) -> None:
    """Brings the project's sizes up to date, if it has a quota.

    Call it before `reserve`, so that nothing is refused for what finished work was only expected to store.
    """
    if quota_of(services.settings, project):
        measure(services, project)


def reserve(services: Services, db: Session, project: str, key: str, size: int, *, written: int | None = None) -> None:
    """Counts a folder, or its new size, against the project's quota. It refuses one that does not fit.

    For a folder that will grow, `written` is the part of `size` that `add_written` will not be told of.
    """
    folder = db.get(FolderRow, key)
    if folder is None:
        folder = FolderRow(key=key, project=project, size=0, written=written)

    quota = quota_of(services.settings, project)
    if quota and size > folder.size:
        lock(db, f"quota {project}")
        used_by_others = used(db, project) - folder.size
        if used_by_others + size > quota:
            message = f"This needs about {size:,} bytes, and the project has used {used_by_others:,} of its {quota:,}."
            remedy = "Delete evaluations or datasets, or have the operator raise FOLDWISE_QUOTA_BYTES."
            raise StorageFull("quota_exceeded", message, remedy=remedy)

    folder.size = size
    db.add(folder)


def add_written(services: Services, db: Session, project: str, key: str, size: int) -> bool:
    """Counts a new file in a growing folder. Returns False if neither its reservation nor the quota has room for it."""
    quota = quota_of(services.settings, project)
    folder = db.get(FolderRow, key) if quota and size else None
    if quota is None or folder is None:
        return True

    written = (folder.written or 0) + size
    if written > folder.size:
        lock(db, f"quota {project}")
        used_by_others = used(db, project) - folder.size
        if used_by_others + written > quota * (1 + GRACE):
            return False
        folder.size = written

    folder.written = written
    return True


def forget_writes(db: Session, key: str) -> None:
    """Starts a growing folder's count again, since its files have been discarded."""
    _update_folder(db, key, written=0)


def measure_later(db: Session, key: str) -> None:
    """Marks a folder whose files have changed, for `measure`."""
    _update_folder(db, key, to_measure=True)


def measure_folders_of(db: Session, file_keys: Iterable[str]) -> None:
    """Marks the folders that held these files, except those that are still growing."""
    folder_keys = {"/".join(key.split("/")[:2]) for key in file_keys}
    is_finished = FolderRow.written.is_(None)
    db.execute(update(FolderRow).where(FolderRow.key.in_(folder_keys), is_finished).values(to_measure=True))


def measure(services: Services, project: str | None = None) -> None:
    """Asks storage for the sizes of the marked folders, of one project or of all, and records them."""
    marked = select(FolderRow.key).where(FolderRow.to_measure)
    if project is not None:
        marked = marked.filter_by(project=project)
    with services.database.read() as db:
        keys = db.scalars(marked.limit(MEASURED_AT_ONCE)).all()
    if not keys:
        return

    sizes = _sizes_in_storage(services, keys)
    with services.database.write() as db:
        for key, size in sizes.items():
            _update_folder(db, key, size=size, written=None, to_measure=False)

    # A folder may have changed after it was measured, and then that write has just cleared its new mark.
    latest_sizes = _sizes_in_storage(services, keys)
    changed_keys = [key for key in sizes if latest_sizes[key] != sizes[key]]
    if changed_keys:
        with services.database.write() as db:
            for key in changed_keys:
                measure_later(db, key)


def _sizes_in_storage(services: Services, keys: Iterable[str]) -> dict[str, int]:
    # Sorted, so that two processes lock the rows in the same order.
    return {key: services.blobs.size(key) for key in sorted(keys)}


def _update_folder(db: Session, key: str, **values: int | bool | None) -> None:
    db.execute(update(FolderRow).filter_by(key=key).values(values))
