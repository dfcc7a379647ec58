"""Signs deliveries with a shared secret, as the Standard Webhooks specification defines."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Sequence
from secrets import token_bytes

SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    key = token_bytes(32)
    return SECRET_PREFIX + b64encode(key).decode()


def signed_headers(secrets: Sequence[str], event_id: str, *, timestamp: int, body: str) -> dict[str, str]:
    """Make the headers by which a receiver verifies a delivery.

    There is one signature for each secret, so that a receiver may hold either during a rotation.
    """
    signed_content = f"{event_id}.{timestamp}.{body}".encode()
    signatures = [_signature(secret, signed_content) for secret in secrets]
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": " ".join(signatures),
    }


def _signature(secret: str, content: bytes) -> str:
    key = b64decode(secret.removeprefix(SECRET_PREFIX))
    digest = hmac.digest(key, content, "sha256")
    return f"v1,{b64encode(digest).decode()}"
