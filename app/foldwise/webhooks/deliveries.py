"""Claims deliveries that are due, records attempts, and decides when to try again."""

import random
from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from foldwise.infra import tallies
from foldwise.infra.database import now
from foldwise.infra.settings import Settings
from foldwise.schemas.webhooks import DeliveryAttempt
from foldwise.webhooks.sending import Answer, Parcel
from foldwise.webhooks.tables import DeliveryRow, WebhookRow

# In units of the first gap. From 5 s: 30 s, 2, 10 and 30 min, then 2, 5, 10, 14, 20 and 24 h.
GAPS = (1, 6, 24, 120, 360, 1440, 3600, 7200, 10_080, 14_400, 17_280)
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


def claim(db: Session, settings: Settings, room: Counter[str]) -> list[Parcel]:
    """`room` is how many to take for each webhook."""
    moment, parcels = now(db), []
    lease = timedelta(seconds=settings.webhook_timeout_seconds + settings.lease_seconds / 4)
    due = select(DeliveryRow).where(PENDING, DeliveryRow.next_attempt_at <= moment).order_by(DeliveryRow.id)
    for webhook in db.scalars(select(WebhookRow).where(WebhookRow.id.in_(room))).all():
        own = due.filter_by(webhook_id=webhook.id).limit(room[webhook.id]).with_for_update(skip_locked=True)
        for row in db.scalars(own).all():
            row.claim, row.next_attempt_at = row.claim + 1, moment + lease
            secrets = _secrets(webhook, moment)
            parcels.append(Parcel(row.id, row.claim, webhook.id, row.event_id, webhook.url, row.body, secrets))
    return parcels


def _secrets(webhook: WebhookRow, moment: datetime) -> list[str]:
    if webhook.old_secret and webhook.old_secret_until and moment < webhook.old_secret_until:
        return [webhook.secret, webhook.old_secret]
    return [webhook.secret]


def hand_back(db: Session, parcel: Parcel) -> None:
    held = update(DeliveryRow).filter_by(id=parcel.delivery_id, claim=parcel.claim).where(PENDING)
    db.execute(held.values(next_attempt_at=now(db)))


def record(db: Session, settings: Settings, parcel: Parcel, answer: Answer, seconds: float) -> None:
    webhook = db.get(WebhookRow, parcel.webhook_id, with_for_update={"key_share": True})
    row = db.scalar(select(DeliveryRow).filter_by(id=parcel.delivery_id, claim=parcel.claim).with_for_update())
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
    elif webhook.status == "disabled" or row.status != "pending" or len(row.attempts) > len(GAPS):
        row.status, row.next_attempt_at = "failed", None
    else:
        gap = GAPS[len(row.attempts) - 1] * settings.webhook_retry_seconds * random.uniform(1 - JITTER, 1 + JITTER)
        row.next_attempt_at = moment + timedelta(seconds=max(gap, answer.retry_after))
        if pause := answer.retry_after or settings.webhook_retry_seconds * (answer.status_code in OVERLOADED):
            webhook.paused_until = max(webhook.paused_until or moment, moment + timedelta(seconds=pause))
    tallies.count(db, "delivery_attempts", "retried" if row.status == "pending" else row.status)
