"""The queue of deliveries: claims those that are due, records each attempt, and decides when to try again."""

import random
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from foldwise.infra import counters
from foldwise.infra.database import now
from foldwise.infra.leases import Lease, has_lapsed
from foldwise.infra.settings import Settings
from foldwise.webhooks.sending import Answer, Outgoing
from foldwise.webhooks.tables import DeliveryRow, WebhookRow
from foldwise_client.schemas.webhooks import DeliveryAttempt

# As multiples of the first delay. From 5 s: 30 s, 2, 10 and 30 min, then 2, 5, 10, 14, 20 and 24 h.
RETRY_DELAYS = (1, 6, 24, 120, 360, 1440, 3600, 7200, 10_080, 14_400, 17_280)
MAX_ATTEMPTS = len(RETRY_DELAYS) + 1
JITTER = 0.2

GONE_STATUS = 410
OVERLOADED_STATUSES = (429, 502, 504)

PENDING = DeliveryRow.status == "pending"


class Turn(NamedTuple):
    """When a webhook may next be sent a delivery."""

    seconds_until_due: float
    """Negative if it is overdue."""
    webhook_id: str


def next_turns(db: Session) -> list[Turn]:
    """List the turn of each webhook that has pending deliveries. The longest overdue come first."""
    first_deliveries = (
        select(WebhookRow.id, WebhookRow.paused_until, func.min(DeliveryRow.next_attempt_at))
        .join(DeliveryRow)
        .where(PENDING)
        .group_by(WebhookRow.id)
    )
    rows = db.execute(first_deliveries).all()
    current_time = now(db)

    turns = []
    for webhook_id, paused_until, next_attempt_at in rows:
        due_at = next_attempt_at or current_time
        if paused_until is not None:
            due_at = max(due_at, paused_until)
        time_left = due_at - current_time
        turns.append(Turn(time_left.total_seconds(), webhook_id))
    return sorted(turns)


def claim(db: Session, settings: Settings, places: Counter[str]) -> list[Outgoing]:
    """Take a lease on deliveries that are due. `places` says how many to take for each webhook id."""
    current_time = now(db)
    # The lease outlasts the longest attempt, with time left to record it.
    lease_seconds = settings.webhook_timeout_seconds + settings.lease_seconds / 4
    due = select(DeliveryRow).where(PENDING, has_lapsed(db, DeliveryRow)).order_by(DeliveryRow.id)
    webhooks = db.scalars(select(WebhookRow).where(WebhookRow.id.in_(places))).all()

    claimed = []
    for webhook in webhooks:
        oldest_due = due.filter_by(webhook_id=webhook.id).limit(places[webhook.id])
        for delivery in db.scalars(oldest_due.with_for_update(skip_locked=True)).all():
            outgoing = Outgoing(
                lease=Lease.take(db, delivery, lease_seconds),
                webhook_id=webhook.id,
                event_id=delivery.event_id,
                url=webhook.url,
                body=delivery.body,
                secrets=_signing_secrets(webhook, current_time),
                traceparent=delivery.traceparent,
            )
            claimed.append(outgoing)
    return claimed


def _signing_secrets(webhook: WebhookRow, current_time: datetime) -> list[str]:
    """Return the webhook's secret, and the old one too while a rotation overlaps."""
    if webhook.old_secret and webhook.old_secret_until and current_time < webhook.old_secret_until:
        return [webhook.secret, webhook.old_secret]
    return [webhook.secret]


def record(db: Session, settings: Settings, outgoing: Outgoing, answer: Answer, seconds: float) -> None:
    """Store an attempt that took `seconds`. Then end its delivery, or schedule the next attempt."""
    webhook = db.get(WebhookRow, outgoing.webhook_id, with_for_update={"key_share": True})
    delivery = db.scalar(select(DeliveryRow).where(outgoing.lease.is_current).with_for_update())
    if webhook is None or delivery is None:
        # The webhook was deleted meanwhile, or another sender has claimed the delivery.
        return

    current_time = now(db)
    attempt = DeliveryAttempt(
        at=current_time - timedelta(seconds=seconds),
        seconds=round(seconds, 3),
        status_code=answer.status_code,
        error=answer.error,
    )
    # A new list, because SQLAlchemy does not notice a change inside a JSON value.
    delivery.attempts = [*delivery.attempts, attempt.model_dump(mode="json")]

    if answer.status_code == GONE_STATUS:
        _disable(db, webhook)

    if answer.error is None:
        _end(delivery, "succeeded")
    elif _may_retry(webhook, delivery):
        delivery.next_attempt_at = current_time + _retry_delay(settings, delivery, answer)
        _pause_if_asked(settings, webhook, answer, current_time)
    else:
        _end(delivery, "failed")

    outcome = "retried" if delivery.status == "pending" else delivery.status
    counters.count(db, "delivery_attempts", outcome)


def _disable(db: Session, webhook: WebhookRow) -> None:
    """Disable a webhook, and give up all its pending deliveries."""
    webhook.status = "disabled"
    pending = update(DeliveryRow).filter_by(webhook_id=webhook.id).where(PENDING)
    db.execute(pending.values(status="failed", next_attempt_at=None))


def _end(delivery: DeliveryRow, status: str) -> None:
    delivery.status = status
    delivery.next_attempt_at = None


def _may_retry(webhook: WebhookRow, delivery: DeliveryRow) -> bool:
    if webhook.status == "disabled" or delivery.status != "pending":
        return False
    return len(delivery.attempts) < MAX_ATTEMPTS


def _retry_delay(settings: Settings, delivery: DeliveryRow, answer: Answer) -> timedelta:
    """Return the schedule's next delay, or the receiver's `Retry-After` if that is longer."""
    retries_so_far = len(delivery.attempts) - 1
    seconds = RETRY_DELAYS[retries_so_far] * settings.webhook_retry_seconds
    seconds *= random.uniform(1 - JITTER, 1 + JITTER)
    return timedelta(seconds=max(seconds, answer.retry_after))


def _pause_if_asked(settings: Settings, webhook: WebhookRow, answer: Answer, current_time: datetime) -> None:
    """Hold back all of a webhook's deliveries if its receiver asked for a pause, or seems overloaded."""
    if answer.retry_after:
        seconds = answer.retry_after
    elif answer.status_code in OVERLOADED_STATUSES:
        seconds = settings.webhook_retry_seconds
    else:
        return

    pause_end = current_time + timedelta(seconds=seconds)
    if webhook.paused_until is None or webhook.paused_until < pause_end:
        webhook.paused_until = pause_end
