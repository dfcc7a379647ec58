"""Events, stored in the transaction that causes them."""

import json
from datetime import timedelta
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.infra.database import new_id, now
from foldwise.infra.services import Services
from foldwise.webhooks.tables import DeliveryRow, WebhookRow

TOPIC = "deliveries"
KEPT = timedelta(days=30)


def emit(services: Services, db: Session, project: str, kind: str, data: dict[str, Any]) -> None:
    """Queues a delivery for each of the project's webhooks that wants this kind of event."""
    # The lock only keeps a webhook from being deleted under the new rows.
    enabled = select(WebhookRow).filter_by(project=project, status="enabled").with_for_update(read=True, key_share=True)
    if webhooks := [webhook for webhook in db.scalars(enabled) if kind in webhook.events]:
        event_id, body = new_id("msg"), event_body(db, kind, data)
        for webhook in webhooks:
            enqueue(services, db, webhook, event_id=event_id, kind=kind, body=body)


def event_body(db: Session, kind: str, data: dict[str, Any]) -> str:
    event = {"type": kind, "timestamp": f"{now(db):%Y-%m-%dT%H:%M:%S.%fZ}", "data": data}
    return json.dumps(event, separators=(",", ":"), allow_nan=False)


def enqueue(services: Services, db: Session, webhook: WebhookRow, *, event_id: str, kind: str, body: str) -> str:
    moment = now(db)
    row = DeliveryRow(id=new_id("dl"), project=webhook.project, webhook_id=webhook.id, event_id=event_id, type=kind)
    row.body, row.next_attempt_at, row.created_at = body, moment, moment
    db.add(row)
    services.notifications.send(db, TOPIC)
    return row.id


def forget_old_deliveries(db: Session) -> None:
    db.execute(delete(DeliveryRow).where(DeliveryRow.created_at < now(db) - KEPT, DeliveryRow.status != "pending"))
