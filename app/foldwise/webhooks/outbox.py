"""Events, stored in the transaction that causes them."""

from typing import Any

from sqlalchemy.orm import Session

from foldwise.infra.services import Services


def emit(services: Services, db: Session, project: str, kind: str, data: dict[str, Any]) -> None:
    """Queues a delivery for each of the project's webhooks that wants this kind of event."""
