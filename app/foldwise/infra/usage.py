"""How much each project has in stored files, folder by folder, and its quota."""

from sqlalchemy import BigInteger, func, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from foldwise.infra.database import Row, lock
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise_client.errors import StorageFull

MEASURED_AT_ONCE = 200


class FolderRow(Row):
    __tablename__ = "folders"

    key: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(index=True)
    size: Mapped[int] = mapped_column(BigInteger)
    """In bytes. For an evaluation that has not ended, what it is expected to store."""
    to_measure: Mapped[bool] = mapped_column(index=True, default=False)


def quota_of(settings: Settings, project: str) -> int | None:
    return settings.project_quotas.get(project, settings.quota_bytes)


def used(db: Session, project: str, kind: str = "") -> int:
    own = select(func.sum(FolderRow.size)).filter_by(project=project).where(FolderRow.key.startswith(kind))
    return int(db.scalar(own) or 0)


def reserve(services: Services, db: Session, project: str, key: str, size: int) -> None:
    """Counts a folder, or its new size, against the project's quota. It refuses one that does not fit."""
    row = db.get(FolderRow, key) or FolderRow(key=key, project=project, size=0)
    if (quota := quota_of(services.settings, project)) and size > row.size:
        lock(db, f"quota {project}")
        if (taken := used(db, project) - row.size) + size > quota:
            message = f"This needs about {size:,} bytes, and the project has used {taken:,} of its {quota:,}."
            remedy = "Delete evaluations or datasets, or have the operator raise FOLDWISE_QUOTA_BYTES."
            raise StorageFull("quota_exceeded", message, remedy=remedy)
    row.size = size
    db.add(row)


def measure_later(db: Session, key: str) -> None:
    db.execute(update(FolderRow).filter_by(key=key).values(to_measure=True))


def measure(services: Services, project: str | None = None) -> None:
    """Asks storage for the size of the folders that have changed."""
    changed = select(FolderRow.key).where(FolderRow.to_measure).limit(MEASURED_AT_ONCE)
    with services.database.read() as db:
        keys = db.scalars(changed if project is None else changed.filter_by(project=project)).all()
    if sizes := {key: services.blobs.size(key) for key in sorted(keys)}:
        with services.database.write() as db:
            for key, size in sizes.items():
                db.execute(update(FolderRow).filter_by(key=key).values(size=size, to_measure=False))


def settle(services: Services, project: str) -> None:
    """Call it before `reserve`, so that nothing is refused for what finished work was only expected to store."""
    if quota_of(services.settings, project):
        measure(services, project)
