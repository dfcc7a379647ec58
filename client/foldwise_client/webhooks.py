"""Checks a webhook delivery's signature, as Standard Webhooks v1 describes."""

import base64
import hmac
import time
from datetime import datetime
from typing import Any, Protocol

from foldwise_client.errors import Invalid, Unauthorized
from foldwise_client.schemas.common import Reply
from foldwise_client.schemas.results import GateResult


class Headers(Protocol):
    """A request's headers, as a dict or as any web framework holds them."""

    def items(self) -> Any: ...


class EventData(Reply):
    """What an event says about its evaluation."""

    id: str | None = None
    """The evaluation's id."""
    status: str | None = None
    metadata: dict[str, Any] | None = None
    summary: str | None = None
    gate: GateResult | None = None


class WebhookEvent(Reply):
    """The body of a delivery. Its `type` is such as `evaluation.succeeded`."""

    type: str
    timestamp: datetime
    data: EventData


def verify_webhook(body: bytes | str, headers: Headers, secret: str, *, tolerance: float = 300) -> WebhookEvent:
    """Check that a delivery is genuine and recent, and return its event.

    `body` must be exactly as it arrived. The delivery must have been sent within `tolerance` seconds of now.
    """
    key = _signing_key(secret)
    content = body.encode() if isinstance(body, str) else body
    by_name = {name.lower(): value for name, value in headers.items()}
    event_id = by_name.get("webhook-id", "")
    timestamp = by_name.get("webhook-timestamp", "")
    # While a secret is being rotated, a delivery carries one signature for each.
    signatures = by_name.get("webhook-signature", "").encode(errors="replace").split()

    signed_content = f"{event_id}.{timestamp}.".encode(errors="replace") + content
    digest = hmac.digest(key, signed_content, "sha256")
    expected = b"v1," + base64.b64encode(digest)
    if not any(hmac.compare_digest(expected, signature) for signature in signatures):
        remedy = "Refuse the delivery. If it is genuine, check the secret, and pass the body's raw bytes."
        raise Unauthorized("invalid_signature", "No signature matches this delivery.", remedy=remedy)

    if not timestamp.isdecimal() or abs(time.time() - int(timestamp)) > tolerance:
        message = f"The delivery was not sent within {tolerance:g} seconds of now."
        raise Unauthorized("stale_delivery", message, remedy="Refuse it as a replay, or correct this machine's clock.")
    return WebhookEvent.model_validate_json(content)


def _signing_key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise Invalid("invalid_secret", "This is not a webhook secret.", remedy="Give the one that starts with whsec_.")
    return key
