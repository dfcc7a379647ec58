"""The database tables of webhooks and their deliveries. Whoever changes both locks the webhook's row first."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, synonym

from foldwise.infra.database import Row


class WebhookRow(Row):
    """A URL that receives a project's events."""

    __tablename__ = "webhooks"
    __table_args__ = (Index(None, "project", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    url: Mapped[str]
    events: Mapped[list[Any]]
    """The types of event that it wants."""
    status: Mapped[str] = mapped_column(default="enabled")
    secret: Mapped[str]
    """It is not hashed, since signing needs it."""
    old_secret: Mapped[str | None]
    old_secret_until: Mapped[datetime | None]
    """After a rotation, deliveries are also signed with the old secret until this time."""
    paused_until: Mapped[datetime | None]
    """Nothing is sent until this time, because the receiver asked for a pause or seemed overloaded."""
    created_at: Mapped[datetime]


class DeliveryRow(Row):
    """One event on its way to one webhook, with every attempt to send it."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "webhook_id", "id"), Index(None, "status", "next_attempt_at"))

    id: Mapped[str] = mapped_column(primary_key=True)
    project: Mapped[str]
    webhook_id: Mapped[str] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"))
    event_id: Mapped[str]
    type: Mapped[str]
    body: Mapped[str]
    """Exactly what is signed and sent."""
    status: Mapped[str] = mapped_column(default="pending")
    attempts: Mapped[list[Any]] = mapped_column(default=list)
    attempt: Mapped[int] = mapped_column("claim", default=0)
    """How often a sender has claimed it. See `infra/leases.py`."""
    next_attempt_at: Mapped[datetime | None]
    lease_until = synonym("next_attempt_at")
    """Taking the lease puts off the next attempt, so a delivery is not due while it is being sent."""
    created_at: Mapped[datetime] = mapped_column(index=True)
    traceparent: Mapped[str | None]
    """The trace that its attempts continue, as a W3C header."""
