"""The route that tells a project how much it has stored."""

from fastapi import APIRouter
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.datasets.tables import DatasetRow
from foldwise.infra import usage
from foldwise.web.context import Project, Service
from foldwise.work.tables import EvaluationRow
from foldwise_client.schemas.usage import Stored, Usage

router = APIRouter(prefix="/v1", tags=["Service"])


@router.get("/usage")
def get_usage(services: Service, project: Project) -> Usage:
    """What this project keeps in stored files, with its quota and the retention period."""
    usage.measure(services, project)
    with services.database.read() as db:
        datasets = _stored(db, project, DatasetRow)
        evaluations = _stored(db, project, EvaluationRow)

    return Usage(
        project=project,
        bytes=datasets.bytes + evaluations.bytes,
        datasets=datasets,
        evaluations=evaluations,
        quota_bytes=usage.quota_of(services.settings, project),
        retention_days=services.settings.retention_days,
    )


def _stored(db: Session, project: str, table: type[DatasetRow] | type[EvaluationRow]) -> Stored:
    """Counts the project's datasets or evaluations, and the bytes of their files."""
    count_rows = select(func.count(table.id)).filter_by(project=project)
    count = db.execute(count_rows).scalar_one()
    # The keys of their files begin with the table's name.
    size = usage.used(db, project, key_prefix=table.__tablename__)
    return Stored(count=count, bytes=size)
