"""Claims deliveries that are due, records attempts, and decides when to try again."""

import random
from collections import Counter
from datetime import datetime, timedelta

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
DELAYS = (1, 6, 24, 120, 360, 1440, 3600, 7200, 10_080, 14_400, 17_280)
JITTER = 0.2
GONE = 410
OVERLOADED = (429, 502, 504)

PENDING = DeliveryRow.status == "pending"


def next_turns(db: Session) -> list[tuple[float, str]]:
    """For each webhook with pending deliveries, the seconds until the first is due. The longest overdue come first."""
    first = (
        select(WebhookRow.id, WebhookRow.paused_until, func.min(DeliveryRow.next_attempt_at))
        .join(DeliveryRow)
        .where(PENDING)
        .group_by(WebhookRow.id)
    )
    rows, moment = db.execute(first).all(), now(db)
    return sorted(
        ((max(due or moment, paused or due or moment) - moment).total_seconds(), webhook_id)
        for webhook_id, paused, due in rows
    )


def claim(db: Session, settings: Settings, room: Counter[str]) -> list[Outgoing]:
    """Claims deliveries that are due. `room` is how many to take for each webhook."""
    moment, claimed = now(db), []
    seconds = settings.webhook_timeout_seconds + settings.lease_seconds / 4
    due = select(DeliveryRow).where(PENDING, has_lapsed(db, DeliveryRow)).order_by(DeliveryRow.id)
    for webhook in db.scalars(select(WebhookRow).where(WebhookRow.id.in_(room))).all():
        own = due.filter_by(webhook_id=webhook.id).limit(room[webhook.id]).with_for_update(skip_locked=True)
        for row in db.scalars(own).all():
            lease, secrets = Lease.take(db, row, seconds), _secrets(webhook, moment)
            claimed.append(Outgoing(lease, webhook.id, row.event_id, webhook.url, row.body, secrets))
    return claimed


def _secrets(webhook: WebhookRow, moment: datetime) -> list[str]:
    if webhook.old_secret and webhook.old_secret_until and moment < webhook.old_secret_until:
        return [webhook.secret, webhook.old_secret]
    return [webhook.secret]


def record(db: Session, settings: Settings, outgoing: Outgoing, answer: Answer, seconds: float) -> None:
    webhook = db.get(WebhookRow, outgoing.webhook_id, with_for_update={"key_share": True})
    row = db.scalar(select(DeliveryRow).where(outgoing.lease.is_current).with_for_update())
    if webhook is None or row is None:
        return
    moment = now(db)
    attempt = DeliveryAttempt(
        at=moment - timedelta(seconds=seconds),
        seconds=round(seconds, 3),
        status_code=answer.status_code,
        error=answer.error,
    )
    row.attempts = [*row.attempts, attempt.model_dump(mode="json")]
    if answer.status_code == GONE:
        webhook.status = "disabled"
        others = update(DeliveryRow).filter_by(webhook_id=webhook.id).where(PENDING)
        db.execute(others.values(status="failed", next_attempt_at=None))
    if answer.error is None:
        row.status, row.next_attempt_at = "succeeded", None
    elif webhook.status == "disabled" or row.status != "pending" or len(row.attempts) > len(DELAYS):
        row.status, row.next_attempt_at = "failed", None
    else:
        delay = DELAYS[len(row.attempts) - 1] * settings.webhook_retry_seconds * random.uniform(1 - JITTER, 1 + JITTER)
        row.next_attempt_at = moment + timedelta(seconds=max(delay, answer.retry_after))
        if pause := answer.retry_after or settings.webhook_retry_seconds * (answer.status_code in OVERLOADED):
            webhook.paused_until = max(webhook.paused_until or moment, moment + timedelta(seconds=pause))
    counters.count(db, "delivery_attempts", "retried" if row.status == "pending" else row.status)
