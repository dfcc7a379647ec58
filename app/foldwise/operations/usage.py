from fastapi import APIRouter
from sqlalchemy import func, select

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
        datasets, evaluations = (
            Stored(
                count=db.execute(select(func.count(table.id)).filter_by(project=project)).scalar_one(),
                bytes=usage.used(db, project, table.__tablename__),
            )
            for table in (DatasetRow, EvaluationRow)
        )
    return Usage(
        project=project,
        bytes=datasets.bytes + evaluations.bytes,
        datasets=datasets,
        evaluations=evaluations,
        quota_bytes=usage.quota_of(services.settings, project),
        retention_days=services.settings.retention_days,
    )
