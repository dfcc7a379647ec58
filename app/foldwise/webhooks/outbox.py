"""Queues events for delivery. An event is stored in the transaction that causes it, so both happen or neither does."""

import json
from datetime import timedelta
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foldwise.infra.database import new_id, now
from foldwise.infra.services import Services
from foldwise.webhooks.tables import DeliveryRow, WebhookRow

# The notification that wakes the senders.
TOPIC = "deliveries"
DELIVERY_LIFETIME = timedelta(days=30)


def emit(
    services: Services,
    db: Session,
    project: str,
    event_type: str,
    data: dict[str, Any],
    *,
    traceparent: str | None = None,
) -> None:
    """Queue a delivery for each of the project's webhooks that wants this type of event."""
    # The lock only keeps a webhook from being deleted under the new rows.
    enabled = select(WebhookRow).filter_by(project=project, status="enabled").with_for_update(read=True, key_share=True)
    subscribers = [webhook for webhook in db.scalars(enabled) if event_type in webhook.events]
    if not subscribers:
        return

    event_id = new_id("msg")
    body = event_body(db, event_type, data)
    for webhook in subscribers:
        enqueue(services, db, webhook, event_id=event_id, event_type=event_type, body=body, traceparent=traceparent)


def event_body(db: Session, event_type: str, data: dict[str, Any]) -> str:
    """Write an event as the JSON text that is signed and sent."""
    timestamp = f"{now(db):%Y-%m-%dT%H:%M:%S.%fZ}"
    event = {"type": event_type, "timestamp": timestamp, "data": data}
    return json.dumps(event, separators=(",", ":"), allow_nan=False)


def enqueue(
    services: Services,
    db: Session,
    webhook: WebhookRow,
    *,
    event_id: str,
    event_type: str,
    body: str,
    traceparent: str | None,
) -> str:
    """Queue one delivery that is due at once, and return its id."""
    current_time = now(db)
    delivery = DeliveryRow(
        id=new_id("dl"),
        project=webhook.project,
        webhook_id=webhook.id,
        event_id=event_id,
        type=event_type,
        body=body,
        traceparent=traceparent,
        next_attempt_at=current_time,
        created_at=current_time,
    )
    db.add(delivery)
    services.notifications.send(db, TOPIC)
    return delivery.id


def forget_old_deliveries(db: Session) -> None:
    is_old = DeliveryRow.created_at < now(db) - DELIVERY_LIFETIME
    has_ended = DeliveryRow.status != "pending"
    db.execute(delete(DeliveryRow).where(is_old, has_ended))
