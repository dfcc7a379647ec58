"""Checks a delivery's signature, as Standard Webhooks v1 describes."""

import base64
import hmac
import time
from datetime import datetime
from typing import Any, Protocol

from foldwise_client.errors import Invalid, Unauthorized
from foldwise_client.schemas.common import Reply
from foldwise_client.schemas.results import GateResult


class Headers(Protocol):
    def items(self) -> Any: ...


class EventData(Reply):
    id: str | None = None
    """The evaluation's id."""
    status: str | None = None
    metadata: dict[str, Any] | None = None
    summary: str | None = None
    gate: GateResult | None = None


class WebhookEvent(Reply):
    type: str
    timestamp: datetime
    data: EventData


def verify_webhook(body: bytes | str, headers: Headers, secret: str, *, tolerance: float = 300) -> WebhookEvent:
    """Checks a delivery and returns its event. `body` must be exactly as it arrived, within `tolerance` seconds."""
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise Invalid("invalid_secret", "This is no webhook secret.", remedy="Give the one that starts with whsec_.")

    given = {name.lower(): value for name, value in headers.items()}
    identity, sent, signatures = (given.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
    content = body.encode() if isinstance(body, str) else body
    signed = f"{identity}.{sent}.".encode(errors="replace") + content
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    # While a secret is being rotated, a delivery carries one signature for each.
    if not any(hmac.compare_digest(expected, one) for one in signatures.encode(errors="replace").split()):
        remedy = "Refuse the delivery. If it is genuine, check the secret, and pass the body's raw bytes."
        raise Unauthorized("invalid_signature", "No signature matches this delivery.", remedy=remedy)
    if not sent.isdecimal() or abs(time.time() - int(sent)) > tolerance:
        message = f"The delivery was not sent within {tolerance:g} seconds of now."
        raise Unauthorized("stale_delivery", message, remedy="Refuse it as a replay, or correct this machine's clock.")
    return WebhookEvent.model_validate_json(content)
