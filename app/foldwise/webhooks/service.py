"""What callers do with their webhooks."""

import asyncio
import json
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.infra.database import lock, new_id, now
from foldwise.infra.services import Services
from foldwise.webhooks import addresses, outbox
from foldwise.webhooks.signing import new_secret
from foldwise.webhooks.tables import DeliveryRow, WebhookRow
from foldwise_client.errors import Conflict, NotFound, quoted, unknown
from foldwise_client.schemas.webhooks import EVENT_TYPES, Delivery, Webhook, WebhookRequest

LOOK_UP_SECONDS = 3
TEST_EVENT = "webhook.test"


async def check(services: Services, request: WebhookRequest) -> None:
    """Checks a webhook's request. A name with no address yet passes, since every attempt checks again."""
    for event in request.events:
        if event not in EVENT_TYPES:
            raise unknown("event", event, EVENT_TYPES, field="events")
    url = addresses.parse(request.url)
    with suppress(OSError):
        await asyncio.wait_for(addresses.checked_addresses(services, url), LOOK_UP_SECONDS)


def create(services: Services, db: Session, project: str, request: WebhookRequest) -> WebhookRow:
    lock(db, f"webhooks {project}")
    existing = db.execute(select(func.count()).where(WebhookRow.project == project)).scalar_one()
    if existing >= services.settings.max_webhooks:
        remedy = "Delete one, or have the operator raise FOLDWISE_MAX_WEBHOOKS."
        raise Conflict("too_many_webhooks", f"This project already has {existing} webhooks.", remedy=remedy)
    row = WebhookRow(id=new_id("wh"), project=project, url=request.url, secret=new_secret(), created_at=now(db))
    row.events = list(dict.fromkeys(request.events))
    db.add(row)
    return row


def rotate(db: Session, row: WebhookRow, overlap_seconds: int) -> str:
    row.old_secret, row.old_secret_until = row.secret, now(db) + timedelta(seconds=overlap_seconds)
    row.secret = new_secret()
    return row.secret


def send_test(services: Services, db: Session, row: WebhookRow) -> str:
    data: dict[str, object] = {"id": row.id, "status": "test", "metadata": {}, "summary": "A test event.", "gate": None}
    return _send_now(services, db, row, new_id("msg"), TEST_EVENT, outbox.event_body(db, TEST_EVENT, data))


def replay(services: Services, db: Session, row: WebhookRow, delivery_id: str) -> str:
    earlier = delivery_of(db, row, delivery_id)
    return _send_now(services, db, row, earlier.event_id, earlier.type, earlier.body)


def _send_now(services: Services, db: Session, row: WebhookRow, event_id: str, kind: str, body: str) -> str:
    if row.status == "disabled":
        message = f"{row.id} was disabled when its receiver answered 410."
        raise Conflict("webhook_disabled", message, remedy=f"POST /v1/webhooks/{row.id}/enable first.")
    # Whoever asks for this believes that the receiver is ready again.
    row.paused_until = None
    return outbox.enqueue(services, db, row, event_id=event_id, kind=kind, body=body)


def delivery_of(db: Session, webhook: WebhookRow, delivery_id: str) -> DeliveryRow:
    if row := db.scalar(select(DeliveryRow).filter_by(id=delivery_id, webhook_id=webhook.id)):
        return row
    message = f"{webhook.id} has no delivery {quoted(delivery_id)}."
    raise NotFound("delivery_not_found", message, remedy="List its deliveries for their ids.")


def view(row: WebhookRow) -> Webhook:
    return Webhook.model_validate({name: getattr(row, name) for name in Webhook.model_fields})


def delivery_view(row: DeliveryRow) -> Delivery:
    fields = {name: getattr(row, name) for name in Delivery.model_fields}
    return Delivery.model_validate(fields | {"body": json.loads(row.body)})
