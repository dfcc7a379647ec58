"""Whether the process is alive, and whether it can do its work."""

import secrets
from collections.abc import Callable

from fastapi import APIRouter, Request
from sqlalchemy import inspect, text

from foldwise.infra.services import Services
from foldwise.web.context import Service
from foldwise_client.errors import Unavailable
from foldwise_client.schemas.common import Reply

router = APIRouter(tags=["Service"])


class Health(Reply):
    status: str = "ok"


@router.get("/healthz")
async def get_health() -> Health:
    """Answers while the process runs, whatever else is down."""
    return Health()


@router.get("/readyz")
def get_readiness(request: Request, services: Service) -> Health:
    """503, naming what is missing, unless the database, its schema, storage and the broker all answer."""
    checks: dict[str, Callable[[], object]] = {
        "the database cannot be reached": lambda: _check_schema(services, request.app.state.schema_version),
        "storage cannot be written": lambda: _check_storage(services),
        "the broker cannot be reached": services.dispatch.waiting,
    }
    missing = []
    for trouble, check in checks.items():
        try:
            check()
        except Exception as error:
            missing.append(error.message if isinstance(error, Unavailable) else trouble)
    if missing:
        remedy = "Start what is missing, or run `foldwise migrate`. The service recovers without a restart."
        raise Unavailable("not_ready", f"Not ready: {'; '.join(missing)}.", remedy=remedy)
    return Health()


def _check_schema(services: Services, wanted: str) -> None:
    with services.database.read() as db:
        migrated = inspect(db.connection()).has_table("alembic_version")
        found = db.scalar(text("SELECT version_num FROM alembic_version")) if migrated else None
    if found != wanted:
        raise Unavailable("not_migrated", f"the database schema is at {found or 'nothing'}, not {wanted}", remedy="")


def _check_storage(services: Services) -> None:
    key = f"probe-{secrets.token_hex(8)}"
    services.blobs.write(key, b"ready")
    services.blobs.delete(key)
