"""What callers do with their webhooks: create one, rotate its secret, test it, and replay a delivery."""

import asyncio
import json
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foldwise.infra.database import lock, new_id, now
from foldwise.infra.services import Services
from foldwise.webhooks import outbox
from foldwise.webhooks.addresses import checked_addresses, parse_url
from foldwise.webhooks.signing import new_secret
from foldwise.webhooks.tables import DeliveryRow, WebhookRow
from foldwise_client.errors import Conflict, NotFound, quoted, unknown
from foldwise_client.schemas.webhooks import EVENT_TYPES, Delivery, Webhook, WebhookRequest

LOOK_UP_SECONDS = 3
TEST_EVENT = "webhook.test"


async def check_request(services: Services, request: WebhookRequest) -> None:
    """Refuse an unknown type of event, or a URL that may not be called."""
    for event_type in request.events:
        if event_type not in EVENT_TYPES:
            raise unknown("event", event_type, EVENT_TYPES, field="events")

    url = parse_url(request.url)
    # A name that has no address yet, or is slow to give one, passes. Every attempt checks again.
    with suppress(OSError):
        await asyncio.wait_for(checked_addresses(services, url), timeout=LOOK_UP_SECONDS)


def create(services: Services, db: Session, project: str, request: WebhookRequest) -> WebhookRow:
    """Store a new webhook with a new secret, unless the project has its full number."""
    lock(db, f"webhooks {project}")
    webhook_count = db.execute(select(func.count()).where(WebhookRow.project == project)).scalar_one()
    if webhook_count >= services.settings.max_webhooks:
        raise Conflict(
            "too_many_webhooks",
            f"This project already has {webhook_count} webhooks.",
            remedy="Delete one, or have the operator raise FOLDWISE_MAX_WEBHOOKS.",
        )

    distinct_events = list(dict.fromkeys(request.events))
    webhook = WebhookRow(
        id=new_id("wh"),
        project=project,
        url=request.url,
        events=distinct_events,
        secret=new_secret(),
        created_at=now(db),
    )
    db.add(webhook)
    return webhook


def rotate_secret(db: Session, webhook: WebhookRow, overlap_seconds: int) -> str:
    """Give the webhook a new secret, and return it. The old one also signs until the overlap ends."""
    webhook.old_secret = webhook.secret
    webhook.old_secret_until = now(db) + timedelta(seconds=overlap_seconds)
    webhook.secret = new_secret()
    return webhook.secret


def send_test(services: Services, db: Session, webhook: WebhookRow) -> str:
    """Queue a test event with the fields of a real one, and return the delivery's id."""
    body = outbox.event_body(
        db, TEST_EVENT, {"id": webhook.id, "status": "test", "metadata": {}, "summary": "A test event.", "gate": None}
    )
    return _send_now(services, db, webhook, event_id=new_id("msg"), event_type=TEST_EVENT, body=body)


def replay(services: Services, db: Session, webhook: WebhookRow, delivery_id: str) -> str:
    """Queue an earlier delivery's event again, and return the new delivery's id."""
    earlier = delivery_of(db, webhook, delivery_id)
    return _send_now(services, db, webhook, event_id=earlier.event_id, event_type=earlier.type, body=earlier.body)


def _send_now(
    services: Services, db: Session, webhook: WebhookRow, *, event_id: str, event_type: str, body: str
) -> str:
    if webhook.status == "disabled":
        raise Conflict(
            "webhook_disabled",
            f"{webhook.id} was disabled when its receiver answered 410.",
            remedy=f"POST /v1/webhooks/{webhook.id}/enable first.",
        )

    # Whoever asks for this believes that the receiver is ready again.
    webhook.paused_until = None
    traceparent = services.tracing.current_traceparent()
    return outbox.enqueue(
        services, db, webhook, event_id=event_id, event_type=event_type, body=body, traceparent=traceparent
    )


def delivery_of(db: Session, webhook: WebhookRow, delivery_id: str) -> DeliveryRow:
    """Load one of the webhook's deliveries, or answer 404."""
    delivery = db.scalar(select(DeliveryRow).filter_by(id=delivery_id, webhook_id=webhook.id))
    if delivery is None:
        raise NotFound(
            "delivery_not_found",
            f"{webhook.id} has no delivery {quoted(delivery_id)}.",
            remedy="List its deliveries for their ids.",
        )
    return delivery


def webhook_view(webhook: WebhookRow) -> Webhook:
    """Turn a webhook's row into a reply, which leaves out its secrets."""
    fields = {name: getattr(webhook, name) for name in Webhook.model_fields}
    return Webhook.model_validate(fields)


def delivery_view(delivery: DeliveryRow) -> Delivery:
    """Turn a delivery's row into a reply."""
    fields = {name: getattr(delivery, name) for name in Delivery.model_fields}
    fields["body"] = json.loads(delivery.body)
    return Delivery.model_validate(fields)
