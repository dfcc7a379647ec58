"""Webhooks and their deliveries."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import Field

from foldwise_client.schemas.common import Reason, Reply, Request

EventType = Literal[
    "evaluation.succeeded", "evaluation.failed", "evaluation.canceled", "evaluation.awaiting_predictions"
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)
DeliveryStatus = Literal["pending", "succeeded", "failed"]


class WebhookRequest(Request):
    """Asks for events to be sent to a URL."""

    url: str = Field(max_length=2000)
    """An http or https URL. A private one must be listed in FOLDWISE_WEBHOOK_ALLOW."""
    events: list[str] = Field(
        default_factory=lambda: list[str](EVENT_TYPES),
        min_length=1,
        json_schema_extra={"items": {"type": "string", "enum": [*EVENT_TYPES]}},
    )
    """If left out, all events are sent."""


class RotationRequest(Request):
    """Asks for a new signing secret."""

    overlap_seconds: int = Field(24 * 3600, ge=0, le=30 * 24 * 3600)
    """How long deliveries are also signed with the old secret. Use 0 if it has leaked."""


class Webhook(Reply):
    """A URL that is sent events."""

    id: str
    url: str
    events: list[str]
    status: Literal["enabled", "disabled"]
    """Disabled once the receiver answers 410."""
    created_at: datetime


class WebhookWithSecret(Webhook):
    """A webhook, with the secret that signs its deliveries."""

    secret: str
    """Shown only here."""


class DeliveryAttempt(Reply):
    """One try to send a delivery."""

    at: datetime
    seconds: float
    status_code: int | None
    """Null if no reply came."""
    error: Reason | None


class Delivery(Reply):
    """One event on its way to one webhook."""

    id: str
    webhook_id: str
    event_id: str
    """The `webhook-id` header: the same on every retry and replay."""
    type: str
    status: DeliveryStatus
    body: dict[str, Any]
    attempts: list[DeliveryAttempt]
    next_attempt_at: datetime | None
    created_at: datetime
